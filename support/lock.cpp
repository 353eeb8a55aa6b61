#include "support/lock.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <utility>

#include "support/thread.hpp"

namespace support {
namespace {

constexpr int kSpinsBeforeSleep = 200;
constexpr int kMostOvertakings = 8;
// A holder that is preempted just after it looked for a front releases the lock without waking one.
// Its next release does, so this is rarely reached. It outlasts a tick, so it reprograms no timer.
constexpr timespec kLongestSleep{.tv_sec = 0, .tv_nsec = 5'000'000};

// About ten times what a hand-over costs.
constexpr std::chrono::microseconds kTurn{20};
// Each look takes the lock's cache line from the holder, so they grow rarer.
constexpr int kFirstSpinsPerLook = 8;
constexpr int kMostSpinsPerLook = 64;

}  // namespace

bool Lock::acquire_contended(Front manner) {
  if (front_.load(std::memory_order_relaxed) == Front::Abandoned) return false;
  if (end_own_loan()) return true;

  const std::lock_guard at_front(queue_);
  if (manner == Front::AwaitingTurn) await_turn();
  front_.store(Front::Spinning, std::memory_order_relaxed);
  const bool overtakable = overtakable_.load(std::memory_order_relaxed);
  for (int spins = overtakable ? kSpinsBeforeSleep : 0, sleeps = 0; !take_at_front();) {
    if (borrower_doubted_.load(std::memory_order_relaxed)) {
      borrower_doubted_.store(false, std::memory_order_relaxed);
      if (take_from_borrower()) break;
    } else if (spins < kSpinsBeforeSleep) {
      ++spins;
      cpu_relax();
    } else if (is_loan(state_.load(std::memory_order_relaxed))) {
      if (take_after_grace()) break;
    } else {
      const bool yields = overtakable && sleeps++ < kMostOvertakings;
      front_.store(yields ? Front::Yielding : Front::Sleeping, std::memory_order_seq_cst);
      sleep_while(kHeld, kLongestSleep);
    }
  }
  front_.store(vacant_front(), std::memory_order_relaxed);
  return true;
}

// Leaves the lock to a run of brief calls, until that pauses or has had its turn.
void Lock::await_turn() {
  front_.store(Front::AwaitingTurn, std::memory_order_relaxed);
  const auto end = std::chrono::steady_clock::now() + kTurn;
  std::uint32_t calls = calls_in_turn_.load(std::memory_order_relaxed);
  for (int spins = kFirstSpinsPerLook;; spins = std::min(2 * spins, kMostSpinsPerLook)) {
    for (int spin = 0; spin < spins; ++spin) cpu_relax();
    const std::uint32_t state = state_.load(std::memory_order_relaxed);
    const std::uint32_t before =
        std::exchange(calls, calls_in_turn_.load(std::memory_order_relaxed));
    const bool goes_on = state == kHeld || (state == kFree && calls != before);
    if (!goes_on || std::chrono::steady_clock::now() > end) return;
  }
}

bool Lock::take_at_front() {
  std::uint32_t state = state_.load(std::memory_order_acquire);
  if (state == kLent) {
    state_.compare_exchange_strong(state, kRecalled, std::memory_order_seq_cst);
    return false;
  }
  if (state != kHandedOver) return state == kFree && try_lock();
  state_.store(kHeld, std::memory_order_relaxed);
  return true;
}

// The front stays until it has the lock, so what the holder saw of it is still true. One that came
// since, and sleeps without spinning, is seen only after a fenced store.
void Lock::hand_over() {
  const Front front = front_.load(std::memory_order_relaxed);
  const bool frees = front <= Front::NobodyAndLends || front == Front::Yielding;
  state_.store(frees ? kFree : kHandedOver, std::memory_order_seq_cst);
  if (front_.load(std::memory_order_seq_cst) >= Front::Yielding) wake_front();
}

void Lock::unlock_brief_slowly() {
  if (lend_if_earned()) return;
  if (front_.load(std::memory_order_relaxed) != Front::AwaitingTurn) return unlock();
  calls_in_turn_.store(calls_in_turn_.load(std::memory_order_relaxed) + 1,
                       std::memory_order_relaxed);
  state_.store(kFree, std::memory_order_release);
}

void Lock::sleep_while(std::uint32_t state, const timespec& longest) {
  syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, state, &longest);
}

void Lock::wake_front() { syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1); }

}  // namespace support
