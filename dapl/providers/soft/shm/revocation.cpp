#include "dapl/providers/soft/shm/revocation.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "support/thread.hpp"

namespace dapl::soft::shm {
namespace {

constexpr int kSpinsForCopier = 2000;
constexpr std::chrono::microseconds kFirstPause{50};
constexpr std::chrono::milliseconds kLongestPause{10};
// A running copier stores one burst in far less.
constexpr std::chrono::seconds kLongestStores{1};
constexpr std::chrono::seconds kWarnAfter{10};

using ProcText = std::array<char, 128>;

// After a chroot or a mount, it may be missing or belong to another PID namespace.
bool proc_is_ours() {
  std::array<char, 16> own_name{};
  return readlink("/proc/self", own_name.data(), own_name.size() - 1) > 0 &&
         std::strtol(own_name.data(), nullptr, 10) == getpid();
}

// The start of the file. Empty if it cannot be read.
std::string_view read_of_thread(pid_t process, pid_t thread, const char* name, ProcText& room) {
  std::snprintf(room.data(), room.size(), "/proc/%d/task/%d/%s", process, thread, name);
  const support::Descriptor file(
      static_cast<int>(syscall(SYS_openat, AT_FDCWD, room.data(), O_RDONLY | O_CLOEXEC)));
  const long size = file ? syscall(SYS_read, file.get(), room.data(), room.size()) : 0;
  return {room.data(), static_cast<std::size_t>(std::max(size, 0L))};
}

// A stop, and the freezer of cgroup v2, take hold only outside the kernel's copy. A thread that
// sleeps in any other way may be waiting for a page in the middle of it.
bool is_seen_stopped(pid_t process, pid_t thread) {
  if (!proc_is_ours()) return false;
  ProcText room;
  const std::string_view status = read_of_thread(process, thread, "stat", room);
  const std::size_t name_end = status.rfind(')');
  if (name_end == std::string_view::npos || name_end + 2 >= status.size()) return false;
  const char state = status[name_end + 2];
  if (state != 'S') return state == 'T' || state == 't';
  const std::string_view place = read_of_thread(process, thread, "wchan", room);
  return place.starts_with("do_freezer_trap") || place.starts_with("get_signal");
}

flock lock_of(Role role) {
  flock lock{};
  lock.l_type = F_WRLCK;
  lock.l_whence = SEEK_SET;
  lock.l_start = role;
  lock.l_len = 1;
  return lock;
}

void pause_for(support::Clock::duration time) {
  timespec left = support::to_timespec(time);
  syscall(SYS_ppoll, nullptr, 0, &left, nullptr, 0);
}

}  // namespace

bool can_observe(pid_t process) {
  return process > 0 && proc_is_ours() &&
         access(support::text("/proc/{}/task", process).c_str(), R_OK) == 0;
}

bool lock_for_life(int session_file, Role role) {
  const flock lock = lock_of(role);
  return fcntl(session_file, F_SETLK, &lock) == 0;
}

// A process does not see its own locks.
bool is_seen_gone(const PeerProcess& process) {
  flock lock = lock_of(process.role);
  return process.id != getpid() && fcntl(process.session_file, F_GETLK, &lock) == 0 &&
         lock.l_type == F_UNLCK;
}

bool cancel_copy(Copier& copier, const PeerProcess& process, std::uint64_t bits,
                 std::uint64_t value) {
  const auto busy = [&] { return is_copying(copier, bits, value); };
  // If the peer has moved on to another copy, it sees that one fall short and uses the rings.
  std::atomic_ref(copier.remote.iov_len).store(0);
  std::uint64_t target = copier.target.load();
  if (bits != kAnyCopy && (target & bits) == value && target != 0) {
    copier.target.compare_exchange_strong(target, target | kCutOff);
  }
  for (int spin = 0; spin < kSpinsForCopier && busy(); ++spin) support::cpu_relax();

  const auto start = support::Clock::now();
  bool warned = false;
  for (support::Clock::duration waited{}; busy(); waited = support::Clock::now() - start) {
    if (is_seen_gone(process)) return true;
    if (is_seen_stopped(process.id, copier.thread.load())) return !busy();
    if (!process.copies_by_kernel && waited > kLongestStores) return false;
    if (waited > kWarnAfter && !std::exchange(warned, true)) {
      support::log_warning("waiting for process {} to end a copy: continue it, or end it",
                           process.id);
    }
    pause_for(std::clamp<support::Clock::duration>(waited / 8, kFirstPause, kLongestPause));
  }
  return true;
}

}  // namespace dapl::soft::shm
