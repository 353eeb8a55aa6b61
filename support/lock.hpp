// The lock of one IA: cheap when free, and fair to others against a thread that polls.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>

namespace support {

// For each term of a long condition, which the compiler would otherwise expect to fail.
[[gnu::always_inline]] inline bool usually(bool condition) {
  return __builtin_expect_with_probability(condition, true, 0.999);
}

// Taking it is one atomic instruction and releasing it is a plain store. Contenders queue on a
// mutex, and the holder hands the lock to the one at the front, so a polling loop starves nobody.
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
  enum class Front : std::uint32_t { Nobody, Spinning, Patient, Sleeping, Abandoned };

  bool acquire_contended();
  // Is patient for that many sleeps, and returns how many of them are left.
  int queue_up(int patient_sleeps);
  bool take_at_front();
  void hand_over();
  void wake_front();

  std::atomic<std::uint32_t> state_{kFree};
  std::atomic<Front> front_{Front::Nobody};
  std::atomic<std::uint32_t> contenders_{0};
  // Atomic, since ThreadSanitizer misses the locking of a thread that pthread_cancel unwinds.
  std::atomic<bool> front_passed_over_{false};
  std::mutex queue_;
  int urgencies_ = 0;
  std::chrono::steady_clock::time_point no_runs_until_{};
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
