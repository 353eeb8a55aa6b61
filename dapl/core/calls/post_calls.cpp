// The calls that post work.
#include "dapl/core/calls/calls.hpp"
#include "dapl/core/endpoints/endpoint.hpp"
#include "dapl/core/endpoints/posting.hpp"
#include "dapl/core/endpoints/srq.hpp"

namespace dapl {
namespace {

using transport::Opcode;

constexpr const char* call_of(Opcode opcode) {
  if (opcode == Opcode::Send) return "dat_ep_post_send";
  return opcode == Opcode::Write ? "dat_ep_post_rdma_write" : "dat_ep_post_rdma_read";
}

// Only once the cell is known to hold an endpoint.
[[gnu::always_inline]] inline WorkQueues& queues_in(Cell& cell) {
  return cell.object<Endpoint>().queues();
}

// Releases a brief hold at the end of a scope, which pthread_cancel may bring about.
class Adopted {
 public:
  [[gnu::always_inline]] explicit Adopted(support::Lock& lock) : lock_(lock) {}
  [[gnu::always_inline]] ~Adopted() { lock_.unlock_brief(); }
  Adopted(const Adopted&) = delete;
  Adopted& operator=(const Adopted&) = delete;

 private:
  support::Lock& lock_;
};

// `held`, if given, is the lock that the handle named a moment ago.
template <Opcode kOpcode, typename... Held>
[[gnu::always_inline]] inline DAT_RETURN post_checked(DAT_EP_HANDLE handle, const Post& post,
                                                      const DAT_RMR_TRIPLET* remote,
                                                      Held&... held) {
  const auto body = [&](Endpoint& ep) {
    transport::Request request;
    return ep.queues().post_request<kOpcode>(request, post, remote);
  };
  return in_group<Endpoint, Stay::Brief>(call_of(kOpcode), body, handle, held...);
}

// These two have few enough arguments for a tail call.
template <Opcode kOpcode>
[[gnu::noinline]] DAT_RETURN post_any(DAT_EP_HANDLE handle, DAT_COUNT count,
                                      const DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                      const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags) {
  return post_checked<kOpcode>(handle, {count, segments, cookie, flags}, remote);
}

template <Opcode kOpcode>
[[gnu::noinline]] DAT_RETURN post_unknown(DAT_EP_HANDLE handle, support::Lock& held,
                                          const DAT_LMR_TRIPLET* segment, DAT_DTO_COOKIE cookie,
                                          const DAT_RMR_TRIPLET* remote,
                                          DAT_COMPLETION_FLAGS flags) {
  return post_checked<kOpcode>(handle, {1, segment, cookie, flags}, remote, held);
}

// Most posts have one short segment, in a region used lately, for a connected endpoint with room.
// The others leave by a tail call, so that these save few registers.
template <Opcode kOpcode>
[[gnu::always_inline]] inline DAT_RETURN post_shortly(DAT_EP_HANDLE handle, DAT_COUNT count,
                                                      const DAT_LMR_TRIPLET* segments,
                                                      DAT_DTO_COOKIE cookie,
                                                      const DAT_RMR_TRIPLET* remote,
                                                      DAT_COMPLETION_FLAGS flags) {
  Cell& cell = *static_cast<Cell*>(handle);
  support::Lock& lock = *cell.lock.load(std::memory_order_acquire);
  if (!(usually(count == 1) && usually(segments != nullptr) &&
        usually(kOpcode == Opcode::Send || remote != nullptr) && lock.try_lock_brief())) {
    return post_any<kOpcode>(handle, count, segments, cookie, remote, flags);
  }
  const auto bits = static_cast<unsigned>(flags);
  if (!cell.holds(Kind::Ep, &lock) ||
      !queues_in(cell).is_known_request<kOpcode>(*segments, remote, bits)) {
    return post_unknown<kOpcode>(handle, lock, segments, cookie, remote, flags);
  }
  const Adopted held(lock);
  transport::Request request;
  request.segments = segments;
  request.segment_count = 1;
  request.length = segments->segment_length;
  if constexpr (kOpcode != Opcode::Send) {
    request.remote_address = remote->virtual_address;
    request.remote_key = remote->rmr_context;
  }
  return queues_in(cell).submit_request<kOpcode>(request, cookie, bits);
}

template <Opcode kOpcode>
[[gnu::hot, gnu::noinline, gnu::flatten]] DAT_RETURN post_flagged(
    DAT_EP_HANDLE handle, DAT_COUNT count, const DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
    const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags) {
  return post_shortly<kOpcode>(handle, count, segments, cookie, remote, flags);
}

// Without flags, all that depends on them folds away.
template <Opcode kOpcode>
[[gnu::always_inline]] inline DAT_RETURN post_transfer(DAT_EP_HANDLE handle, DAT_COUNT count,
                                                       const DAT_LMR_TRIPLET* segments,
                                                       DAT_DTO_COOKIE cookie,
                                                       const DAT_RMR_TRIPLET* remote,
                                                       DAT_COMPLETION_FLAGS flags) {
  constexpr DAT_COMPLETION_FLAGS kNone = DAT_COMPLETION_DEFAULT_FLAG;
  return flags == kNone ? post_shortly<kOpcode>(handle, count, segments, cookie, remote, kNone)
                        : post_flagged<kOpcode>(handle, count, segments, cookie, remote, flags);
}

[[gnu::hot, gnu::flatten]] DAT_RETURN ep_post_send(DAT_EP_HANDLE handle, DAT_COUNT count,
                                                   DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                                   DAT_COMPLETION_FLAGS flags) {
  return post_transfer<Opcode::Send>(handle, count, segments, cookie, nullptr, flags);
}

template <Opcode kOpcode>
[[gnu::hot, gnu::flatten]] DAT_RETURN ep_post_rdma(DAT_EP_HANDLE handle, DAT_COUNT count,
                                                   DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                                   const DAT_RMR_TRIPLET* remote,
                                                   DAT_COMPLETION_FLAGS flags) {
  return post_transfer<kOpcode>(handle, count, segments, cookie, remote, flags);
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
    return ep.queues().post_request<Opcode::SendWithInvalidate>(
        request, {count, segments, cookie, flags}, nullptr);
  });
}

DAT_RETURN ep_post_rdma_read_to_rmr(DAT_EP_HANDLE handle, const DAT_RMR_TRIPLET* local,
                                    DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                    DAT_COMPLETION_FLAGS flags) {
  return with<Endpoint>("dat_ep_post_rdma_read_to_rmr", handle, [&](Endpoint& ep) {
    const DAT_LMR_TRIPLET segment = Rmr::local_segment_of(ep.ia(), output(local, 2));
    transport::Request request;
    const DAT_RETURN code = ep.queues().post_request<Opcode::Read>(
        request, {1, &segment, cookie, flags}, &output(remote, 4));
    return with_arguments_moved(code, 3, -1);
  });
}

template <typename... Held>
[[gnu::noinline]] DAT_RETURN post_any_receive(DAT_EP_HANDLE handle, DAT_COUNT count,
                                              const DAT_LMR_TRIPLET* segments,
                                              DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                                              Held&... held) {
  const auto body = [&](Endpoint& ep) {
    return ep.queues().post_receive({count, segments, cookie, flags});
  };
  return in_group<Endpoint, Stay::Brief>("dat_ep_post_recv", body, handle, held...);
}

[[gnu::hot, gnu::flatten]] DAT_RETURN ep_post_recv(DAT_EP_HANDLE handle, DAT_COUNT count,
                                                   DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                                   DAT_COMPLETION_FLAGS flags) {
  Cell& cell = *static_cast<Cell*>(handle);
  support::Lock& lock = *cell.lock.load(std::memory_order_acquire);
  if (!(usually(count == 1) && usually(segments != nullptr) && lock.try_lock_brief())) {
    return post_any_receive(handle, count, segments, cookie, flags);
  }
  const auto bits = static_cast<unsigned>(flags);
  if (!cell.holds(Kind::Ep, &lock) || !queues_in(cell).is_known_receive(*segments, bits)) {
    return post_any_receive(handle, 1, segments, cookie, flags, lock);
  }
  const Adopted held(lock);
  return queues_in(cell).submit_receive(segments, 1, segments->segment_length, cookie, bits);
}

DAT_RETURN srq_post_recv(DAT_SRQ_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                         DAT_DTO_COOKIE cookie) {
  return quickly_with<Srq>("dat_srq_post_recv", handle,
                           [&](Srq& srq) { return srq.post_receive(count, segments, cookie); });
}

}  // namespace

void add_post_calls(DAT_PROVIDER& table) {
  table.ep_post_send_func = ep_post_send;
  table.ep_post_rdma_write_func = ep_post_rdma<Opcode::Write>;
  table.ep_post_rdma_read_func = ep_post_rdma<Opcode::Read>;
  table.ep_post_recv_func = ep_post_recv;
  table.ep_post_send_with_invalidate_func = ep_post_send_with_invalidate;
  table.ep_post_rdma_read_to_rmr_func = ep_post_rdma_read_to_rmr;
  table.srq_post_recv_func = srq_post_recv;
}

}  // namespace dapl
