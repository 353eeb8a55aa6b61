#include "dapl/providers/soft/destination.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "dapl/providers/soft/iwarp/join_sign.hpp"
#include "dapl/providers/soft/link.hpp"
#include "support/interfaces.hpp"

namespace dapl::soft {
namespace {

using support::SocketAddress;

bool is_own_address(const SocketAddress& address) {
  if (is_loopback(address)) return true;
  // The quick answer for another host's. With ip_nonlocal_bind, a success proves nothing.
  const support::Descriptor probe(socket(address.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const SocketAddress portless = address.with_port(0);
  if (probe && bind(probe.get(), portless.get(), portless.size()) != 0 && errno == EADDRNOTAVAIL) {
    return false;
  }
  return std::ranges::any_of(support::find_addresses(), [&](const support::InterfaceAddress& own) {
    return own.address.same_host(address);
  });
}

// With SO_REUSEADDR only a listener is in the way of a bind, which in turn is in nobody's way.
bool nobody_listens_at(const SocketAddress& address) {
  const support::Descriptor probe(socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!probe && errno == EAFNOSUPPORT) return true;
  support::checked(probe.get(), "socket");
  const int on = 1;
  return setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
         bind(probe.get(), address.get(), address.size()) == 0;
}

// The kernel looks a socket up as it would for a packet from port 0, which finds the listener.
std::optional<uid_t> ask_for_owner(const SocketAddress& address) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } question{};
  question.header.nlmsg_len = sizeof question;
  question.header.nlmsg_type = SOCK_DIAG_BY_FAMILY;
  question.header.nlmsg_flags = NLM_F_REQUEST;
  question.body.sdiag_family = static_cast<std::uint8_t>(address.family());
  question.body.sdiag_protocol = IPPROTO_TCP;
  inet_diag_sockid& id = question.body.id;
  id.idiag_sport = htons(address.port());
  id.idiag_cookie[0] = id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;
  if (address.family() == AF_INET) {
    id.idiag_src[0] = address.v4().sin_addr.s_addr;
  } else {
    std::memcpy(id.idiag_src, &address.v6().sin6_addr, sizeof id.idiag_src);
    id.idiag_if = address.v6().sin6_scope_id;
  }

  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } answer{};
  const support::Descriptor kernel(
      socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (!kernel || send(kernel.get(), &question, sizeof question, 0) != sizeof question ||
      recv(kernel.get(), &answer, sizeof answer, 0) != sizeof answer ||
      answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
    return std::nullopt;
  }
  return answer.body.idiag_uid;
}

}  // namespace

ListenerOwner owner_of_listener(const SocketAddress& address) {
  if (nobody_listens_at(address)) return ListenerOwner::Nobody;
  const std::optional<uid_t> owner = ask_for_owner(address);
  // A listener that takes only joins would turn the call away.
  if (iwarp::owner_of_join_sign(address) == owner.value_or(geteuid())) return ListenerOwner::Nobody;
  if (!owner) return ListenerOwner::Unknown;
  if (*owner != geteuid()) return ListenerOwner::AnotherUser;
  return *owner == kOverflowUser ? ListenerOwner::Unknown : ListenerOwner::ThisUser;
}

Destination choose_destination(const AdapterAddress& adapter, const SocketAddress& remote) {
  using enum ListenerOwner;
  const SocketAddress local = adapter.address.with_port(remote.port());
  if (remote.is_wildcard()) return {local, false};
  if (!adapter.stands_for_host || remote.same_host(local) || !is_own_address(remote)) {
    return {remote, false};
  }
  const ListenerOwner named = owner_of_listener(remote);
  if (named == ThisUser) return {remote, false};
  const ListenerOwner on_adapter = owner_of_listener(local);
  if (named == Nobody || on_adapter == ThisUser) {
    // Between two real interfaces, the address may be that of an IA which has yet to listen.
    const bool may_be_another_ia = !is_loopback(local) && !is_loopback(remote);
    return {local, on_adapter == AnotherUser || may_be_another_ia};
  }
  if (on_adapter == Unknown) {
    if (named == AnotherUser) return {local, false};
    throw Error(failure(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE),
                "port {} has listeners on both {} and {}, and the kernel does not tell whose: call "
                "the server at its IA's address, or use another qualifier",
                remote.port(), remote.host(), local.host());
  }
  return {remote, true};
}

}  // namespace dapl::soft
