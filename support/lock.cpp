#include "support/lock.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

#include "support/thread.hpp"

namespace support {
namespace {

constexpr int kSpinsBeforeSleep = 200;
// A holder that is preempted just after it looked for a front releases the lock without waking one.
// Its next release does, so this is rarely reached. It outlasts a tick, so it reprograms no timer.
// It is also how a patient front learns that a run has ended.
constexpr timespec kLongestSleep{.tv_sec = 0, .tv_nsec = 5'000'000};
constexpr int kPatientSleeps = Lock::kPatience / std::chrono::nanoseconds(kLongestSleep.tv_nsec);

}  // namespace

bool Lock::acquire_contended() {
  if (front_.load(std::memory_order_relaxed) == Front::Abandoned) return false;
  if (!end_own_loan()) queue_up(0);
  return true;
}

bool Lock::lock_patiently() { return !try_lock() && queue_up(kPatientSleeps) == 0; }

int Lock::queue_up(int patient_sleeps) {
  contenders_.fetch_add(1, std::memory_order_seq_cst);
  // Either this sees what unlock_to_return() released, or that sees this contender.
  if (state_.load(std::memory_order_seq_cst) == kFree && try_lock()) {
    contenders_.fetch_sub(1, std::memory_order_relaxed);
    return patient_sleeps;
  }
  const std::lock_guard at_front(queue_);
  front_.store(Front::Spinning, std::memory_order_relaxed);
  for (int spins = 0; !take_at_front();) {
    if (spins < kSpinsBeforeSleep) {
      ++spins;
      cpu_relax();
    } else if (is_loan(state_.load(std::memory_order_relaxed))) {
      if (take_from_borrower()) break;
    } else {
      front_.store(patient_sleeps > 0 ? Front::Patient : Front::Sleeping,
                   std::memory_order_seq_cst);
      if (sleep_while(kHeld, kLongestSleep) && patient_sleeps > 0) --patient_sleeps;
    }
  }
  front_.store(Front::Nobody, std::memory_order_relaxed);
  contenders_.fetch_sub(1, std::memory_order_relaxed);
  front_passed_over_.store(false, std::memory_order_relaxed);
  return patient_sleeps;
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

// The front stays until it has the lock, so what the holder saw of it is still true.
void Lock::hand_over() {
  state_.store(kHandedOver, std::memory_order_seq_cst);
  const Front front = front_.load(std::memory_order_seq_cst);
  if (front == Front::Patient || front == Front::Sleeping) wake_front();
}

bool Lock::may_keep() const {
  return urgencies_ == 0 && front_.load(std::memory_order_relaxed) == Front::Patient &&
         contenders_.load(std::memory_order_relaxed) == 1 &&
         std::chrono::steady_clock::now() > no_runs_until_;
}

// The front is woken once, in case the caller does not return. If it does, this is a run.
void Lock::unlock_to_return() {
  if (!may_keep()) return unlock();
  const bool in_a_run = front_passed_over_.exchange(true, std::memory_order_relaxed);
  state_.store(kFree, std::memory_order_seq_cst);
  if (!in_a_run || contenders_.load(std::memory_order_seq_cst) != 1) wake_front();
}

bool Lock::sleep_while(std::uint32_t state, const timespec& longest) {
  return syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, state, &longest) != 0 &&
         errno == ETIMEDOUT;
}

void Lock::wake_front() { syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1); }

}  // namespace support
