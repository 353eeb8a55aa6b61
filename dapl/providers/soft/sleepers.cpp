#include "dapl/providers/soft/sleepers.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <climits>
#include <cstdio>
#include <cstdlib>

namespace dapl::soft {
namespace {

// Or 0. The file reads "number argument...", or "running".
std::uint64_t futex_of(int threads, const char* thread) {
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), "%.16s/syscall", thread);
  const support::Descriptor file(openat(threads, text.data(), O_RDONLY | O_CLOEXEC));
  text = {};
  if (!file || read(file.get(), text.data(), text.size() - 1) <= 0) return 0;
  char* rest = nullptr;
  const long call = std::strtol(text.data(), &rest, 10);
  // A timed wait goes on as the second after a stop, and keeps its arguments.
  return call == SYS_futex || call == SYS_restart_syscall ? std::strtoull(rest, nullptr, 16) : 0;
}

void wake_at(int file, std::uint64_t offset) {
  void* const page = mmap(nullptr, kPageSize, PROT_READ | PROT_WRITE, MAP_SHARED, file,
                          static_cast<off_t>(offset & -kPageSize));
  if (page == MAP_FAILED) return;
  syscall(SYS_futex, static_cast<char*>(page) + offset % kPageSize, FUTEX_WAKE, INT_MAX);
  syscall(SYS_munmap, page, kPageSize);  // past the hooks of MPI libraries
}

}  // namespace

void wake_sleepers(const Area& area, int file) {
  const support::Descriptor threads(open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  alignas(dirent64) std::array<char, 1024> entries;  // opendir would allocate
  for (long size = 0;
       (size = syscall(SYS_getdents64, threads.get(), entries.data(), entries.size())) > 0;) {
    for (long at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + at);
      at += entry->d_reclen;
      if (entry->d_name[0] == '.') continue;
      const std::uint64_t inside = futex_of(threads.get(), entry->d_name) - area.range.begin;
      if (inside < area.range.size()) wake_at(file, area.offset + inside);
    }
  }
}

}  // namespace dapl::soft
