// How fast the streams are between these two CPUs, and so from what size the kernel's copy wins.
// With a cache in common they match it at any size; between sockets they take five times as long.
#pragma once

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdint>

#include "support/event_loop.hpp"

namespace dapl::soft::shm {

inline constexpr std::uint32_t kLeastPull = 16 * 1024;
inline constexpr std::uint32_t kLongestInStream = 512 * 1024;
inline constexpr std::uint32_t kLeastSample = 4096;

class Gauge {
 public:
  // Runs `copy`, which takes `size` bytes out of a stream.
  template <typename Copy>
  auto time(const std::byte* payload, std::uint32_t size, Copy copy) {
    // A first touch of the stream's pages says nothing about later ones.
    const volatile std::byte* bytes = payload;
    for (std::uint32_t at = 0; at < size + kLeastSample - 1; at += kLeastSample) {
      [[maybe_unused]] const std::byte touched = bytes[std::min(at, size - 1)];
    }
    const support::Clock::time_point start = support::Clock::now();
    const auto result = copy();
    note(size, support::Clock::now() - start);
    return result;
  }

  // Anything may slow a copy, so the estimate rises only step by step.
  void note(std::uint32_t size, std::chrono::nanoseconds time) {
    const auto sample = static_cast<std::uint64_t>(time.count()) * 1024 / size + 1;
    ns_per_kib_ = ns_per_kib_ == 0 ? sample : std::min(sample, ns_per_kib_ + ns_per_kib_ / 4 + 1);
  }

  std::uint32_t shortest_pull() const { return break_even(kPullNs, kPullNsPerKib); }
  // Of a read that one side makes alone.
  bool stream_reads_faster(std::uint32_t length) const {
    return ns_per_kib_ <= kCallNsPerKib || length < break_even(kCallNs, kCallNsPerKib);
  }

 private:
  // What the kernel takes beyond a stream's start, for one side alone and for both together.
  static constexpr std::uint64_t kCallNs = 1200;
  static constexpr std::uint64_t kCallNsPerKib = 110;
  static constexpr std::uint64_t kPullNs = 3000;
  static constexpr std::uint64_t kPullNsPerKib = 55;

  std::uint32_t break_even(std::uint64_t ns, std::uint64_t ns_per_kib) const {
    if (ns_per_kib_ <= ns_per_kib) return kLongestInStream;
    const std::uint64_t size = 1024 * ns / (ns_per_kib_ - ns_per_kib);
    return std::bit_ceil(
        static_cast<std::uint32_t>(std::clamp<std::uint64_t>(size, kLeastPull, kLongestInStream)));
  }

  std::uint64_t ns_per_kib_ = 0;  // 0 until the first sample
};

}  // namespace dapl::soft::shm
