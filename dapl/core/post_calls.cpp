// The calls that post work.
#include "dapl/core/calls.hpp"
#include "dapl/core/endpoint_post.hpp"
#include "dapl/core/srq.hpp"

namespace dapl {
namespace {

template <transport::Opcode kOpcode>
[[gnu::always_inline]] inline DAT_RETURN post_plain(const char* call, DAT_EP_HANDLE handle,
                                                    const Post& post,
                                                    const DAT_RMR_TRIPLET* remote) {
  return quickly_with<Endpoint>(call, handle, [&](Endpoint& ep) {
    transport::Request request;
    return ep.post_request<kOpcode>(request, post, remote);
  });
}

DAT_RETURN ep_post_send(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                        DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
  return post_plain<transport::Opcode::Send>("dat_ep_post_send", handle,
                                             {count, segments, cookie, flags}, nullptr);
}

DAT_RETURN ep_post_rdma_write(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                              DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                              DAT_COMPLETION_FLAGS flags) {
  return post_plain<transport::Opcode::Write>("dat_ep_post_rdma_write", handle,
                                              {count, segments, cookie, flags}, remote);
}

DAT_RETURN ep_post_rdma_read(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                             DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                             DAT_COMPLETION_FLAGS flags) {
  return post_plain<transport::Opcode::Read>("dat_ep_post_rdma_read", handle,
                                             {count, segments, cookie, flags}, remote);
}

DAT_RETURN ep_post_send_with_invalidate(DAT_EP_HANDLE handle, DAT_COUNT count,
                                        DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                        DAT_COMPLETION_FLAGS flags, DAT_BOOLEAN invalidate,
                                        DAT_RMR_CONTEXT key) {
  if (invalidate == DAT_FALSE) return ep_post_send(handle, count, segments, cookie, flags);
  return quickly_with<Endpoint>("dat_ep_post_send_with_invalidate", handle, [&](Endpoint& ep) {
    if (!ep.ia().info().endpoint_windows) {
      return refuse(failure(DAT_MODEL_NOT_SUPPORTED),
                    "this device has no RMRs that a send can invalidate");
    }
    transport::Request request;
    request.immediate = key;
    return ep.post_request<transport::Opcode::SendWithInvalidate>(
        request, {count, segments, cookie, flags}, nullptr);
  });
}

DAT_RETURN ep_post_rdma_read_to_rmr(DAT_EP_HANDLE handle, const DAT_RMR_TRIPLET* local,
                                    DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                    DAT_COMPLETION_FLAGS flags) {
  return with<Endpoint>("dat_ep_post_rdma_read_to_rmr", handle, [&](Endpoint& ep) {
    const DAT_LMR_TRIPLET segment = Rmr::local_segment_of(ep.ia(), output(local, 2));
    transport::Request request;
    return ep.post_request<transport::Opcode::Read>(request, {1, &segment, cookie, flags},
                                                    &output(remote, 4));
  });
}

DAT_RETURN ep_post_recv(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                        DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
  return quickly_with<Endpoint>("dat_ep_post_recv", handle, [&](Endpoint& ep) {
    return ep.post_receive({count, segments, cookie, flags});
  });
}

DAT_RETURN srq_post_recv(DAT_SRQ_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                         DAT_DTO_COOKIE cookie) {
  return quickly_with<Srq>("dat_srq_post_recv", handle,
                           [&](Srq& srq) { return srq.post_receive(count, segments, cookie); });
}

}  // namespace

void add_post_calls(DAT_PROVIDER& table) {
  table.ep_post_send_func = ep_post_send;
  table.ep_post_send_with_invalidate_func = ep_post_send_with_invalidate;
  table.ep_post_rdma_write_func = ep_post_rdma_write;
  table.ep_post_rdma_read_func = ep_post_rdma_read;
  table.ep_post_rdma_read_to_rmr_func = ep_post_rdma_read_to_rmr;
  table.ep_post_recv_func = ep_post_recv;
  table.srq_post_recv_func = srq_post_recv;
}

}  // namespace dapl
