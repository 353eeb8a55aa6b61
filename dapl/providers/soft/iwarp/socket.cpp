#include "dapl/providers/soft/iwarp/socket.hpp"

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "support/edge.hpp"
#include "support/kernel.hpp"

namespace dapl::soft::iwarp {
namespace {

// More than this, waiting behind what is in flight, falls out of the caches and delays responses.
constexpr int kUnsentLimit = 256 * 1024;

// The kernel does not replace a subflow that has failed, so one whose link is out lasts as long as
// Linux lets it.
constexpr int kMostProbes = 127;

Transfer transfer_of(long result, std::span<const iovec> vectors) {
  if (result < 0) return errno == EAGAIN ? Transfer{} : Transfer{0, false, true, errno};
  std::size_t asked = 0;
  for (const iovec& vector : vectors) asked += vector.iov_len;
  const auto bytes = static_cast<std::size_t>(result);
  return {bytes, bytes == asked, bytes == 0, 0};
}

// The calls for one vector are the cheaper ones.
Transfer move_bytes(long one, long many, int socket, std::span<iovec> vectors, long flags) {
  if (vectors.size() == 1) {
    const iovec& only = vectors[0];
    return transfer_of(syscall(one, socket, only.iov_base, only.iov_len, flags, nullptr, nullptr),
                       vectors);
  }
  msghdr message{};
  message.msg_iov = vectors.data();
  message.msg_iovlen = vectors.size();
  return transfer_of(syscall(many, socket, &message, flags), vectors);
}

// What is sent to one port: the peer's with getpeername, and the socket's own with getsockname.
[[maybe_unused]] support::Edge edge_to(decltype(getsockname)* get_name, int socket) {
  support::SocketAddress address;
  socklen_t size = sizeof address;
  return support::Edge(get_name(socket, address.get(), &size) == 0 ? address.port() : 0);
}

std::size_t queue_size(int socket, unsigned long queue) {
  int bytes = 0;
  ioctl(socket, queue, &bytes);
  return static_cast<std::size_t>(bytes);
}

}  // namespace

void set_socket_option(int socket, int level, int name, int value) {
  support::checked(setsockopt(socket, level, name, &value, sizeof value), "setsockopt");
}

support::Descriptor open_socket(sa_family_t family, const SocketOptions& options) {
  const int protocol = options.multipath ? support::kernel::kIpProtoMptcp : 0;
  support::Descriptor owned(support::checked(
      socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol), "socket"));
  const int fd = owned.get();
  const auto milliseconds = static_cast<int>(options.timeout.count());
  // Connections, in either direction, must not keep a later listener off their port. The
  // further subflows that the kernel makes for a client do not inherit this.
  set_socket_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
  set_socket_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  // It only saves time, and old kernels lack it.
  setsockopt(fd, IPPROTO_TCP, support::kernel::kTcpNotSentLowWater, &kUnsentLimit,
             sizeof kUnsentLimit);
  if (!options.multipath) set_socket_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, milliseconds);
  // The probes of an idle connection fill the second half of the timeout.
  const int seconds = (milliseconds + 999) / 1000;
  const int interval = std::max(1, seconds / 10);
  const int probes = std::max(2, seconds / 2 / interval);
  set_socket_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, std::max(1, seconds - probes * interval));
  set_socket_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, interval);
  set_socket_option(fd, IPPROTO_TCP, TCP_KEEPCNT, options.multipath ? kMostProbes : probes);
  set_socket_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
  return owned;
}

support::Descriptor open_listening_socket(sa_family_t family, const SocketOptions& options) {
  support::Descriptor owned = open_socket(family, options);
  if (family == AF_INET6) set_socket_option(owned.get(), IPPROTO_IPV6, IPV6_V6ONLY, 1);
  return owned;
}

support::Descriptor open_datagram_socket(const support::SocketAddress& address) {
  support::Descriptor owned(support::checked(
      socket(address.family(), SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "socket"));
  if (address.port() != 0) set_socket_option(owned.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  support::checked(bind(owned.get(), address.get(), address.size()), "bind");
  return owned;
}

void allow_closed_window(int socket, const SocketOptions& options) {
  if (!options.multipath) set_socket_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, 0);
}

bool may_have_subflows(int socket, const SocketOptions& options) {
  support::kernel::SubflowTable table;
  socklen_t size = sizeof table;
  return options.multipath && getsockopt(socket, support::kernel::kSolMptcp,
                                         support::kernel::kMptcpTcpInfo, &table, &size) == 0;
}

support::SocketAddress local_address(int socket) {
  support::SocketAddress address;
  socklen_t size = sizeof address;
  getsockname(socket, address.get(), &size);
  return address;
}

Transfer send_vectors(int socket, std::span<iovec> vectors, int flags) {
  if constexpr (support::kThreadSanitizer) edge_to(getpeername, socket).release();
  return move_bytes(SYS_sendto, SYS_sendmsg, socket, vectors, flags | MSG_NOSIGNAL);
}

Transfer receive_vectors(int socket, std::span<iovec> vectors) {
  if constexpr (support::kThreadSanitizer) {
    const Transfer transfer = move_bytes(SYS_recvfrom, SYS_recvmsg, socket, vectors, 0);
    if (transfer.bytes != 0) edge_to(getsockname, socket).acquire();
    return transfer;
  }
  return move_bytes(SYS_recvfrom, SYS_recvmsg, socket, vectors, 0);
}

Transfer discard_input(int socket) {
  iovec nowhere{nullptr, std::size_t{16} << 20};
  return move_bytes(SYS_recvfrom, SYS_recvmsg, socket, {&nowhere, 1}, MSG_TRUNC);
}

std::size_t segment_size(int socket) {
  int bytes = 0;
  socklen_t size = sizeof bytes;
  getsockopt(socket, IPPROTO_TCP, TCP_MAXSEG, &bytes, &size);
  return static_cast<std::size_t>(bytes);
}

std::size_t unacknowledged_bytes(int socket) { return queue_size(socket, SIOCOUTQ); }
std::size_t unread_bytes(int socket) { return queue_size(socket, SIOCINQ); }

Transfer peek(int socket) {
  std::byte next{};
  iovec room{&next, 1};
  return move_bytes(SYS_recvfrom, SYS_recvmsg, socket, {&room, 1}, MSG_PEEK);
}

bool has_hung_up(int socket) {
  pollfd state{socket, POLLRDHUP, 0};
  timespec no_wait{};
  return syscall(SYS_ppoll, &state, 1, &no_wait, nullptr, 0) == 1;
}

}  // namespace dapl::soft::iwarp
