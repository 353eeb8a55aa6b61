// The address that an entry of dat.conf gives a software IA.
#pragma once

#include <string_view>

#include "support/settings.hpp"
#include "support/socket_address.hpp"

namespace dapl::soft {

struct AdapterAddress {
  support::SocketAddress address;  // with port 0
  // The user named no interface, so a program may call it by any address of the host.
  bool stands_for_host;
};

// `parameters` is field 7. Throws Error if it names no address of this host.
AdapterAddress find_address(std::string_view parameters, const support::Settings& settings);

}  // namespace dapl::soft
