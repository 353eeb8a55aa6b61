#include "dapl/providers/soft/iwarp/join_sign.hpp"

#include <poll.h>

#include <cerrno>

#include "support/abstract_address.hpp"
#include "support/kernel.hpp"
#include "support/log.hpp"

namespace dapl::soft::iwarp {
namespace {

// The owner's service thread answers at once, unless its process is stopped.
constexpr timespec kPatienceForOwner{1, 0};

support::AbstractAddress name_of_sign(const support::SocketAddress& address) {
  return support::AbstractAddress(
      support::text("dapl-soft.joins/{}/{}", address.digits().data(), address.port()));
}

// It is empty where a sandbox has no Unix sockets.
support::Descriptor open_local_socket() {
  support::Descriptor made(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!made) support::throw_if_shortage("socket");
  return made;
}

bool call_sign(int caller, const support::SocketAddress& address) {
  const support::AbstractAddress name = name_of_sign(address);
  return syscall(SYS_connect, caller, name.get(), name.size()) == 0;
}

}  // namespace

support::Descriptor put_up_join_sign(const support::SocketAddress& address) {
  support::Descriptor sign = open_local_socket();
  support::checked(sign.get(), "making a Unix socket");
  const support::AbstractAddress name = name_of_sign(address);
  support::checked(bind(sign.get(), name.get(), name.size()), "naming a Unix socket");
  support::checked(listen(sign.get(), support::kernel::kLongestBacklog), "listen");
  return sign;
}

support::Descriptor next_claim(int sign) {
  sockaddr_un name{};
  socklen_t size = sizeof name;
  support::Descriptor caller(
      accept4(sign, reinterpret_cast<sockaddr*>(&name), &size, SOCK_CLOEXEC));
  if (!caller) support::throw_if_shortage("accept");
  if (size == sizeof name.sun_family) caller.reset();
  return caller;
}

std::optional<uid_t> owner_of_join_sign(const support::SocketAddress& address) {
  const support::Descriptor caller = open_local_socket();
  ucred owner{};
  socklen_t size = sizeof owner;
  if (!call_sign(caller.get(), address) ||
      getsockopt(caller.get(), SOL_SOCKET, SO_PEERCRED, &owner, &size) != 0) {
    return std::nullopt;
  }
  return owner.uid;
}

bool claim_from_joins(const support::SocketAddress& address) {
  const support::Descriptor caller = open_local_socket();
  const sockaddr any_name{.sa_family = AF_UNIX, .sa_data = {}};
  if (bind(caller.get(), &any_name, sizeof any_name.sa_family) != 0 ||
      !call_sign(caller.get(), address)) {
    return false;
  }
  pollfd closed{caller.get(), POLLIN, 0};
  timespec left = kPatienceForOwner;  // the system call counts it down
  return TEMP_FAILURE_RETRY(syscall(SYS_ppoll, &closed, 1, &left, nullptr, 0)) == 1;
}

}  // namespace dapl::soft::iwarp
