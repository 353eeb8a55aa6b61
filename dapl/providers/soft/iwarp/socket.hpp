// TCP sockets that never block, raise no signal and are no cancellation points.
#pragma once

#include <sys/uio.h>

#include <chrono>

#include "dapl/providers/soft/iwarp/bytes.hpp"
#include "support/descriptor.hpp"
#include "support/socket_address.hpp"

namespace dapl::soft::iwarp {

// It fails once its peer has been out of reach for `timeout`, as do those accepted from it.
// Throws std::system_error.
support::Descriptor open_socket(sa_family_t family, std::chrono::milliseconds timeout);
void set_socket_option(int socket, int level, int name, int value);
support::SocketAddress local_address(int socket);

struct Transfer {
  std::size_t bytes;
  bool whole;  // all that was asked for
  bool ended;  // by the end of the stream, or by `error`
  int error;
};

inline iovec vector_of(Bytes bytes) { return {const_cast<std::byte*>(bytes.data()), bytes.size()}; }

Transfer send_vectors(int socket, std::span<iovec> vectors, int flags);
Transfer receive_vectors(int socket, std::span<iovec> vectors);
// Drops a burst of what has arrived.
Transfer discard_input(int socket);

// Whether every byte that the socket took has left this host.
bool all_transmitted(int socket);
// Whether the peer's host has every byte.
bool all_acknowledged(int socket);

}  // namespace dapl::soft::iwarp
