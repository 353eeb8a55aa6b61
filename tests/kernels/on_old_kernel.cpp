// Runs a command under a seccomp filter that stands in for an old kernel.
#include <algorithm>
#include <cstdio>

#include "tests/old_kernel.hpp"

int main(int argc, char** argv) {
  const OldKernel* const kernel =
      std::ranges::find(kOldKernels, argc < 3 ? "" : argv[1], &OldKernel::name);
  if (kernel == std::end(kOldKernels)) {
    std::fputs("usage: on_old_kernel linux-3.10|rhel7|rhel8 PROGRAM [ARGUMENT...]\n", stderr);
    return 2;
  }
  if (!pose_as(*kernel)) {
    std::perror("on_old_kernel: the filter is not in force");
    return 1;
  }
  execvp(argv[2], argv + 2);
  std::perror(argv[2]);
  return 1;
}
