// From ia_params to the RDMA port that has that address.
#pragma once

#include <string_view>

#include "dapl/providers/rdmacm/event_channel.hpp"
#include "support/socket_address.hpp"

namespace dapl::rdmacm {

struct Interface {
  support::SocketAddress address;
  // Bound to the address, so it names the device and hears of its removal. It takes a datagram
  // port, which no qualifier can collide with.
  Id anchor;
};

// The first word of `parameters` is an interface, an address, a host name or rdma_devN. Throws
// DAT_INVALID_ADDRESS, saying why, unless an RDMA device has that address.
Interface find_interface(EventChannel& channel, std::string_view parameters);

}  // namespace dapl::rdmacm
