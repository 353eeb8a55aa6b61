// How fast the streams are between these two CPUs, and so from what size the kernel's copy wins.
// With a cache in common they match it at any size; between sockets they take five times as long.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "support/event_loop.hpp"

namespace dapl::soft::shm {

// Below the first size a stream always wins, and from the second a pull does.
inline constexpr std::uint32_t kShortestGauged = 16 * 1024;
inline constexpr std::uint32_t kLongestGauged = 512 * 1024;
inline constexpr std::uint32_t kLeastSample = 4096;

// The time that a stream takes for a KiB.
struct Pace {
  // Against a copy that one side makes alone, and against a pull, in which both copy.
  bool beats_copy(std::uint32_t length) const { return beats(length, 1200, 110); }
  bool beats_pull(std::uint32_t length) const {
    return length < kLongestGauged && beats(length, 3000, 55);
  }
  static bool pull_beats_copy(std::uint32_t length) { return length >= 64 * 1024; }

  bool beats(std::uint64_t length, std::uint64_t start_ns, std::uint64_t other_per_kib) const {
    return length < kShortestGauged ||
           ns_per_kib * length < 1024 * start_ns + other_per_kib * length;
  }

  std::uint32_t ns_per_kib;  // 0 before the first sample, so that a stream is tried
};

class Gauge {
 public:
  Pace pace() const { return pace_; }

  // Before `size` bytes are copied out of a stream. A first touch of its pages would say nothing
  // about later ones.
  static support::Clock::time_point start(const volatile std::byte* bytes, std::uint32_t size) {
    for (std::uint32_t at = 0; at < size + kLeastSample - 1; at += kLeastSample) {
      [[maybe_unused]] const std::byte touched = bytes[std::min(at, size - 1)];
    }
    return support::Clock::now();
  }

  // Anything may slow a copy, so the pace slackens only step by step.
  void note(std::uint32_t size, std::chrono::nanoseconds time) {
    const std::uint64_t sample = static_cast<std::uint64_t>(time.count()) * 1024 / size + 1;
    const std::uint64_t last = pace_.ns_per_kib != 0 ? pace_.ns_per_kib : kFirstNsPerKib;
    pace_.ns_per_kib =
        static_cast<std::uint32_t>(std::min({sample, last + last / 4 + 1, kSlowestNsPerKib}));
  }

 private:
  static constexpr std::uint64_t kFirstNsPerKib = 80;
  static constexpr std::uint64_t kSlowestNsPerKib = 1000;

  Pace pace_{};
};

}  // namespace dapl::soft::shm
