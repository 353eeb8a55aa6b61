#include "support/lock.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#include "support/thread.hpp"

namespace support {
namespace {

constexpr int kSpinsBeforeSleep = 200;
constexpr timespec kMissedWakeUpLimit{.tv_sec = 0, .tv_nsec = 500'000};

}  // namespace

bool Lock::acquire_contended() {
  if (front_.load(std::memory_order_relaxed) == Front::Abandoned) return false;
  const std::lock_guard at_front(queue_);
  front_.store(Front::Spinning, std::memory_order_relaxed);
  int spins = 0;
  while (held_.load(std::memory_order_relaxed) != 0 ||
         held_.exchange(1, std::memory_order_acquire) != 0) {
    if (spins < kSpinsBeforeSleep) {
      ++spins;
      cpu_relax();
    } else {
      front_.store(Front::Sleeping, std::memory_order_seq_cst);
      syscall(SYS_futex, &held_, FUTEX_WAIT_PRIVATE, 1, &kMissedWakeUpLimit);
    }
  }
  front_.store(Front::Nobody, std::memory_order_relaxed);
  return true;
}

void Lock::wake_front() { syscall(SYS_futex, &held_, FUTEX_WAKE_PRIVATE, 1); }

}  // namespace support
