// The calls of 2.0 whose arguments differ in 1.2. What 1.2 cannot report is left zero.
#include <cstdlib>

#include "tests/conformance/through_dat1/libdat.hpp"
#include "tests/conformance/version.hpp"

const bool conformance::kThroughDat1 = true;

using through_dat1::Output;

// Of `from` and `to`.
#define COPY(field) assign(to.field, from.field)

namespace {

template <typename To, typename From>
void assign(To& to, const From& from) {
  if constexpr (!std::is_integral_v<To>) {
    to = std::bit_cast<To>(from);
  } else {
    to = static_cast<To>(from);
    if (to != from) std::abort();
  }
}

// A case that needs more than 1.2 can say must be left out, or skip.
void require_expressible(bool expressible) {
  if (!expressible) std::abort();
}

// The fixture gives all its memory this right.
int without_atomics(DAT_MEM_PRIV_FLAGS privileges) {
  return privileges & ~int{DAT_IB_MEM_PRIV_REMOTE_ATOMIC};
}

DAT_RETURN with_argument(DAT_RETURN_SUBTYPE added, DAT_RETURN code) {
  const auto subtype = static_cast<int>(DAT_GET_SUBTYPE(code));
  return subtype >= added && subtype < DAT_INVALID_ARG10 ? code + 1 : code;
}

constexpr DAT_UINT32 kNeverRead = 0xa5a5a5a5;

struct Segments {
  Segments(const DAT_LMR_TRIPLET* from, DAT_COUNT count) : pointer(from ? triplets : nullptr) {
    require_expressible(count <= static_cast<DAT_COUNT>(std::size(triplets)));
    for (DAT_COUNT i = 0; from && i < count; ++i) {
      triplets[i] = {from[i].lmr_context, kNeverRead, from[i].virtual_address,
                     from[i].segment_length};
    }
  }
  v1::DAT_LMR_TRIPLET* pointer;
  v1::DAT_LMR_TRIPLET triplets[100];
};

struct Remote {
  explicit Remote(const DAT_RMR_TRIPLET* from) : pointer(from ? &triplet : nullptr) {
    if (from)
      triplet = {from->rmr_context, kNeverRead, from->virtual_address, from->segment_length};
  }
  v1::DAT_RMR_TRIPLET* pointer;
  v1::DAT_RMR_TRIPLET triplet{};
};

void copy_attributes(const auto& from, auto& to) {
  COPY(service_type), COPY(max_message_size), COPY(max_rdma_size), COPY(qos);
  COPY(recv_completion_flags), COPY(request_completion_flags), COPY(max_recv_dtos);
  COPY(max_request_dtos), COPY(max_recv_iov), COPY(max_request_iov), COPY(max_rdma_read_in);
  COPY(max_rdma_read_out), COPY(srq_soft_hw), COPY(max_rdma_read_iov), COPY(max_rdma_write_iov);
  COPY(ep_transport_specific_count), COPY(ep_transport_specific);
  COPY(ep_provider_specific_count), COPY(ep_provider_specific);
}

void copy_parameters(const auto& from, auto& to) {
  COPY(ia_handle), COPY(ep_state), COPY(local_ia_address_ptr), COPY(local_port_qual);
  COPY(remote_ia_address_ptr), COPY(remote_port_qual), COPY(pz_handle), COPY(recv_evd_handle);
  COPY(request_evd_handle), COPY(connect_evd_handle), COPY(srq_handle);
  copy_attributes(from.ep_attr, to.ep_attr);
}

struct Attributes {
  explicit Attributes(const DAT_EP_ATTR* from) : pointer(from ? &attributes : nullptr) {
    if (from) copy_attributes(*from, attributes);
  }
  v1::DAT_EP_ATTR* pointer;
  v1::DAT_EP_ATTR attributes{};
};

DAT_EP_PARAM_MASK mask_to_v1(DAT_EP_PARAM_MASK mask) {
  constexpr DAT_EP_PARAM_MASK kMoved[] = {MOVED_EP_FIELDS};
  DAT_EP_PARAM_MASK kept = mask & ~DAT_EP_FIELD_COMM;
  DAT_EP_PARAM_MASK moved = 0;
  for (std::size_t i = 0; i < std::size(kMoved); ++i) {
    kept &= ~kMoved[i];
    if ((mask & kMoved[i]) != 0) moved |= v1::kMovedEpFields[i];
  }
  return kept | moved;
}

void translate(const v1::DAT_EVENT& from, DAT_EVENT& to) {
  COPY(event_number), COPY(evd_handle);
  if (to.event_number != DAT_DTO_COMPLETION_EVENT) {
    std::memcpy(&to.event_data, &from.event_data, sizeof from.event_data);
    return;
  }
  COPY(event_data.dto_completion_event_data.ep_handle);
  COPY(event_data.dto_completion_event_data.user_cookie);
  COPY(event_data.dto_completion_event_data.status);
  COPY(event_data.dto_completion_event_data.transfered_length);
}

void translate(const v1::DAT_IA_ATTR& from, DAT_IA_ATTR& to) {
  std::strcpy(to.adapter_name, from.adapter_name);
  std::strcpy(to.vendor_name, from.vendor_name);
  COPY(hardware_version_major), COPY(hardware_version_minor), COPY(firmware_version_major);
  COPY(firmware_version_minor), COPY(ia_address_ptr), COPY(max_eps), COPY(max_dto_per_ep);
  COPY(max_rdma_read_per_ep_in), COPY(max_rdma_read_per_ep_out), COPY(max_evds), COPY(max_evd_qlen);
  COPY(max_iov_segments_per_dto), COPY(max_lmrs), COPY(max_lmr_block_size);
  COPY(max_lmr_virtual_address), COPY(max_pzs), COPY(max_message_size), COPY(max_rdma_size);
  COPY(max_rmrs), COPY(max_rmr_target_address), COPY(max_srqs), COPY(max_ep_per_srq);
  COPY(max_recv_per_srq), COPY(max_iov_segments_per_rdma_read);
  COPY(max_iov_segments_per_rdma_write), COPY(max_rdma_read_in), COPY(max_rdma_read_out);
  COPY(max_rdma_read_per_ep_in_guaranteed), COPY(max_rdma_read_per_ep_out_guaranteed);
  COPY(num_transport_attr), COPY(transport_attr), COPY(num_vendor_attr), COPY(vendor_attr);
}

void translate(const v1::DAT_PROVIDER_ATTR& from, DAT_PROVIDER_ATTR& to) {
  std::memcpy(static_cast<void*>(&to), &from,
              offsetof(v1::DAT_PROVIDER_ATTR, num_provider_specific_attr));
  COPY(num_provider_specific_attr), COPY(provider_specific_attr);
  to.rmr_scope_supported = DAT_RMR_SCOPE_PZ;
}

void translate(const v1::DAT_LMR_PARAM& from, DAT_LMR_PARAM& to) {
  COPY(ia_handle), COPY(mem_type), COPY(region_desc), COPY(length), COPY(pz_handle), COPY(mem_priv);
  COPY(lmr_context), COPY(rmr_context), COPY(registered_size), COPY(registered_address);
}

void translate(const v1::DAT_RMR_PARAM& from, DAT_RMR_PARAM& to) {
  COPY(ia_handle), COPY(pz_handle), COPY(mem_priv), COPY(rmr_context),
      COPY(lmr_triplet.lmr_context);
  COPY(lmr_triplet.virtual_address), COPY(lmr_triplet.segment_length);
  to.rmr_scope = DAT_RMR_SCOPE_PZ;
}

void translate(const v1::DAT_CNO_PARAM& from, DAT_CNO_PARAM& to) {
  COPY(ia_handle);
  assign(to.proxy.agent, from.agent);
  to.proxy_type = from.agent.proxy_agent_func ? DAT_PROXY_TYPE_AGENT : DAT_PROXY_TYPE_NONE;
}

void translate(const v1::DAT_EP_PARAM& from, DAT_EP_PARAM& to) { copy_parameters(from, to); }

void translate(const v1::DAT_SRQ_PARAM& from, DAT_SRQ_PARAM& to) {
  assign(to, from);
  to.srq_state = from.srq_state == v1::DAT_SRQ_STATE_OPERATIONAL ? DAT_SRQ_STATE_OPERATIONAL
                                                                 : DAT_SRQ_STATE_ERROR;
}

template <typename Found, typename Result>
DAT_RETURN answer(DAT_RETURN code, const Output<Found>& found, Result* result) {
  if (code != DAT_SUCCESS) return code;
  std::memset(static_cast<void*>(result), 0, sizeof *result);
  translate(found.get(), *result);
  return code;
}

}  // namespace

DAT_RETURN dat_ia_openv(DAT_NAME_PTR name, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd,
                        DAT_IA_HANDLE* ia, DAT_UINT32 major, DAT_UINT32 minor,
                        DAT_BOOLEAN thread_safe) {
  return CALL_V1(dat_ia_openv, name, async_length, async_evd, ia, major - 1, minor + 2,
                 thread_safe);
}

DAT_RETURN dat_ia_query(DAT_IA_HANDLE ia, DAT_EVD_HANDLE* async_evd, DAT_IA_ATTR_MASK ia_mask,
                        DAT_IA_ATTR* ia_attr, DAT_PROVIDER_ATTR_MASK provider_mask,
                        DAT_PROVIDER_ATTR* provider_attr) {
  Output<v1::DAT_IA_ATTR> adapter;
  Output<v1::DAT_PROVIDER_ATTR> provider;
  const DAT_RETURN code =
      CALL_V1(dat_ia_query, ia, async_evd, ia_mask & v1::kAllIaFields, adapter.unless_null(ia_attr),
              provider_mask != 0 ? v1::kAllProviderFields : 0, provider.unless_null(provider_attr));
  if (ia_mask != 0) answer(code, adapter, ia_attr);
  if (provider_mask != 0) answer(code, provider, provider_attr);
  return code;
}

DAT_RETURN dat_lmr_create(DAT_IA_HANDLE ia, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION region,
                          DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
                          DAT_VA_TYPE va_type, DAT_LMR_HANDLE* lmr, DAT_LMR_CONTEXT* lmr_context,
                          DAT_RMR_CONTEXT* rmr_context, DAT_VLEN* registered_length,
                          DAT_VADDR* registered_address) {
  require_expressible(va_type == DAT_VA_TYPE_VA);
  return with_argument(
      DAT_INVALID_ARG7,
      CALL_V1(dat_lmr_create, ia, type, region, length, pz, without_atomics(privileges), lmr,
              lmr_context, rmr_context, registered_length, registered_address));
}

DAT_RETURN dat_lmr_query(DAT_LMR_HANDLE lmr, DAT_LMR_PARAM_MASK /*mask*/, DAT_LMR_PARAM* param) {
  Output<v1::DAT_LMR_PARAM> found;
  return answer(CALL_V1(dat_lmr_query, lmr, v1::DAT_LMR_FIELD_ALL, found.unless_null(param)), found,
                param);
}

DAT_RETURN dat_lmr_sync_rdma_read(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments,
                                  DAT_VLEN count) {
  const Segments local(segments, static_cast<DAT_COUNT>(count));
  return CALL_V1(dat_lmr_sync_rdma_read, ia, local.pointer, count);
}

DAT_RETURN dat_lmr_sync_rdma_write(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments,
                                   DAT_VLEN count) {
  const Segments local(segments, static_cast<DAT_COUNT>(count));
  return CALL_V1(dat_lmr_sync_rdma_write, ia, local.pointer, count);
}

DAT_RETURN dat_rmr_bind(DAT_RMR_HANDLE rmr, DAT_LMR_HANDLE /*lmr*/, const DAT_LMR_TRIPLET* range,
                        DAT_MEM_PRIV_FLAGS privileges, DAT_VA_TYPE va_type, DAT_EP_HANDLE ep,
                        DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                        DAT_RMR_CONTEXT* rmr_context) {
  require_expressible(va_type == DAT_VA_TYPE_VA);
  const Segments window(range, 1);
  const DAT_RETURN code =
      CALL_V1(dat_rmr_bind, rmr, window.pointer, privileges, ep, cookie, flags, rmr_context);
  return with_argument(DAT_INVALID_ARG5, with_argument(DAT_INVALID_ARG2, code));
}

DAT_RETURN dat_rmr_query(DAT_RMR_HANDLE rmr, DAT_RMR_PARAM_MASK /*mask*/, DAT_RMR_PARAM* param) {
  Output<v1::DAT_RMR_PARAM> found;
  return answer(CALL_V1(dat_rmr_query, rmr, v1::DAT_RMR_FIELD_ALL, found.unless_null(param)), found,
                param);
}

DAT_RETURN dat_evd_dequeue(DAT_EVD_HANDLE evd, DAT_EVENT* event) {
  Output<v1::DAT_EVENT> taken;
  return answer(CALL_V1(dat_evd_dequeue, evd, taken.unless_null(event)), taken, event);
}

DAT_RETURN dat_evd_wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold,
                        DAT_EVENT* event, DAT_COUNT* remaining) {
  Output<v1::DAT_EVENT> taken;
  return answer(CALL_V1(dat_evd_wait, evd, timeout, threshold, taken.unless_null(event), remaining),
                taken, event);
}

DAT_RETURN dat_evd_post_se(DAT_EVD_HANDLE evd, const DAT_EVENT* event) {
  v1::DAT_EVENT posted{};
  if (event) {
    assign(posted.event_number, event->event_number);
    assign(posted.event_data.software_event_data, event->event_data.software_event_data);
  }
  return CALL_V1(dat_evd_post_se, evd, event ? &posted : nullptr);
}

DAT_RETURN dat_cno_query(DAT_CNO_HANDLE cno, DAT_CNO_PARAM_MASK /*mask*/, DAT_CNO_PARAM* param) {
  Output<v1::DAT_CNO_PARAM> found;
  return answer(CALL_V1(dat_cno_query, cno, v1::DAT_CNO_FIELD_ALL, found.unless_null(param)), found,
                param);
}

DAT_RETURN dat_cr_reject(DAT_CR_HANDLE cr, DAT_COUNT data_size, DAT_PVOID /*data*/) {
  require_expressible(data_size == 0);
  return CALL_V1(dat_cr_reject, cr);
}

DAT_RETURN dat_ep_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
                         DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                         const DAT_EP_ATTR* attributes, DAT_EP_HANDLE* ep) {
  const Attributes wanted(attributes);
  return CALL_V1(dat_ep_create, ia, pz, recv_evd, request_evd, connect_evd, wanted.pointer, ep);
}

DAT_RETURN dat_ep_create_with_srq(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
                                  DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                                  DAT_SRQ_HANDLE srq, const DAT_EP_ATTR* attributes,
                                  DAT_EP_HANDLE* ep) {
  const Attributes wanted(attributes);
  return CALL_V1(dat_ep_create_with_srq, ia, pz, recv_evd, request_evd, connect_evd, srq,
                 wanted.pointer, ep);
}

DAT_RETURN dat_ep_query(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, DAT_EP_PARAM* param) {
  Output<v1::DAT_EP_PARAM> found;
  return answer(CALL_V1(dat_ep_query, ep, mask_to_v1(mask), found.unless_null(param)), found,
                param);
}

DAT_RETURN dat_ep_modify(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM* param) {
  v1::DAT_EP_PARAM wanted{};
  if (param) copy_parameters(*param, wanted);
  return CALL_V1(dat_ep_modify, ep, mask_to_v1(mask), param ? &wanted : nullptr);
}

DAT_RETURN dat_ep_post_recv(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
  const Segments local(segments, count);
  return CALL_V1(dat_ep_post_recv, ep, count, local.pointer, cookie, flags);
}

DAT_RETURN dat_ep_post_send(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
  const Segments local(segments, count);
  return CALL_V1(dat_ep_post_send, ep, count, local.pointer, cookie, flags);
}

DAT_RETURN dat_ep_post_rdma_write(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                  DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                  DAT_COMPLETION_FLAGS flags) {
  const Segments local(segments, count);
  const Remote target(remote);
  return CALL_V1(dat_ep_post_rdma_write, ep, count, local.pointer, cookie, target.pointer, flags);
}

DAT_RETURN dat_ep_post_rdma_read(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                 DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                 DAT_COMPLETION_FLAGS flags) {
  const Segments local(segments, count);
  const Remote source(remote);
  return CALL_V1(dat_ep_post_rdma_read, ep, count, local.pointer, cookie, source.pointer, flags);
}

DAT_RETURN dat_srq_post_recv(DAT_SRQ_HANDLE srq, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                             DAT_DTO_COOKIE cookie) {
  const Segments local(segments, count);
  return CALL_V1(dat_srq_post_recv, srq, count, local.pointer, cookie);
}

DAT_RETURN dat_srq_query(DAT_SRQ_HANDLE srq, DAT_SRQ_PARAM_MASK mask, DAT_SRQ_PARAM* param) {
  Output<v1::DAT_SRQ_PARAM> found;
  return answer(CALL_V1(dat_srq_query, srq, mask, found.unless_null(param)), found, param);
}
