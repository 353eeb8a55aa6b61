// Runs a command as a strict container would: with no capabilities, and under a seccomp filter
// that forbids cross-memory copies, membarrier and the creation of files.
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "tests/seccomp.hpp"

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fputs("usage: confined PROGRAM [ARGUMENT...]\n", stderr);
    return 2;
  }
  sock_filter no_new_files[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 2),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_CREAT, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
  };
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const __user_cap_data_struct none[2] = {};
  if (syscall(SYS_capset, &header, none) == 0 && filter_system_calls(Threads::This, no_new_files) &&
      forbid_system_calls(Threads::This,
                          {SYS_process_vm_readv, SYS_process_vm_writev, SYS_membarrier}, EPERM)) {
    execv(argv[1], argv + 1);
  }
  std::perror("confined");
  return 1;
}
