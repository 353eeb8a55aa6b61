// System calls. Left out are those that cannot fail on valid arguments, such as close, futex,
// timerfd_settime, and the reads and writes of an eventfd.
#include <sys/syscall.h>

#include "tests/faults/hook.hpp"

namespace faults {
namespace {

constexpr char kLibc[] = "libc.so.6";
constexpr int kEpollAdd = 1;
constexpr int kResolverOutOfMemory = -10;  // EAI_MEMORY

struct SystemCall {
  long number;
  const char* name;
  int error = ENOMEM;
};

constexpr SystemCall kSystemCalls[] = {
    {SYS_epoll_pwait, "SYS_epoll_pwait", EINTR},
    {SYS_getrandom, "SYS_getrandom", EINTR},
    {SYS_memfd_create, "SYS_memfd_create"},
    {SYS_mmap, "SYS_mmap"},
    {SYS_openat, "SYS_openat", EMFILE},
    {SYS_pidfd_open, "SYS_pidfd_open", EMFILE},
    {SYS_ppoll, "SYS_ppoll", EINTR},
    {SYS_pread64, "SYS_pread64"},
    {SYS_process_vm_readv, "SYS_process_vm_readv"},
    {SYS_process_vm_writev, "SYS_process_vm_writev"},
    {SYS_recvfrom, "SYS_recvfrom"},
    {SYS_recvmsg, "SYS_recvmsg"},
    {SYS_sendmsg, "SYS_sendmsg", ENOBUFS},
    {SYS_sendto, "SYS_sendto", ENOBUFS},
};

}  // namespace

[[gnu::visibility("default")]] long hook_syscall(long, long, long, long, long, long,
                                                 long) asm("syscall");
long hook_syscall(long number, long a, long b, long c, long d, long e, long f) {
  for (const SystemCall& call : kSystemCalls) {
    if (call.number == number && must_fail(call.name, __builtin_return_address(0), call.error)) {
      return -1;
    }
  }
  static const Function function = original(kLibc, "syscall");
  return function(number, a, b, c, d, e, f);
}

HOOK(kLibc, mmap, -1)
HOOK(kLibc, mremap, -1)
HOOK(kLibc, mprotect, -1)
HOOK_IF(true, kLibc, madvise, -1, EAGAIN)
HOOK(kLibc, ftruncate, -1)
HOOK(kLibc, fallocate, -1)

HOOK(kLibc, open, -1)
HOOK(kLibc, fopen, 0)
HOOK(kLibc, opendir, 0)
HOOK(kLibc, access, -1)
HOOK(kLibc, readlink, -1)
HOOK(kLibc, fstat, -1)
HOOK(kLibc, fcntl, -1)
HOOK(kLibc, ioctl, -1)
HOOK(kLibc, dup3, -1)
HOOK(kLibc, read, -1)
HOOK(kLibc, pread, -1)
HOOK(kLibc, pwrite, -1)

HOOK(kLibc, eventfd, -1)
HOOK(kLibc, timerfd_create, -1)
HOOK(kLibc, epoll_create1, -1)
HOOK_IF(static_cast<int>(b) == kEpollAdd, kLibc, epoll_ctl, -1, ENOSPC)
HOOK_IF(true, kLibc, epoll_wait, -1, EINTR)
HOOK_IF(true, kLibc, poll, -1, EINTR)
HOOK_IF(true, kLibc, ppoll, -1, EINTR)
HOOK(kLibc, pthread_create, EAGAIN)

HOOK(kLibc, socket, -1)
HOOK(kLibc, bind, -1)
HOOK(kLibc, listen, -1)
HOOK(kLibc, connect, -1)
HOOK(kLibc, accept4, -1)
HOOK(kLibc, getsockname, -1)
HOOK(kLibc, getsockopt, -1)
HOOK(kLibc, setsockopt, -1)
HOOK(kLibc, send, -1)
HOOK(kLibc, sendmsg, -1)
HOOK(kLibc, recv, -1)
HOOK(kLibc, recvmsg, -1)
HOOK(kLibc, getifaddrs, -1)
HOOK(kLibc, getaddrinfo, kResolverOutOfMemory)
HOOK(kLibc, if_nameindex, 0)
HOOK(kLibc, if_nametoindex, 0)

}  // namespace faults
