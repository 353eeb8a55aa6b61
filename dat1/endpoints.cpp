// The control calls on endpoints and SRQs.
#include "dat1/segments.hpp"

using namespace dat1;

namespace {

constexpr const char* kSizesTooLarge = "max_message_size and max_rdma_size must be below 4 GiB";

// Of the two sizes, those that `mask` names.
bool sizes_fit(const DAT_EP_ATTR& attributes, DAT_EP_PARAM_MASK mask = DAT_EP_FIELD_ALL) {
  return ((mask & DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE) == 0 ||
          attributes.max_message_size <= kMaxLength) &&
         ((mask & DAT_EP_FIELD_EP_ATTR_MAX_RDMA_SIZE) == 0 ||
          attributes.max_rdma_size <= kMaxLength);
}

// In either direction.
template <typename From, typename To>
void copy_common_attributes(const From& from, To& to) {
  to.max_message_size = static_cast<v2::DAT_SEG_LENGTH>(from.max_message_size);
  to.max_rdma_size = static_cast<v2::DAT_SEG_LENGTH>(from.max_rdma_size);
  copy_alike(to.qos, from.qos);
  to.max_recv_dtos = from.max_recv_dtos;
  to.max_request_dtos = from.max_request_dtos;
  to.max_recv_iov = from.max_recv_iov;
  to.max_request_iov = from.max_request_iov;
  to.max_rdma_read_in = from.max_rdma_read_in;
  to.max_rdma_read_out = from.max_rdma_read_out;
  to.srq_soft_hw = from.srq_soft_hw;
  to.max_rdma_read_iov = from.max_rdma_read_iov;
  to.max_rdma_write_iov = from.max_rdma_write_iov;
  to.ep_transport_specific_count = from.ep_transport_specific_count;
  copy_alike(to.ep_transport_specific, from.ep_transport_specific);
  to.ep_provider_specific_count = from.ep_provider_specific_count;
  copy_alike(to.ep_provider_specific, from.ep_provider_specific);
}

template <typename From, typename To>
void copy_common_parameters(const From& from, To& to) {
  to.ia_handle = from.ia_handle;
  to.local_ia_address_ptr = from.local_ia_address_ptr;
  to.local_port_qual = from.local_port_qual;
  to.remote_ia_address_ptr = from.remote_ia_address_ptr;
  to.remote_port_qual = from.remote_port_qual;
  to.pz_handle = from.pz_handle;
  to.recv_evd_handle = from.recv_evd_handle;
  to.request_evd_handle = from.request_evd_handle;
  to.connect_evd_handle = from.connect_evd_handle;
  to.srq_handle = from.srq_handle;
}

v2::DAT_EP_ATTR attributes_to_v2(const DAT_EP_ATTR* from) {
  v2::DAT_EP_ATTR to{};
  if (from == nullptr) return to;
  copy_common_attributes(*from, to);
  to.service_type = flags_to_v2<v2::DAT_SERVICE_TYPE>(from->service_type, DAT_SERVICE_TYPE_RC);
  to.recv_completion_flags = to_v2(from->recv_completion_flags);
  to.request_completion_flags = to_v2(from->request_completion_flags);
  return to;
}

DAT_EP_ATTR attributes_from_v2(const v2::DAT_EP_ATTR& from) {
  DAT_EP_ATTR to{};
  copy_common_attributes(from, to);
  copy_alike(to.service_type, from.service_type);
  to.recv_completion_flags = from_v2(from.recv_completion_flags);
  to.request_completion_flags = from_v2(from.request_completion_flags);
  return to;
}

// 2.0 has one more field after the state, and no gap before the attributes.
v2::DAT_EP_PARAM_MASK mask_to_v2(DAT_EP_PARAM_MASK mask) {
  constexpr DAT_EP_PARAM_MASK kMoved =
      2 * DAT_EP_FIELD_SRQ_HANDLE - DAT_EP_FIELD_LOCAL_IA_ADDRESS_PTR;
  return (mask & ~kMoved) | (mask & kMoved) << 1;
}

DAT_EP_STATE state_from_v2(v2::DAT_EP_STATE state) {
  const bool has_paths = state == v2::DAT_EP_STATE_CONNECTED_SINGLE_PATH ||
                         state == v2::DAT_EP_STATE_CONNECTED_MULTI_PATH;
  return has_paths ? DAT_EP_STATE_CONNECTED : static_cast<DAT_EP_STATE>(state);
}

}  // namespace

DAT_RETURN dat_ep_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
                         DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                         const DAT_EP_ATTR* attributes, DAT_EP_HANDLE* ep) {
  if (attributes != nullptr && !sizes_fit(*attributes)) {
    return refuse(bad_argument(6), kSizesTooLarge);
  }
  const v2::DAT_EP_ATTR wanted = attributes_to_v2(attributes);
  return CALL_V2(dat_ep_create, ia, pz, recv_evd, request_evd, connect_evd,
                 unless_null(attributes, wanted), ep);
}

DAT_RETURN dat_ep_create_with_srq(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
                                  DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                                  DAT_SRQ_HANDLE srq, const DAT_EP_ATTR* attributes,
                                  DAT_EP_HANDLE* ep) {
  if (attributes != nullptr && !sizes_fit(*attributes)) {
    return refuse(bad_argument(7), kSizesTooLarge);
  }
  const v2::DAT_EP_ATTR wanted = attributes_to_v2(attributes);
  return CALL_V2(dat_ep_create_with_srq, ia, pz, recv_evd, request_evd, connect_evd, srq,
                 unless_null(attributes, wanted), ep);
}

DAT_RETURN dat_ep_query(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK /*mask*/, DAT_EP_PARAM* param) {
  v2::DAT_EP_PARAM found{};
  const DAT_RETURN code = CALL_V2(dat_ep_query, ep, v2::kAllEpFields, unless_null(param, found));
  if (code != DAT_SUCCESS || param == nullptr) return code;
  copy_common_parameters(found, *param);
  param->ep_state = state_from_v2(found.ep_state);
  param->ep_attr = attributes_from_v2(found.ep_attr);
  return DAT_SUCCESS;
}

DAT_RETURN dat_ep_modify(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM* param) {
  v2::DAT_EP_PARAM wanted{};
  if (param != nullptr) {
    if (!sizes_fit(param->ep_attr, mask)) return refuse(bad_argument(3), kSizesTooLarge);
    copy_common_parameters(*param, wanted);
    wanted.ep_attr = attributes_to_v2(&param->ep_attr);
  }
  return CALL_V2(dat_ep_modify, ep, mask_to_v2(mask), unless_null(param, wanted));
}

DAT_RETURN dat_ep_get_status(DAT_EP_HANDLE ep, DAT_EP_STATE* state, DAT_BOOLEAN* recv_idle,
                             DAT_BOOLEAN* request_idle) {
  v2::DAT_EP_STATE found{};
  const DAT_RETURN code = CALL_V2(dat_ep_get_status, ep, &found, recv_idle, request_idle);
  if (code == DAT_SUCCESS && state != nullptr) *state = state_from_v2(found);
  return code;
}

DAT_RETURN dat_ep_reset(DAT_EP_HANDLE ep) { return CALL_V2(dat_ep_reset, ep); }

DAT_RETURN dat_ep_free(DAT_EP_HANDLE ep) { return CALL_V2(dat_ep_free, ep); }

DAT_RETURN dat_ep_recv_query(DAT_EP_HANDLE ep, DAT_COUNT* buffers, DAT_COUNT* span) {
  return CALL_V2(dat_ep_recv_query, ep, buffers, span);
}

DAT_RETURN dat_ep_set_watermark(DAT_EP_HANDLE ep, DAT_COUNT soft_limit, DAT_COUNT hard_limit) {
  return CALL_V2(dat_ep_set_watermark, ep, soft_limit, hard_limit);
}

DAT_RETURN dat_srq_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_SRQ_ATTR* attributes,
                          DAT_SRQ_HANDLE* srq) {
  return CALL_V2(dat_srq_create, ia, pz, attributes, srq);
}

// The layouts are the same, but the states have other numbers.
DAT_RETURN dat_srq_query(DAT_SRQ_HANDLE srq, DAT_SRQ_PARAM_MASK mask, DAT_SRQ_PARAM* param) {
  v2::DAT_SRQ_PARAM found{};
  const DAT_RETURN code = CALL_V2(dat_srq_query, srq, mask, unless_null(param, found));
  if (code != DAT_SUCCESS || param == nullptr) return code;
  copy_alike(*param, found);
  param->srq_state = found.srq_state == v2::DAT_SRQ_STATE_OPERATIONAL ? DAT_SRQ_STATE_OPERATIONAL
                                                                      : DAT_SRQ_STATE_ERROR;
  return DAT_SUCCESS;
}

DAT_RETURN dat_srq_resize(DAT_SRQ_HANDLE srq, DAT_COUNT max_recv_dtos) {
  return CALL_V2(dat_srq_resize, srq, max_recv_dtos);
}

DAT_RETURN dat_srq_set_lw(DAT_SRQ_HANDLE srq, DAT_COUNT low_watermark) {
  return CALL_V2(dat_srq_set_lw, srq, low_watermark);
}

DAT_RETURN dat_srq_free(DAT_SRQ_HANDLE srq) { return CALL_V2(dat_srq_free, srq); }
