/* A preload that stands in for a host that cannot give Multipath TCP. WITHOUT_MPTCP says why: it is
 * absent, forbidden, or old, which is to say that it has no keepalive times. */
#define _GNU_SOURCE
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is(const char* cause) {
  const char* given = getenv("WITHOUT_MPTCP");
  return given && strcmp(given, cause) == 0;
}

static int fail_with(int error) {
  errno = error;
  return -1;
}

static bool is_multipath(int fd) {
  int protocol = 0;
  socklen_t size = sizeof protocol;
  return getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) == 0 &&
         protocol == IPPROTO_MPTCP;
}

int socket(int domain, int type, int protocol) {
  if (protocol == IPPROTO_MPTCP && is("absent")) return fail_with(EPROTONOSUPPORT);
  if (protocol == IPPROTO_MPTCP && is("forbidden")) return fail_with(EPERM);
  return (int)syscall(SYS_socket, domain, type, protocol);
}

int setsockopt(int fd, int level, int optname, const void* optval, socklen_t optlen) {
  if (is("old") && level == IPPROTO_TCP && optname == TCP_KEEPIDLE && is_multipath(fd)) {
    return fail_with(EOPNOTSUPP);
  }
  return (int)syscall(SYS_setsockopt, fd, level, optname, optval, optlen);
}
