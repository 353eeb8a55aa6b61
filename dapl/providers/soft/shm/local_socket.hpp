// Unix sockets in the abstract namespace: private to a network namespace, and open to all its
// users.
#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/descriptor.hpp"
#include "support/socket_address.hpp"

namespace dapl::soft::shm {

// The name under which this user's service point at `address` takes requests.
std::string socket_name(const support::SocketAddress& address);

// Empty if the name is taken.
support::Descriptor listen_locally(const std::string& name);
// Empty if nobody answers.
support::Descriptor connect_locally(const std::string& name);

// The process at the other end, if it is this user's: 0 if it is in a hidden PID namespace.
std::optional<pid_t> peer_of_same_user(int socket);

// Sends one byte, with at most three descriptors.
void send_descriptors(int socket, std::span<const int> descriptors);
// Empty if nothing has come. Throws if the peer has gone, or a descriptor was lost.
std::vector<support::Descriptor> receive_descriptors(int socket);

}  // namespace dapl::soft::shm
