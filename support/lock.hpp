// The lock of one IA: cheap when free, and fair to others against a thread that polls.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <mutex>

#include "support/thread.hpp"

namespace support {

// For each term of a long condition, which the compiler would otherwise expect to fail.
[[gnu::always_inline]] inline bool usually(bool condition) {
  return __builtin_expect_with_probability(condition, true, 0.999);
}

// Taking it is one atomic instruction and releasing it is a plain store. Contenders queue on a
// mutex, and the holder hands the lock to the one at the front, so a polling loop starves nobody.
//
// A thread that makes many brief calls in a row may get it on loan, and then needs no atomic
// instruction. A contender recalls the loan, and takes the lock if the borrower does not return it.
class alignas(64) Lock {
 public:
  static constexpr std::chrono::milliseconds kPatience{100};

  [[nodiscard, gnu::always_inline]] bool try_lock() {
    std::uint32_t expected = kFree;
    return usually(state_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire));
  }

  // Fails only after abandon().
  [[nodiscard]] bool acquire() { return try_lock() || acquire_contended(); }

  void lock() { static_cast<void>(acquire()); }
  // As lock(), but lets a run of unlock_to_return() go on for about kPatience. Returns whether it
  // had to cut one short.
  bool lock_patiently();

  [[gnu::always_inline]] void unlock() {
    if (usually(!wanted())) {
      state_.store(kFree, std::memory_order_release);
    } else {
      hand_over();
    }
  }

  // Before allow_loans(). It is quick only while the process has one thread, or a second time.
  [[nodiscard]] static bool prepare_for_loans();
  // To a thread that has made so many brief calls in a row; with 0, to none.
  void allow_loans(std::uint32_t calls) {
    calls_for_a_loan_.store(calls, std::memory_order_relaxed);
  }

  // For a brief call, which keeps the lock until unlock_brief().
  [[nodiscard, gnu::always_inline]] bool try_lock_brief() { return try_borrow() || try_lock(); }
  [[nodiscard]] bool acquire_brief() { return try_lock_brief() || acquire_contended(); }
  [[gnu::always_inline]] void unlock_brief() {
    if (usually(is_loan(state_.load(std::memory_order_relaxed)))) {
      ++calls_in_a_row_;
      borrowing_.store(false, std::memory_order_release);
    } else {
      unlock_or_lend();
    }
  }

  // After a slow call that programs make in runs. Handing the lock to a sleeper each time would
  // cost two wake-ups for each call.
  void unlock_to_return();
  // For the holder: until then, unlock_to_return() is unlock(). So it is while an Urgency lives.
  void forbid_runs_until(std::chrono::steady_clock::time_point time) {
    no_runs_until_ = std::max(no_runs_until_, time);
  }
  // For the holder: whether the one other thread that wants the lock can be kept waiting.
  bool may_keep() const;

  // Whether a thread waits for it. Long work ends its burst early when one does.
  bool wanted() const { return front_.load(std::memory_order_relaxed) != Front::Nobody; }

  // For a forked child, where the holder and the service thread do not exist.
  void abandon() {
    state_.store(kHeld, std::memory_order_relaxed);
    front_.store(Front::Abandoned, std::memory_order_relaxed);
  }

 private:
  friend class Urgency;

  static constexpr std::uint32_t kFree = 0;
  static constexpr std::uint32_t kHeld = 1;
  static constexpr std::uint32_t kHandedOver = 2 | kHeld;
  static constexpr std::uint32_t kLoan = 4;
  static constexpr std::uint32_t kLent = kLoan | kHeld;
  static constexpr std::uint32_t kRecalled = 8 | kLent;
  enum class Front : std::uint32_t { Nobody, Spinning, Patient, Sleeping, Abandoned };

  bool acquire_contended();
  // Is patient for that many sleeps, and returns how many of them are left.
  int queue_up(int patient_sleeps);
  bool take_at_front();
  void hand_over();
  void wake_front();
  // Returns whether the time ran out.
  bool sleep_while(std::uint32_t state, const timespec& longest);

  static bool is_loan(std::uint32_t state) { return (state & kLoan) != 0; }

  // The fence between the store and the load is the one that a contender forces on every thread.
  [[gnu::always_inline]] bool try_borrow() {
    if (!usually(borrower_.load(std::memory_order_relaxed) == this_thread())) return false;
    borrowing_.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (usually(state_.load(std::memory_order_acquire) == kLent)) return true;
    borrowing_.store(false, std::memory_order_release);
    return false;
  }
  void unlock_or_lend();
  // Both return whether this thread now holds the lock in the ordinary way.
  bool end_own_loan();
  bool take_from_borrower();
  void fence_all_threads();

  std::atomic<std::uint32_t> state_{kFree};
  std::atomic<Front> front_{Front::Nobody};
  std::atomic<const void*> borrower_{nullptr};
  std::atomic<bool> borrowing_{false};  // it is inside a call
  std::atomic<std::uint32_t> calls_for_a_loan_{0};
  const void* last_caller_ = nullptr;
  std::uint64_t calls_in_a_row_ = 0;  // toward a loan, or since it began
  std::atomic<std::uint32_t> contenders_{0};
  // Atomic, since ThreadSanitizer misses the locking of a thread that pthread_cancel unwinds.
  std::atomic<bool> front_passed_over_{false};
  std::mutex queue_;
  int urgencies_ = 0;
  std::chrono::steady_clock::time_point no_runs_until_{};
};

// The two ways to hold the lock for one call.
struct PlainHold {
  [[gnu::always_inline]] static bool try_lock(Lock& lock) { return lock.try_lock(); }
  [[gnu::always_inline]] static bool acquire(Lock& lock) { return lock.acquire(); }
  [[gnu::always_inline]] static void unlock(Lock& lock) { lock.unlock(); }
};
struct BriefHold {
  [[gnu::always_inline]] static bool try_lock(Lock& lock) { return lock.try_lock_brief(); }
  [[gnu::always_inline]] static bool acquire(Lock& lock) { return lock.acquire_brief(); }
  [[gnu::always_inline]] static void unlock(Lock& lock) { lock.unlock_brief(); }
};

// Releases a held lock at the end of a scope.
template <typename Hold>
class Adopted {
 public:
  [[gnu::always_inline]] explicit Adopted(Lock& lock) : lock_(lock) {}
  [[gnu::always_inline]] ~Adopted() { Hold::unlock(lock_); }
  Adopted(const Adopted&) = delete;
  Adopted& operator=(const Adopted&) = delete;

 private:
  Lock& lock_;
};

// Stands for work that cannot wait for a run of calls to end. Made and destroyed under the lock.
class Urgency {
 public:
  explicit Urgency(Lock& lock) : lock_(lock) { ++lock_.urgencies_; }
  ~Urgency() { --lock_.urgencies_; }
  Urgency(const Urgency&) = delete;
  Urgency& operator=(const Urgency&) = delete;

 private:
  Lock& lock_;
};

// Releases a held lock for one scope.
class Unlocked {
 public:
  explicit Unlocked(Lock& lock) : lock_(lock) { lock_.unlock(); }
  ~Unlocked() { lock_.lock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

 private:
  Lock& lock_;
};

}  // namespace support
