// The kernel's Multipath TCP in this thread's network namespace: whether it serves, and how an
// administrator has set it up. None of this needs a privilege.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/socket_address.hpp"

namespace support::mptcp {

// All of these throw when memory or descriptors are short.

struct Obstacle {
  std::string problem;
  std::string remedy;
};
// Why sockets cannot have it, or not with all that a connection's timeout needs.
std::optional<Obstacle> find_obstacle();

// A row of `ip mptcp endpoint`. It has nothing to do with DAT's endpoints.
struct PathEndpoint {
  enum Flag : std::uint8_t {
    kSignal = 1,
    kSubflow = 2,
    kBackup = 4,
    kFullMesh = 8,
    kImplicit = 16
  };

  SocketAddress address;  // The kernel itself listens on one that has a port.
  unsigned id;
  std::uint32_t flags;
  std::uint32_t link;  // An index, or 0.

  bool is_announced() const { return (flags & kSignal) != 0; }
};
std::vector<PathEndpoint> find_path_endpoints();

// For each connection, as in `ip mptcp limits`.
struct Limits {
  std::uint32_t subflows = 0;
  std::uint32_t accepted_addresses = 0;
};
Limits find_limits();

}  // namespace support::mptcp
