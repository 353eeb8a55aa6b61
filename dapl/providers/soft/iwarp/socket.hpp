// Sockets that never block, raise no signal and are no cancellation points.
#pragma once

#include <sys/uio.h>

#include <chrono>

#include "dapl/providers/soft/iwarp/bytes.hpp"
#include "support/descriptor.hpp"
#include "support/socket_address.hpp"

namespace dapl::soft::iwarp {

// What a link reads, or writes, in one burst: about a quarter of a millisecond. Half as much slows
// long RDMA reads by up to a fifth.
inline constexpr std::size_t kSocketBurst = std::size_t{1} << 20;

struct SocketOptions {
  std::chrono::milliseconds timeout;
  bool multipath;
};

// It fails once its peer has taken nothing for the timeout, as do those accepted from it. With
// multipath it does not, and a Watchdog must guard it throughout. Throws std::system_error.
support::Descriptor open_socket(sa_family_t family, const SocketOptions& options);
// The same, for connections of that family alone. It has yet to be bound.
support::Descriptor open_listening_socket(sa_family_t family, const SocketOptions& options);
// For UDP. Other processes may share a port that `address` names. Throws std::system_error.
support::Descriptor open_datagram_socket(const support::SocketAddress& address);
// From now on, it fails by itself only while it is idle. A Watchdog must guard what it transmits.
void allow_closed_window(int socket, const SocketOptions& options);
// Whether it has Multipath TCP, and has not fallen back to plain TCP.
bool may_have_subflows(int socket, const SocketOptions& options);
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

// The most data in one of its segments now, or 0 if the kernel does not say.
std::size_t segment_size(int socket);
// Those that the socket took and the peer's host does not have yet.
std::size_t unacknowledged_bytes(int socket);
std::size_t unread_bytes(int socket);
// Reads one byte, and leaves it there. An error that it reports is gone from the socket.
Transfer peek(int socket);
// Whether the peer has closed, and left nothing to read.
inline bool is_at_end(int socket) { return peek(socket).ended; }
// Whether the peer has closed or the connection has failed, whatever is left to read.
bool has_hung_up(int socket);

}  // namespace dapl::soft::iwarp
