#include "dapl/providers/soft/shm/local_socket.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>

#include "dapl/providers/soft/shm/layout.hpp"
#include "support/abstract_address.hpp"

namespace dapl::soft::shm {
namespace {

constexpr std::size_t kMostDescriptors = 3;
// What every user looks like who has no id in this user namespace.
constexpr uid_t kOverflowUser = 65534;

// Returns an empty descriptor if `call` fails.
template <typename Call>
support::Descriptor open_named(const std::string& name, Call call) {
  support::Descriptor made(
      support::checked(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "socket"));
  const support::AbstractAddress address(name);
  if (call(made.get(), address.get(), address.size()) != 0) made.reset();
  return made;
}

struct DescriptorMessage {
  DescriptorMessage() {
    header.msg_iov = &vector;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }
  DescriptorMessage(const DescriptorMessage&) = delete;
  DescriptorMessage& operator=(const DescriptorMessage&) = delete;

  char byte = 0;
  iovec vector{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostDescriptors * sizeof(int))> control{};
  msghdr header{};
};

}  // namespace

std::string socket_name(const support::SocketAddress& address) {
  return support::text("dapl-soft.{}/{}/{}/{}", kLayoutVersion, geteuid(), address.host(),
                       address.port());
}

support::Descriptor listen_locally(const std::string& name) {
  support::Descriptor socket = open_named(name, bind);
  if (socket) support::checked(listen(socket.get(), SOMAXCONN), "listen");
  return socket;
}

support::Descriptor connect_locally(const std::string& name) { return open_named(name, connect); }

std::optional<pid_t> peer_of_same_user(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != geteuid()) {
    return std::nullopt;
  }
  if (peer.uid == kOverflowUser && (peer.pid == 0 || kill(peer.pid, 0) != 0)) return std::nullopt;
  return peer.pid;
}

void send_descriptors(int socket, std::span<const int> descriptors) {
  DescriptorMessage message;
  message.header.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
  std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  support::checked(sendmsg(socket, &message.header, MSG_NOSIGNAL), "passing shared memory");
}

std::vector<support::Descriptor> receive_descriptors(int socket) {
  std::vector<support::Descriptor> received;
  received.reserve(kMostDescriptors + 1);  // the buffer's padding has room for one more
  DescriptorMessage message;
  const ssize_t size = recvmsg(socket, &message.header, MSG_CMSG_CLOEXEC);
  if (size < 0 && errno == EAGAIN) return received;
  const cmsghdr* rights = size > 0 ? CMSG_FIRSTHDR(&message.header) : nullptr;
  if (rights != nullptr && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
    for (std::size_t at = 0; at < rights->cmsg_len - CMSG_LEN(0); at += sizeof(int)) {
      int descriptor = -1;
      std::memcpy(&descriptor, CMSG_DATA(rights) + at, sizeof descriptor);
      received.emplace_back(descriptor);
    }
  }
  if ((message.header.msg_flags & MSG_CTRUNC) != 0) {
    throw std::system_error(EMFILE, std::generic_category(),
                            "taking shared memory (see ulimit -n)");
  }
  if (received.empty()) {
    throw std::system_error(ECONNRESET, std::generic_category(), "the peer ended the handshake");
  }
  return received;
}

}  // namespace dapl::soft::shm
