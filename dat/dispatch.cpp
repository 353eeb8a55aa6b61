// The calls that go straight to the provider of their first handle. Posting and polling pass
// through here, so an object's call is one compare and a jump. It must also stay free of locks,
// noexcept and catch, because pthread_cancel unwinds through the waits.
#include <dat2/dat_registry.h>

#include "dat/handles.hpp"
#include "dat/registry_calls.hpp"

namespace {

// DAT has no subtype for an EVD as such. OpenFabrics DAPL gives this one.
constexpr DAT_RETURN_SUBTYPE kBadEvd = DAT_INVALID_HANDLE_EVD_REQUEST;

// How a bad handle is reported. `call` defaults to the function that names the subtype.
struct Refusal {
  Refusal(DAT_RETURN_SUBTYPE subtype, const char* call = __builtin_FUNCTION())
      : subtype(subtype), call(call) {}
  DAT_RETURN_SUBTYPE subtype;
  const char* call;
};

// The cell of a freed handle may be going to a new object at this moment.
[[gnu::always_inline]] inline const DAT_PROVIDER* provider_of(DAT_HANDLE object) {
  return __atomic_load_n(static_cast<DAT_PROVIDER**>(object), __ATOMIC_ACQUIRE);
}

template <auto Slot, typename... Args>
[[gnu::always_inline]] inline DAT_RETURN to_object(Refusal refusal, DAT_HANDLE object,
                                                   Args... arguments) {
  if (dat::is_number(object)) [[unlikely]] {
    return dat::refuse_handle(object, refusal.subtype, refusal.call);
  }
  return (provider_of(object)->*Slot)(object, arguments...);
}

template <auto Slot, typename... Args>
DAT_RETURN to_ia(Refusal refusal, DAT_IA_HANDLE ia, Args... arguments) {
  DAT_IA_HANDLE object = dat::ia_object(ia);
  if (object == nullptr) return dat::refuse_handle(ia, refusal.subtype, refusal.call);
  return (provider_of(object)->*Slot)(object, arguments...);
}

template <auto Slot, typename... Args>
DAT_RETURN to_any(Refusal refusal, DAT_HANDLE handle, Args... arguments) {
  return dat::is_number(handle) ? to_ia<Slot>(refusal, handle, arguments...)
                                : to_object<Slot>(refusal, handle, arguments...);
}

}  // namespace

DAT_RETURN dat_extension_op(DAT_HANDLE handle, DAT_EXTENDED_OP operation, ...) {
  // Close-query would end an IA from dat_ia_open and leave its number pointing at the remains.
  if (dat::is_number(handle) && operation == DAT_CLOSE_EXTENSION_BASE) {
    return dat::refuse_handle(handle, DAT_INVALID_HANDLE1, __func__);
  }
  va_list arguments;
  va_start(arguments, operation);
  const DAT_RETURN code =
      handle == nullptr && operation > 0 && (operation & DAT_OPEN_EXTENSION_BASE) != 0
          ? dat::open_for_query(operation, arguments)
          : to_any<&DAT_PROVIDER::handle_extendedop_func>(DAT_INVALID_HANDLE1, handle, operation,
                                                          arguments);
  va_end(arguments);
  return code;
}

DAT_RETURN dat_get_handle_type(DAT_HANDLE handle, DAT_HANDLE_TYPE* type) {
  return to_any<&DAT_PROVIDER::get_handle_type_func>(DAT_INVALID_HANDLE1, handle, type);
}

DAT_RETURN dat_set_consumer_context(DAT_HANDLE handle, DAT_CONTEXT context) {
  return to_any<&DAT_PROVIDER::set_consumer_context_func>(DAT_INVALID_HANDLE1, handle, context);
}

DAT_RETURN dat_get_consumer_context(DAT_HANDLE handle, DAT_CONTEXT* context) {
  return to_any<&DAT_PROVIDER::get_consumer_context_func>(DAT_INVALID_HANDLE1, handle, context);
}

DAT_RETURN dat_ia_query(DAT_IA_HANDLE ia, DAT_EVD_HANDLE* async_evd, DAT_IA_ATTR_MASK ia_mask,
                        DAT_IA_ATTR* ia_attr, DAT_PROVIDER_ATTR_MASK provider_mask,
                        DAT_PROVIDER_ATTR* provider_attr) {
  return to_ia<&DAT_PROVIDER::ia_query_func>(DAT_INVALID_HANDLE_IA, ia, async_evd, ia_mask, ia_attr,
                                             provider_mask, provider_attr);
}

DAT_RETURN dat_pz_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE* pz) {
  return to_ia<&DAT_PROVIDER::pz_create_func>(DAT_INVALID_HANDLE_IA, ia, pz);
}

DAT_RETURN dat_pz_query(DAT_PZ_HANDLE pz, DAT_PZ_PARAM_MASK mask, DAT_PZ_PARAM* param) {
  return to_object<&DAT_PROVIDER::pz_query_func>(DAT_INVALID_HANDLE_PZ, pz, mask, param);
}

DAT_RETURN dat_pz_free(DAT_PZ_HANDLE pz) {
  return to_object<&DAT_PROVIDER::pz_free_func>(DAT_INVALID_HANDLE_PZ, pz);
}

DAT_RETURN dat_lmr_create(DAT_IA_HANDLE ia, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION region,
                          DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
                          DAT_VA_TYPE va_type, DAT_LMR_HANDLE* lmr, DAT_LMR_CONTEXT* lmr_context,
                          DAT_RMR_CONTEXT* rmr_context, DAT_VLEN* registered_length,
                          DAT_VADDR* registered_address) {
  return to_ia<&DAT_PROVIDER::lmr_create_func>(DAT_INVALID_HANDLE_IA, ia, type, region, length, pz,
                                               privileges, va_type, lmr, lmr_context, rmr_context,
                                               registered_length, registered_address);
}

DAT_RETURN dat_lmr_query(DAT_LMR_HANDLE lmr, DAT_LMR_PARAM_MASK mask, DAT_LMR_PARAM* param) {
  return to_object<&DAT_PROVIDER::lmr_query_func>(DAT_INVALID_HANDLE_LMR, lmr, mask, param);
}

DAT_RETURN dat_lmr_free(DAT_LMR_HANDLE lmr) {
  return to_object<&DAT_PROVIDER::lmr_free_func>(DAT_INVALID_HANDLE_LMR, lmr);
}

DAT_RETURN dat_lmr_sync_rdma_read(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments,
                                  DAT_VLEN count) {
  return to_ia<&DAT_PROVIDER::lmr_sync_rdma_read_func>(DAT_INVALID_HANDLE_IA, ia, segments, count);
}

DAT_RETURN dat_lmr_sync_rdma_write(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments,
                                   DAT_VLEN count) {
  return to_ia<&DAT_PROVIDER::lmr_sync_rdma_write_func>(DAT_INVALID_HANDLE_IA, ia, segments, count);
}

DAT_RETURN dat_rmr_create(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE* rmr) {
  return to_object<&DAT_PROVIDER::rmr_create_func>(DAT_INVALID_HANDLE_PZ, pz, rmr);
}

DAT_RETURN dat_rmr_create_for_ep(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE* rmr) {
  return to_object<&DAT_PROVIDER::rmr_create_for_ep_func>(DAT_INVALID_HANDLE_PZ, pz, rmr);
}

DAT_RETURN dat_rmr_bind(DAT_RMR_HANDLE rmr, DAT_LMR_HANDLE lmr, const DAT_LMR_TRIPLET* range,
                        DAT_MEM_PRIV_FLAGS privileges, DAT_VA_TYPE va_type, DAT_EP_HANDLE ep,
                        DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                        DAT_RMR_CONTEXT* rmr_context) {
  return to_object<&DAT_PROVIDER::rmr_bind_func>(
      DAT_INVALID_HANDLE_RMR, rmr, lmr, range, privileges, va_type, ep, cookie, flags, rmr_context);
}

DAT_RETURN dat_rmr_query(DAT_RMR_HANDLE rmr, DAT_RMR_PARAM_MASK mask, DAT_RMR_PARAM* param) {
  return to_object<&DAT_PROVIDER::rmr_query_func>(DAT_INVALID_HANDLE_RMR, rmr, mask, param);
}

DAT_RETURN dat_rmr_free(DAT_RMR_HANDLE rmr) {
  return to_object<&DAT_PROVIDER::rmr_free_func>(DAT_INVALID_HANDLE_RMR, rmr);
}

DAT_RETURN dat_evd_create(DAT_IA_HANDLE ia, DAT_COUNT min_length, DAT_CNO_HANDLE cno,
                          DAT_EVD_FLAGS flags, DAT_EVD_HANDLE* evd) {
  return to_ia<&DAT_PROVIDER::evd_create_func>(DAT_INVALID_HANDLE_IA, ia, min_length, cno, flags,
                                               evd);
}

DAT_RETURN dat_evd_query(DAT_EVD_HANDLE evd, DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM* param) {
  return to_object<&DAT_PROVIDER::evd_query_func>(kBadEvd, evd, mask, param);
}

DAT_RETURN dat_evd_resize(DAT_EVD_HANDLE evd, DAT_COUNT min_length) {
  return to_object<&DAT_PROVIDER::evd_resize_func>(kBadEvd, evd, min_length);
}

DAT_RETURN dat_evd_free(DAT_EVD_HANDLE evd) {
  return to_object<&DAT_PROVIDER::evd_free_func>(kBadEvd, evd);
}

DAT_RETURN dat_evd_dequeue(DAT_EVD_HANDLE evd, DAT_EVENT* event) {
  return to_object<&DAT_PROVIDER::evd_dequeue_func>(kBadEvd, evd, event);
}

DAT_RETURN dat_evd_wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold,
                        DAT_EVENT* event, DAT_COUNT* remaining) {
  return to_object<&DAT_PROVIDER::evd_wait_func>(kBadEvd, evd, timeout, threshold, event,
                                                 remaining);
}

DAT_RETURN dat_evd_post_se(DAT_EVD_HANDLE evd, const DAT_EVENT* event) {
  return to_object<&DAT_PROVIDER::evd_post_se_func>(kBadEvd, evd, event);
}

DAT_RETURN dat_evd_set_unwaitable(DAT_EVD_HANDLE evd) {
  return to_object<&DAT_PROVIDER::evd_set_unwaitable_func>(kBadEvd, evd);
}

DAT_RETURN dat_evd_clear_unwaitable(DAT_EVD_HANDLE evd) {
  return to_object<&DAT_PROVIDER::evd_clear_unwaitable_func>(kBadEvd, evd);
}

DAT_RETURN dat_evd_modify_cno(DAT_EVD_HANDLE evd, DAT_CNO_HANDLE cno) {
  return to_object<&DAT_PROVIDER::evd_modify_cno_func>(kBadEvd, evd, cno);
}

DAT_RETURN dat_evd_enable(DAT_EVD_HANDLE evd) {
  return to_object<&DAT_PROVIDER::evd_enable_func>(kBadEvd, evd);
}

DAT_RETURN dat_evd_disable(DAT_EVD_HANDLE evd) {
  return to_object<&DAT_PROVIDER::evd_disable_func>(kBadEvd, evd);
}

DAT_RETURN dat_cno_create(DAT_IA_HANDLE ia, DAT_OS_WAIT_PROXY_AGENT agent, DAT_CNO_HANDLE* cno) {
  return to_ia<&DAT_PROVIDER::cno_create_func>(DAT_INVALID_HANDLE_IA, ia, agent, cno);
}

DAT_RETURN dat_cno_fd_create(DAT_IA_HANDLE ia, DAT_FD* fd, DAT_CNO_HANDLE* cno) {
  return to_ia<&DAT_PROVIDER::cno_fd_create_func>(DAT_INVALID_HANDLE_IA, ia, fd, cno);
}

DAT_RETURN dat_cno_modify_agent(DAT_CNO_HANDLE cno, DAT_OS_WAIT_PROXY_AGENT agent) {
  return to_object<&DAT_PROVIDER::cno_modify_agent_func>(DAT_INVALID_HANDLE_CNO, cno, agent);
}

DAT_RETURN dat_cno_query(DAT_CNO_HANDLE cno, DAT_CNO_PARAM_MASK mask, DAT_CNO_PARAM* param) {
  return to_object<&DAT_PROVIDER::cno_query_func>(DAT_INVALID_HANDLE_CNO, cno, mask, param);
}

DAT_RETURN dat_cno_free(DAT_CNO_HANDLE cno) {
  return to_object<&DAT_PROVIDER::cno_free_func>(DAT_INVALID_HANDLE_CNO, cno);
}

DAT_RETURN dat_cno_wait(DAT_CNO_HANDLE cno, DAT_TIMEOUT timeout, DAT_EVD_HANDLE* evd) {
  return to_object<&DAT_PROVIDER::cno_wait_func>(DAT_INVALID_HANDLE_CNO, cno, timeout, evd);
}

DAT_RETURN dat_cno_trigger(DAT_CNO_HANDLE cno, DAT_EVD_HANDLE* evd) {
  return to_object<&DAT_PROVIDER::cno_trigger_func>(DAT_INVALID_HANDLE_CNO, cno, evd);
}

DAT_RETURN dat_ep_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
                         DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                         const DAT_EP_ATTR* attributes, DAT_EP_HANDLE* ep) {
  return to_ia<&DAT_PROVIDER::ep_create_func>(DAT_INVALID_HANDLE_IA, ia, pz, recv_evd, request_evd,
                                              connect_evd, attributes, ep);
}

DAT_RETURN dat_ep_create_with_srq(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
                                  DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                                  DAT_SRQ_HANDLE srq, const DAT_EP_ATTR* attributes,
                                  DAT_EP_HANDLE* ep) {
  return to_ia<&DAT_PROVIDER::ep_create_with_srq_func>(
      DAT_INVALID_HANDLE_IA, ia, pz, recv_evd, request_evd, connect_evd, srq, attributes, ep);
}

DAT_RETURN dat_ep_query(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, DAT_EP_PARAM* param) {
  return to_object<&DAT_PROVIDER::ep_query_func>(DAT_INVALID_HANDLE_EP, ep, mask, param);
}

DAT_RETURN dat_ep_modify(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM* param) {
  return to_object<&DAT_PROVIDER::ep_modify_func>(DAT_INVALID_HANDLE_EP, ep, mask, param);
}

DAT_RETURN dat_ep_get_status(DAT_EP_HANDLE ep, DAT_EP_STATE* state, DAT_BOOLEAN* recv_idle,
                             DAT_BOOLEAN* request_idle) {
  return to_object<&DAT_PROVIDER::ep_get_status_func>(DAT_INVALID_HANDLE_EP, ep, state, recv_idle,
                                                      request_idle);
}

DAT_RETURN dat_ep_reset(DAT_EP_HANDLE ep) {
  return to_object<&DAT_PROVIDER::ep_reset_func>(DAT_INVALID_HANDLE_EP, ep);
}

DAT_RETURN dat_ep_free(DAT_EP_HANDLE ep) {
  return to_object<&DAT_PROVIDER::ep_free_func>(DAT_INVALID_HANDLE_EP, ep);
}

DAT_RETURN dat_ep_post_recv(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
  return to_object<&DAT_PROVIDER::ep_post_recv_func>(DAT_INVALID_HANDLE_EP, ep, count, segments,
                                                     cookie, flags);
}

DAT_RETURN dat_ep_post_send(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
  return to_object<&DAT_PROVIDER::ep_post_send_func>(DAT_INVALID_HANDLE_EP, ep, count, segments,
                                                     cookie, flags);
}

DAT_RETURN dat_ep_post_send_with_invalidate(DAT_EP_HANDLE ep, DAT_COUNT count,
                                            DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                            DAT_COMPLETION_FLAGS flags, DAT_BOOLEAN invalidate,
                                            DAT_RMR_CONTEXT rmr_context) {
  return to_object<&DAT_PROVIDER::ep_post_send_with_invalidate_func>(
      DAT_INVALID_HANDLE_EP, ep, count, segments, cookie, flags, invalidate, rmr_context);
}

DAT_RETURN dat_ep_post_rdma_write(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                  DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                  DAT_COMPLETION_FLAGS flags) {
  return to_object<&DAT_PROVIDER::ep_post_rdma_write_func>(DAT_INVALID_HANDLE_EP, ep, count,
                                                           segments, cookie, remote, flags);
}

DAT_RETURN dat_ep_post_rdma_read(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                 DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                 DAT_COMPLETION_FLAGS flags) {
  return to_object<&DAT_PROVIDER::ep_post_rdma_read_func>(DAT_INVALID_HANDLE_EP, ep, count,
                                                          segments, cookie, remote, flags);
}

DAT_RETURN dat_ep_post_rdma_read_to_rmr(DAT_EP_HANDLE ep, const DAT_RMR_TRIPLET* local,
                                        DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                        DAT_COMPLETION_FLAGS flags) {
  return to_object<&DAT_PROVIDER::ep_post_rdma_read_to_rmr_func>(DAT_INVALID_HANDLE_EP, ep, local,
                                                                 cookie, remote, flags);
}

DAT_RETURN dat_srq_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_SRQ_ATTR* attributes,
                          DAT_SRQ_HANDLE* srq) {
  return to_ia<&DAT_PROVIDER::srq_create_func>(DAT_INVALID_HANDLE_IA, ia, pz, attributes, srq);
}

DAT_RETURN dat_srq_post_recv(DAT_SRQ_HANDLE srq, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                             DAT_DTO_COOKIE cookie) {
  return to_object<&DAT_PROVIDER::srq_post_recv_func>(DAT_INVALID_HANDLE_SRQ, srq, count, segments,
                                                      cookie);
}

DAT_RETURN dat_srq_query(DAT_SRQ_HANDLE srq, DAT_SRQ_PARAM_MASK mask, DAT_SRQ_PARAM* param) {
  return to_object<&DAT_PROVIDER::srq_query_func>(DAT_INVALID_HANDLE_SRQ, srq, mask, param);
}

DAT_RETURN dat_srq_resize(DAT_SRQ_HANDLE srq, DAT_COUNT max_recv_dtos) {
  return to_object<&DAT_PROVIDER::srq_resize_func>(DAT_INVALID_HANDLE_SRQ, srq, max_recv_dtos);
}

DAT_RETURN dat_srq_set_lw(DAT_SRQ_HANDLE srq, DAT_COUNT low_watermark) {
  return to_object<&DAT_PROVIDER::srq_set_lw_func>(DAT_INVALID_HANDLE_SRQ, srq, low_watermark);
}

DAT_RETURN dat_srq_free(DAT_SRQ_HANDLE srq) {
  return to_object<&DAT_PROVIDER::srq_free_func>(DAT_INVALID_HANDLE_SRQ, srq);
}

DAT_RETURN dat_ep_recv_query(DAT_EP_HANDLE ep, DAT_COUNT* buffers, DAT_COUNT* span) {
  return to_object<&DAT_PROVIDER::ep_recv_query_func>(DAT_INVALID_HANDLE_EP, ep, buffers, span);
}

DAT_RETURN dat_ep_set_watermark(DAT_EP_HANDLE ep, DAT_COUNT soft_limit, DAT_COUNT hard_limit) {
  return to_object<&DAT_PROVIDER::ep_set_watermark_func>(DAT_INVALID_HANDLE_EP, ep, soft_limit,
                                                         hard_limit);
}

DAT_RETURN dat_ep_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_CONN_QUAL qualifier,
                          DAT_TIMEOUT timeout, DAT_COUNT data_size, DAT_PVOID data, DAT_QOS qos,
                          DAT_CONNECT_FLAGS flags) {
  return to_object<&DAT_PROVIDER::ep_connect_func>(DAT_INVALID_HANDLE_EP, ep, address, qualifier,
                                                   timeout, data_size, data, qos, flags);
}

DAT_RETURN dat_ep_dup_connect(DAT_EP_HANDLE ep, DAT_EP_HANDLE connected_ep, DAT_TIMEOUT timeout,
                              DAT_COUNT data_size, DAT_PVOID data, DAT_QOS qos) {
  return to_object<&DAT_PROVIDER::ep_dup_connect_func>(DAT_INVALID_HANDLE_EP, ep, connected_ep,
                                                       timeout, data_size, data, qos);
}

DAT_RETURN dat_ep_common_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_TIMEOUT timeout,
                                 DAT_COUNT data_size, DAT_PVOID data) {
  return to_object<&DAT_PROVIDER::ep_common_connect_func>(DAT_INVALID_HANDLE_EP, ep, address,
                                                          timeout, data_size, data);
}

DAT_RETURN dat_ep_disconnect(DAT_EP_HANDLE ep, DAT_CLOSE_FLAGS flags) {
  return to_object<&DAT_PROVIDER::ep_disconnect_func>(DAT_INVALID_HANDLE_EP, ep, flags);
}

DAT_RETURN dat_psp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE evd,
                          DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* psp) {
  return to_ia<&DAT_PROVIDER::psp_create_func>(DAT_INVALID_HANDLE_IA, ia, qualifier, evd, flags,
                                               psp);
}

DAT_RETURN dat_psp_create_any(DAT_IA_HANDLE ia, DAT_CONN_QUAL* qualifier, DAT_EVD_HANDLE evd,
                              DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* psp) {
  return to_ia<&DAT_PROVIDER::psp_create_any_func>(DAT_INVALID_HANDLE_IA, ia, qualifier, evd, flags,
                                                   psp);
}

DAT_RETURN dat_psp_query(DAT_PSP_HANDLE psp, DAT_PSP_PARAM_MASK mask, DAT_PSP_PARAM* param) {
  return to_object<&DAT_PROVIDER::psp_query_func>(DAT_INVALID_HANDLE_PSP, psp, mask, param);
}

DAT_RETURN dat_psp_free(DAT_PSP_HANDLE psp) {
  return to_object<&DAT_PROVIDER::psp_free_func>(DAT_INVALID_HANDLE_PSP, psp);
}

DAT_RETURN dat_rsp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EP_HANDLE ep,
                          DAT_EVD_HANDLE evd, DAT_RSP_HANDLE* rsp) {
  return to_ia<&DAT_PROVIDER::rsp_create_func>(DAT_INVALID_HANDLE_IA, ia, qualifier, ep, evd, rsp);
}

DAT_RETURN dat_rsp_query(DAT_RSP_HANDLE rsp, DAT_RSP_PARAM_MASK mask, DAT_RSP_PARAM* param) {
  return to_object<&DAT_PROVIDER::rsp_query_func>(DAT_INVALID_HANDLE_RSP, rsp, mask, param);
}

DAT_RETURN dat_rsp_free(DAT_RSP_HANDLE rsp) {
  return to_object<&DAT_PROVIDER::rsp_free_func>(DAT_INVALID_HANDLE_RSP, rsp);
}

DAT_RETURN dat_csp_create(DAT_IA_HANDLE ia, DAT_COMM* comm, DAT_IA_ADDRESS_PTR address,
                          DAT_EVD_HANDLE evd, DAT_CSP_HANDLE* csp) {
  return to_ia<&DAT_PROVIDER::csp_create_func>(DAT_INVALID_HANDLE_IA, ia, comm, address, evd, csp);
}

DAT_RETURN dat_csp_query(DAT_CSP_HANDLE csp, DAT_CSP_PARAM_MASK mask, DAT_CSP_PARAM* param) {
  return to_object<&DAT_PROVIDER::csp_query_func>(DAT_INVALID_HANDLE_CSP, csp, mask, param);
}

DAT_RETURN dat_csp_free(DAT_CSP_HANDLE csp) {
  return to_object<&DAT_PROVIDER::csp_free_func>(DAT_INVALID_HANDLE_CSP, csp);
}

DAT_RETURN dat_cr_query(DAT_CR_HANDLE cr, DAT_CR_PARAM_MASK mask, DAT_CR_PARAM* param) {
  return to_object<&DAT_PROVIDER::cr_query_func>(DAT_INVALID_HANDLE_CR, cr, mask, param);
}

DAT_RETURN dat_cr_accept(DAT_CR_HANDLE cr, DAT_EP_HANDLE ep, DAT_COUNT data_size, DAT_PVOID data) {
  return to_object<&DAT_PROVIDER::cr_accept_func>(DAT_INVALID_HANDLE_CR, cr, ep, data_size, data);
}

DAT_RETURN dat_cr_reject(DAT_CR_HANDLE cr, DAT_COUNT data_size, DAT_PVOID data) {
  return to_object<&DAT_PROVIDER::cr_reject_func>(DAT_INVALID_HANDLE_CR, cr, data_size, data);
}

DAT_RETURN dat_cr_handoff(DAT_CR_HANDLE cr, DAT_CONN_QUAL qualifier) {
  return to_object<&DAT_PROVIDER::cr_handoff_func>(DAT_INVALID_HANDLE_CR, cr, qualifier);
}
