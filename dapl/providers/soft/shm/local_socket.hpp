// Unix sockets in the abstract namespace: private to a network namespace, and open to all its
// users.
#pragma once

#include <sys/types.h>

#include <array>
#include <optional>
#include <span>
#include <string>

#include "support/descriptor.hpp"
#include "support/socket_address.hpp"

namespace dapl::soft::shm {

inline constexpr std::size_t kMostDescriptors = 3;

// The name under which this user's service point at `address` takes requests.
std::string socket_name(const support::SocketAddress& address);

// Empty if the name is taken.
support::Descriptor listen_locally(const std::string& name);
// Empty if nobody answers. Throws EAGAIN if the backlog is full.
support::Descriptor connect_locally(const std::string& name);

// The process at the other end, if it is this user's: 0 if it is in a hidden PID namespace.
std::optional<pid_t> peer_of_same_user(int socket);

// Sends one byte, with at most three descriptors. Throws ETOOMANYREFS while more of this user's are
// on their way than `ulimit -n`.
void send_descriptors(int socket, std::span<const int> descriptors);

struct Received {
  bool ended = false;
  bool had_descriptors = false;
  std::array<support::Descriptor, kMostDescriptors> descriptors;  // empty where there was no room
};
// Takes what has come, up to the first byte that has descriptors.
Received receive(int socket);

}  // namespace dapl::soft::shm
