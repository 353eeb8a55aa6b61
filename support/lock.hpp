// The lock of one IA: cheap when free, and fair to others against a thread that polls.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace support {

// Taking it is one atomic exchange and releasing it is a plain store. Contenders queue on a mutex,
// and the fast path gives way to the one at the front, so a polling loop starves nobody.
class alignas(64) Lock {
 public:
  // Fails only after abandon().
  [[nodiscard]] bool acquire() {
    if (front_.load(std::memory_order_relaxed) == Front::Nobody &&
        held_.exchange(1, std::memory_order_acquire) == 0) [[likely]] {
      return true;
    }
    return acquire_contended();
  }

  void lock() { static_cast<void>(acquire()); }

  void unlock() {
    held_.store(0, std::memory_order_release);
    // No fence orders this load after the store. The sleeper's timeout covers a missed wake-up.
    if (front_.load(std::memory_order_relaxed) == Front::Sleeping) [[unlikely]] {
      wake_front();
    }
  }

  // Whether a thread waits for it. Long work ends its burst early when one does.
  bool wanted() const { return front_.load(std::memory_order_relaxed) != Front::Nobody; }

  // For a forked child, where the holder and the service thread do not exist.
  void abandon() { front_.store(Front::Abandoned, std::memory_order_relaxed); }

 private:
  enum class Front : std::uint32_t { Nobody, Spinning, Sleeping, Abandoned };

  bool acquire_contended();
  void wake_front();

  std::atomic<std::uint32_t> held_{0};
  std::atomic<Front> front_{Front::Nobody};
  std::mutex queue_;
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
