#include "support/lock.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#include "support/thread.hpp"

namespace support {
namespace {

constexpr int kSpinsBeforeSleep = 200;
// A holder that is preempted just after it looked for a front releases the lock without waking one.
// Its next release does, so this is rarely reached. It outlasts a tick, so it reprograms no timer.
constexpr timespec kMissedWakeUpLimit{.tv_sec = 0, .tv_nsec = 5'000'000};

}  // namespace

bool Lock::acquire_contended() {
  if (front_.load(std::memory_order_relaxed) == Front::Abandoned) return false;
  const std::lock_guard at_front(queue_);
  front_.store(Front::Spinning, std::memory_order_relaxed);
  for (int spins = 0; !take_at_front();) {
    if (spins < kSpinsBeforeSleep) {
      ++spins;
      cpu_relax();
    } else {
      front_.store(Front::Sleeping, std::memory_order_seq_cst);
      syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, kHeld, &kMissedWakeUpLimit);
    }
  }
  front_.store(Front::Nobody, std::memory_order_relaxed);
  return true;
}

bool Lock::take_at_front() {
  const std::uint32_t state = state_.load(std::memory_order_acquire);
  if (state != kHandedOver) return state == kFree && try_lock();
  state_.store(kHeld, std::memory_order_relaxed);
  return true;
}

// The front stays until it has the lock, so what the holder saw of it is still true.
void Lock::hand_over() {
  state_.store(kHandedOver, std::memory_order_seq_cst);
  if (front_.load(std::memory_order_seq_cst) == Front::Sleeping) {
    syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1);
  }
}

}  // namespace support
