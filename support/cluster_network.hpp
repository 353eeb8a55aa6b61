// Which of this host's addresses the other hosts of a job reach it at.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "support/interfaces.hpp"

namespace support {

// In place of an interface's name: the choice of private_address(), or DAPL_SOFT_NETWORK's.
inline constexpr std::string_view kClusterNetwork = "auto";

class Subnet {
 public:
  // ADDRESS/BITS, of either family.
  static std::optional<Subnet> parse(std::string_view text);
  bool contains(const SocketAddress& address) const;

 private:
  SocketAddress base_;
  unsigned bits_ = 0;
};

// The addresses that lead out of this host, the best first: none of loopback, of a container
// bridge or of an interface that is down, and no link-local one of IPv6.
std::vector<InterfaceAddress> outward_addresses();

// The best of those that is private.
std::optional<SocketAddress> private_address();

// An address of any interface that is up.
std::optional<SocketAddress> address_in(const Subnet& subnet);

}  // namespace support
