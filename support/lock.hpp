// A lock that is cheap when free, and fair to others against a thread that polls.
#pragma once

#include <atomic>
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
// Posts and dequeues hold it briefly, and come in runs. Threads that both make such runs take turns
// of some microseconds, since each hand-over moves all that the lock guards to another CPU. A
// thread that has the lock to itself may get it on loan, and then needs no atomic instruction.
class alignas(64) Lock {
 public:
  [[nodiscard, gnu::always_inline]] bool try_lock() {
    std::uint32_t expected = kFree;
    return usually(state_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire));
  }
  // Fails only after abandon().
  [[nodiscard]] bool acquire() { return try_lock() || acquire_contended(Front::Spinning); }
  void lock() { static_cast<void>(acquire()); }
  [[gnu::always_inline]] void unlock() {
    if (usually(!wanted() && !overtakable_.load(std::memory_order_relaxed))) {
      state_.store(kFree, std::memory_order_release);
    } else {
      hand_over();
    }
  }

  // For a brief call, which keeps the lock until unlock_brief().
  [[nodiscard, gnu::always_inline]] bool try_lock_brief() { return try_borrow() || try_lock(); }
  [[nodiscard]] bool acquire_brief() {
    return try_lock_brief() || acquire_contended(Front::AwaitingTurn);
  }
  [[gnu::always_inline]] void unlock_brief() {
    if (front_.load(std::memory_order_relaxed) == Front::Nobody) {
      state_.store(kFree, std::memory_order_release);
    } else if (usually(is_loan(state_.load(std::memory_order_relaxed)))) {
      ++calls_in_a_row_;
      borrowing_.store(false, std::memory_order_release);
    } else {
      unlock_brief_slowly();
    }
  }
  // For a brief call that found nothing to do: whoever awaits its turn is next.
  void end_turn() {
    Front front = front_.load(std::memory_order_relaxed);
    if (front == Front::AwaitingTurn) [[unlikely]] {
      front_.compare_exchange_strong(front, Front::Spinning, std::memory_order_relaxed);
    }
  }

  // Before allow_loans(). It is quick only while the process has one thread, or a second time.
  [[nodiscard]] static bool prepare_for_loans();
  // For the holder: lends it to a thread that has made so many brief calls in a row, or to none.
  void allow_loans(std::uint32_t calls);

  // From anyone who has reason to think that a borrower has stopped calling: the next contender
  // does not wait for it to return the lock.
  void doubt_borrower() { borrower_doubted_.store(true, std::memory_order_relaxed); }

  // For a lock that is held across system calls. Handing it to a sleeper leaves it idle until that
  // wakes, and puts the last holder to sleep in turn. So a contender does not spin, is only woken
  // the first eight times, and others may take the lock meanwhile.
  void allow_overtaking(bool allowed) { overtakable_.store(allowed, std::memory_order_relaxed); }

  // For the holder: makes it as it was at first, for another owner.
  void reset() { allow_loans(0); }

  // Whether a thread waits for it. Long work ends its burst early when one does.
  bool wanted() const { return front_.load(std::memory_order_relaxed) > Front::NobodyAndLends; }
  // For one that would only wait for the holder to leave: whether there is none. After a fence, a
  // yes means that the next holder sees what came before the fence.
  bool is_free() const { return state_.load(std::memory_order_acquire) == kFree; }

  // For a forked child, where the holder and the service thread do not exist.
  void abandon() {
    state_.store(kHeld, std::memory_order_relaxed);
    front_.store(Front::Abandoned, std::memory_order_relaxed);
  }

 private:
  friend class Joined;

  static constexpr std::uint32_t kFree = 0;
  static constexpr std::uint32_t kHeld = 1;
  static constexpr std::uint32_t kHandedOver = 2 | kHeld;
  static constexpr std::uint32_t kLoan = 4;
  static constexpr std::uint32_t kLent = kLoan | kHeld;
  static constexpr std::uint32_t kRecalled = 8 | kLent;
  // The first of the contenders. A lock that makes no loans tests only this to unlock.
  enum class Front : std::uint32_t {
    Nobody,
    NobodyAndLends,
    AwaitingTurn,
    Spinning,
    Yielding,  // asleep, and only to be woken
    Sleeping,
    Abandoned
  };

  bool acquire_contended(Front manner);
  void await_turn();
  bool take_at_front();
  void hand_over();
  void unlock_brief_slowly();
  void wake_front();
  void sleep_while(std::uint32_t state, const timespec& longest);
  Front vacant_front() const {
    return calls_for_a_loan_.load(std::memory_order_relaxed) == 0 ? Front::Nobody
                                                                  : Front::NobodyAndLends;
  }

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
  // Returns whether the caller has kept the lock as a loan.
  bool lend_if_earned();
  // These return whether this thread now holds the lock in the ordinary way.
  bool end_own_loan();
  bool take_after_grace();
  bool take_from_borrower();
  void fence_all_threads();

  std::atomic<std::uint32_t> state_{kFree};
  std::atomic<Front> front_{Front::Nobody};
  std::atomic<const void*> borrower_{nullptr};
  std::atomic<bool> borrowing_{false};  // it is inside a call
  std::atomic<bool> overtakable_{false};
  std::atomic<bool> borrower_doubted_{false};
  std::atomic<std::uint32_t> calls_for_a_loan_{0};
  const void* last_caller_ = nullptr;
  std::uint64_t calls_in_a_row_ = 0;             // toward a loan, or since it began
  std::atomic<std::uint32_t> calls_in_turn_{0};  // shows the front that a run goes on
  std::atomic<const void*> joiner_{nullptr};
  std::mutex queue_;
};

// For a holder of an IA's lock, who alone may hold several groups' locks: holds one for a scope,
// unless an outer scope does.
class Joined {
 public:
  explicit Joined(Lock& lock) : Joined(&lock) {}
  // Null holds nothing.
  explicit Joined(Lock* lock) {
    if (lock == nullptr || lock->joiner_.load(std::memory_order_relaxed) == this_thread()) return;
    lock->lock();
    lock->joiner_.store(this_thread(), std::memory_order_relaxed);
    taken_ = lock;
  }
  ~Joined() {
    if (taken_ == nullptr) return;
    taken_->joiner_.store(nullptr, std::memory_order_relaxed);
    taken_->unlock();
  }
  Joined(const Joined&) = delete;
  Joined& operator=(const Joined&) = delete;

 private:
  Lock* taken_ = nullptr;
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
