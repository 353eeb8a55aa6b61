// Which listener a request is meant for, where one host has several on a port.
#pragma once

#include <cstdint>

#include "dapl/providers/soft/address.hpp"
#include "support/socket_address.hpp"

namespace dapl::soft {

enum class ListenerOwner : std::uint8_t { Nobody, ThisUser, AnotherUser, Unknown };

// Of the TCP listener that a connection to `address`, which is this host's, would reach.
ListenerOwner owner_of_listener(const support::SocketAddress& address);

struct Destination {
  support::SocketAddress address;
  // The listener may be standing in for the one meant, which has yet to start.
  bool doubtful;
};

// Programs name this host by its host name or as localhost, while a server listens only on its IA's
// address. So for an `adapter` that stands for the host, another address of this host means either,
// and this user's comes first.
// Throws if both have a listener, and the kernel does not tell whose.
Destination choose_destination(const AdapterAddress& adapter, const support::SocketAddress& remote);

}  // namespace dapl::soft
