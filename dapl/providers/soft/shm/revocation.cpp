#include "dapl/providers/soft/shm/revocation.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>

#include "support/thread.hpp"

namespace dapl::soft::shm {
namespace {

constexpr int kSpinsForCopier = 2000;
constexpr timespec kPauseForCopier{.tv_sec = 0, .tv_nsec = 50'000};
// A cancelled copy moves one burst at most. Past this, the record is garbage or the peer is frozen.
constexpr std::chrono::seconds kLongestCopy{10};

// A thread inside the kernel's copy is running or in disk sleep: a stop takes hold only outside it.
bool may_be_copying(pid_t process, pid_t thread) {
  std::array<char, 128> text{};
  std::snprintf(text.data(), text.size(), "/proc/%d/task/%d/stat", process, thread);
  const support::Descriptor file(
      static_cast<int>(syscall(SYS_openat, AT_FDCWD, text.data(), O_RDONLY | O_CLOEXEC)));
  if (!file) return errno != ENOENT && errno != ESRCH;
  text = {};
  if (syscall(SYS_read, file.get(), text.data(), text.size() - 3) < 0) return errno != ESRCH;
  const char* name_end = std::strrchr(text.data(), ')');
  return name_end == nullptr || name_end[2] == 'R' || name_end[2] == 'D';
}

bool pause_unless_exited(const PeerProcess& process) {
  pollfd exit{.fd = process.exit_descriptor, .events = POLLIN, .revents = 0};
  timespec pause = kPauseForCopier;
  return syscall(SYS_ppoll, &exit, 1, &pause, nullptr, 0) <= 0;
}

}  // namespace

bool can_observe(pid_t process) {
  std::array<char, 16> own_name{};
  return process > 0 && readlink("/proc/self", own_name.data(), own_name.size() - 1) > 0 &&
         own_name.data() == std::to_string(getpid()) &&
         access(support::text("/proc/{}/task", process).c_str(), R_OK) == 0;
}

bool cancel_copy(Copier& copier, const PeerProcess& process, std::uint64_t bits,
                 std::uint64_t value) {
  const auto busy = [&] {
    const std::uint64_t target = copier.target.load(std::memory_order_acquire);
    return target != 0 && (target & bits) == value;
  };
  if (!busy()) return true;
  // If the peer has moved on to another copy, it sees that one fall short and uses the rings.
  std::atomic_ref(copier.remote.iov_len).store(0);
  for (int spin = 0; spin < kSpinsForCopier && busy(); ++spin) support::cpu_relax();

  const auto deadline = support::Clock::now() + kLongestCopy;
  while (busy() && pause_unless_exited(process)) {
    if (!may_be_copying(process.id, copier.thread.load())) return !busy();
    if (support::Clock::now() > deadline) {
      support::log_warning("process {} did not end a cancelled copy in {} s", process.id,
                           kLongestCopy.count());
      return false;
    }
  }
  return true;
}

}  // namespace dapl::soft::shm
