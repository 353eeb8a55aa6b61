// The calls that post work.
#include "dapl/core/calls/calls.hpp"
#include "dapl/core/endpoints/endpoint_post.hpp"
#include "dapl/core/endpoints/srq.hpp"

namespace dapl {
namespace {

using transport::Opcode;

constexpr const char* call_of(Opcode opcode) {
  if (opcode == Opcode::Send) return "dat_ep_post_send";
  return opcode == Opcode::Write ? "dat_ep_post_rdma_write" : "dat_ep_post_rdma_read";
}

template <Opcode kOpcode>
[[gnu::noinline]] DAT_RETURN post_any(DAT_EP_HANDLE handle, DAT_COUNT count,
                                      const DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                      const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags) {
  return quickly_with<Endpoint>(call_of(kOpcode), handle, [&](Endpoint& ep) {
    transport::Request request;
    return ep.post_request<kOpcode>(request, {count, segments, cookie, flags}, remote);
  });
}

template <Opcode kOpcode>
[[gnu::noinline]] DAT_RETURN post_afresh(DAT_EP_HANDLE handle, support::Lock* held,
                                         const DAT_LMR_TRIPLET* segment, DAT_DTO_COOKIE cookie,
                                         const DAT_RMR_TRIPLET* remote,
                                         DAT_COMPLETION_FLAGS flags) {
  held->unlock_brief();
  return post_any<kOpcode>(handle, 1, segment, cookie, remote, flags);
}

// Most posts have one short segment, in a region used lately, for a connected endpoint with room.
// The others leave by a tail call, so that these save few registers.
template <typename Hold, Opcode kOpcode>
[[gnu::always_inline]] inline DAT_RETURN post_shortly(DAT_EP_HANDLE handle, DAT_COUNT count,
                                                      const DAT_LMR_TRIPLET* segments,
                                                      DAT_DTO_COOKIE cookie,
                                                      const DAT_RMR_TRIPLET* remote,
                                                      DAT_COMPLETION_FLAGS flags) {
  Cell& cell = *static_cast<Cell*>(handle);
  support::Lock* const lock = cell.lock.load(std::memory_order_relaxed);
  if (!(usually(count == 1) && usually(segments != nullptr) &&
        usually(kOpcode == Opcode::Send || remote != nullptr) && Hold::try_lock(*lock))) {
    return post_any<kOpcode>(handle, count, segments, cookie, remote, flags);
  }
  const auto bits = static_cast<unsigned>(flags);
  auto& ep = cell.object<Endpoint>();
  if (!cell.holds(Kind::Ep, lock) || !ep.is_plain_request<kOpcode>(*segments, remote) ||
      !ep.has_plain_request_flags(bits)) {
    return post_afresh<kOpcode>(handle, lock, segments, cookie, remote, flags);
  }
  const support::Adopted<Hold> held(*lock);
  transport::Request request;
  request.segments = segments;
  request.segment_count = 1;
  request.length = segments->segment_length;
  if constexpr (kOpcode != Opcode::Send) {
    request.remote_address = remote->virtual_address;
    request.remote_key = remote->rmr_context;
  }
  return ep.submit_request<kOpcode>(request, cookie, bits);
}

template <typename Hold, Opcode kOpcode>
[[gnu::hot, gnu::noinline, gnu::flatten]] DAT_RETURN post_flagged(
    DAT_EP_HANDLE handle, DAT_COUNT count, const DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
    const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags) {
  return post_shortly<Hold, kOpcode>(handle, count, segments, cookie, remote, flags);
}

// Without flags, all that depends on them folds away.
template <typename Hold, Opcode kOpcode>
[[gnu::always_inline]] inline DAT_RETURN post_transfer(DAT_EP_HANDLE handle, DAT_COUNT count,
                                                       const DAT_LMR_TRIPLET* segments,
                                                       DAT_DTO_COOKIE cookie,
                                                       const DAT_RMR_TRIPLET* remote,
                                                       DAT_COMPLETION_FLAGS flags) {
  constexpr DAT_COMPLETION_FLAGS kNone = DAT_COMPLETION_DEFAULT_FLAG;
  return flags == kNone
             ? post_shortly<Hold, kOpcode>(handle, count, segments, cookie, remote, kNone)
             : post_flagged<Hold, kOpcode>(handle, count, segments, cookie, remote, flags);
}

template <typename Hold>
[[gnu::hot, gnu::flatten]] DAT_RETURN ep_post_send(DAT_EP_HANDLE handle, DAT_COUNT count,
                                                   DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                                   DAT_COMPLETION_FLAGS flags) {
  return post_transfer<Hold, Opcode::Send>(handle, count, segments, cookie, nullptr, flags);
}

template <typename Hold>
[[gnu::hot, gnu::flatten]] DAT_RETURN ep_post_rdma_write(DAT_EP_HANDLE handle, DAT_COUNT count,
                                                         DAT_LMR_TRIPLET* segments,
                                                         DAT_DTO_COOKIE cookie,
                                                         const DAT_RMR_TRIPLET* remote,
                                                         DAT_COMPLETION_FLAGS flags) {
  return post_transfer<Hold, Opcode::Write>(handle, count, segments, cookie, remote, flags);
}

template <typename Hold>
[[gnu::hot, gnu::flatten]] DAT_RETURN ep_post_rdma_read(DAT_EP_HANDLE handle, DAT_COUNT count,
                                                        DAT_LMR_TRIPLET* segments,
                                                        DAT_DTO_COOKIE cookie,
                                                        const DAT_RMR_TRIPLET* remote,
                                                        DAT_COMPLETION_FLAGS flags) {
  return post_transfer<Hold, Opcode::Read>(handle, count, segments, cookie, remote, flags);
}

DAT_RETURN ep_post_send_with_invalidate(DAT_EP_HANDLE handle, DAT_COUNT count,
                                        DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                        DAT_COMPLETION_FLAGS flags, DAT_BOOLEAN invalidate,
                                        DAT_RMR_CONTEXT key) {
  if (invalidate == DAT_FALSE)
    return ep_post_send<support::BriefHold>(handle, count, segments, cookie, flags);
  return quickly_with<Endpoint>("dat_ep_post_send_with_invalidate", handle, [&](Endpoint& ep) {
    if (!ep.ia().info().endpoint_windows) {
      return refuse(failure(DAT_MODEL_NOT_SUPPORTED),
                    "this device has no RMRs that a send can invalidate");
    }
    transport::Request request;
    request.immediate = key;
    return ep.post_request<Opcode::SendWithInvalidate>(request, {count, segments, cookie, flags},
                                                       nullptr);
  });
}

DAT_RETURN ep_post_rdma_read_to_rmr(DAT_EP_HANDLE handle, const DAT_RMR_TRIPLET* local,
                                    DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                    DAT_COMPLETION_FLAGS flags) {
  return with<Endpoint>("dat_ep_post_rdma_read_to_rmr", handle, [&](Endpoint& ep) {
    const DAT_LMR_TRIPLET segment = Rmr::local_segment_of(ep.ia(), output(local, 2));
    transport::Request request;
    return ep.post_request<Opcode::Read>(request, {1, &segment, cookie, flags}, &output(remote, 4));
  });
}

[[gnu::noinline]] DAT_RETURN post_any_receive(DAT_EP_HANDLE handle, DAT_COUNT count,
                                              const DAT_LMR_TRIPLET* segments,
                                              DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                                              support::Lock* held) {
  if (held != nullptr) held->unlock_brief();
  return quickly_with<Endpoint>("dat_ep_post_recv", handle, [&](Endpoint& ep) {
    return ep.post_receive({count, segments, cookie, flags});
  });
}

template <typename Hold>
[[gnu::hot, gnu::flatten]] DAT_RETURN ep_post_recv(DAT_EP_HANDLE handle, DAT_COUNT count,
                                                   DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                                   DAT_COMPLETION_FLAGS flags) {
  Cell& cell = *static_cast<Cell*>(handle);
  support::Lock* const lock = cell.lock.load(std::memory_order_relaxed);
  if (!(usually(count == 1) && usually(segments != nullptr) && Hold::try_lock(*lock))) {
    return post_any_receive(handle, count, segments, cookie, flags, nullptr);
  }
  const auto bits = static_cast<unsigned>(flags);
  if (!cell.holds(Kind::Ep, lock) || !cell.object<Endpoint>().is_plain_receive(*segments, bits)) {
    return post_any_receive(handle, 1, segments, cookie, flags, lock);
  }
  const support::Adopted<Hold> held(*lock);
  return cell.object<Endpoint>().submit_receive(segments, 1, segments->segment_length, cookie,
                                                bits);
}

DAT_RETURN srq_post_recv(DAT_SRQ_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                         DAT_DTO_COOKIE cookie) {
  return quickly_with<Srq>("dat_srq_post_recv", handle,
                           [&](Srq& srq) { return srq.post_receive(count, segments, cookie); });
}

template <typename Hold>
void add_shortcuts(DAT_PROVIDER& table) {
  table.ep_post_send_func = ep_post_send<Hold>;
  table.ep_post_rdma_write_func = ep_post_rdma_write<Hold>;
  table.ep_post_rdma_read_func = ep_post_rdma_read<Hold>;
  table.ep_post_recv_func = ep_post_recv<Hold>;
}

}  // namespace

void add_post_calls(DAT_PROVIDER& table) {
  lends_lock() ? add_shortcuts<support::BriefHold>(table)
               : add_shortcuts<support::PlainHold>(table);
  table.ep_post_send_with_invalidate_func = ep_post_send_with_invalidate;
  table.ep_post_rdma_read_to_rmr_func = ep_post_rdma_read_to_rmr;
  table.srq_post_recv_func = srq_post_recv;
}

}  // namespace dapl
