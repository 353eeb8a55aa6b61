// Which of this host's addresses the other hosts of a job reach it at.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "support/interfaces.hpp"

namespace support {

// In place of an interface's name: the choice of HostAddresses::private_address(), or
// DAPL_SOFT_NETWORK's.
inline constexpr std::string_view kClusterNetwork = "auto";

class Subnet {
 public:
  Subnet(const SocketAddress& base, unsigned bits) : base_(base), bits_(bits) {}
  // ADDRESS/BITS, of either family.
  static std::optional<Subnet> parse(std::string_view text);
  bool contains(const SocketAddress& address) const;
  unsigned bits() const { return bits_; }

 private:
  SocketAddress base_;
  unsigned bits_;
};

// This host's addresses at one moment.
class HostAddresses {
 public:
  HostAddresses();

  const std::vector<InterfaceAddress>& all() const { return all_; }
  // Whether any leads out of the host: one that is not link-local, on an interface that is up and
  // is neither loopback nor a gateway for containers or virtual machines.
  bool reach_other_hosts() const { return !outward_.empty(); }
  // The best of those that is private.
  std::optional<SocketAddress> private_address() const;
  std::optional<SocketAddress> address_in(const Subnet& subnet) const;
  // The best of each link, in the family that has the best: the private ones, if there are any.
  std::vector<InterfaceAddress> one_for_each_link() const;

 private:
  bool has_ipv4() const;

  std::vector<InterfaceAddress> all_;
  std::vector<InterfaceAddress> outward_;  // the best first
};

}  // namespace support
