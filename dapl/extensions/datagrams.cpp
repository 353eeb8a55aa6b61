// Unreliable datagrams: sending, and freeing what their handshakes leave.
#include "dapl/core/calls/calls.hpp"
#include "dapl/core/endpoints/endpoint.hpp"
#include "dapl/core/endpoints/posting.hpp"
#include "dapl/extensions/operations.hpp"

namespace dapl::extensions {
namespace {

DAT_RETURN check_datagrams(const char* call, const Endpoint& ep) {
  if (ep.ia().info().max_datagram_length != 0) return DAT_SUCCESS;
  return refuse(failure(DAT_MODEL_NOT_SUPPORTED),
                "{}: this provider has no datagrams; scm, ucm and soft do", call);
}

// Null unless it is a live one.
const transport::AddressHandle* find(const DAT_IB_ADDR_HANDLE* address, Pz* pz) {
  if (address == nullptr || pz == nullptr) return nullptr;
  const auto found = pz->address_handles().find(address->ah);
  return found != pz->address_handles().end() ? found->second.get() : nullptr;
}

}  // namespace

DAT_RETURN send_datagram(DAT_EP_HANDLE handle, va_list arguments) {
  const char* const call = "dat_ib_post_send_ud";
  Post post{};
  post.count = va_arg(arguments, DAT_COUNT);
  post.segments = va_arg(arguments, const DAT_LMR_TRIPLET*);
  const auto* const address = va_arg(arguments, const DAT_IB_ADDR_HANDLE*);
  post.cookie = va_arg(arguments, DAT_DTO_COOKIE);
  post.flags = static_cast<DAT_COMPLETION_FLAGS>(va_arg(arguments, int));
  return quickly_with<Endpoint>(call, handle, [&](Endpoint& ep) {
    if (const DAT_RETURN refused = check_datagrams(call, ep)) return refused;
    Pz* const pz = ep.config().pz;
    std::shared_lock<support::ReadersLock> keeps_the_address;
    if (pz != nullptr) keeps_the_address = std::shared_lock(pz->address_mutex);
    const transport::AddressHandle* const target = find(address, pz);
    if (target == nullptr)
      return refuse(bad_argument(4), "{}: the address handle is no live one of the EP's PZ", call);
    transport::Request request;
    request.address_handle = &target->native;
    request.remote_queue_pair = address->qpn;
    return ep.queues().post_request<transport::Opcode::SendDatagram>(request, post, nullptr);
  });
}

DAT_RETURN free_handshake(DAT_EP_HANDLE handle, va_list arguments) {
  const char* const call = "dat_ib_ud_cm_free";
  const auto context = va_arg(arguments, DAT_CONTEXT);
  return with<Endpoint>(call, handle, [&](Endpoint& ep) -> DAT_RETURN {
    if (const DAT_RETURN refused = check_datagrams(call, ep)) return refused;
    require(ep.datagrams() != nullptr && ep.datagrams()->free_peer(context.as_64), bad_argument(2),
            "the context is not that of a live event of this EP");
    return DAT_SUCCESS;
  });
}

DAT_RETURN free_address_handle(DAT_EP_HANDLE handle, va_list arguments) {
  const char* const call = "dat_ib_ud_ah_free";
  const auto* const address = va_arg(arguments, const DAT_IB_ADDR_HANDLE*);
  return with<Endpoint>(call, handle, [&](Endpoint& ep) -> DAT_RETURN {
    if (const DAT_RETURN refused = check_datagrams(call, ep)) return refused;
    Pz* const pz = ep.config().pz;
    require(find(address, pz) != nullptr, bad_argument(2),
            "the address handle is no live one of the EP's PZ");
    const std::lock_guard guard(pz->address_mutex);
    pz->address_handles().erase(address->ah);
    return DAT_SUCCESS;
  });
}

}  // namespace dapl::extensions
