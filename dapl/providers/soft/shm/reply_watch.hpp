// In a ping-pong of writes, the reply brings the acknowledgement, so a poller does not look for it
// elsewhere. That leaves the peer the cache line of its counters. And a program that spins on
// memory once its write is complete is still polling when the reply comes, so no thread has to be
// woken.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "support/event_loop.hpp"

namespace dapl::soft::shm {

class ReplyWatch {
 public:
  void note_peer_write() {
    peer_wrote_ = true;
    if (waits()) penalty_ /= 2;
    if (waits() && awaits_resumption_) futile_resumptions_ = 0;
    cancel();
  }
  // Since this side last did.
  bool peer_wrote() const { return peer_wrote_; }

  void note_own_write(std::uint32_t length) {
    expected_ = std::exchange(peer_wrote_, false) && unwatched_ == 0;
    polls_left_ = expected_ ? 1 : 0;
    allowance_ = kRoundTrip + std::chrono::nanoseconds(length / kBytesPerNanosecond);
    if (unwatched_ != 0) --unwatched_;
  }
  void cancel() {
    polls_left_ = 0;
    expected_ = awaits_resumption_ = false;
  }

  bool waits() const { return polls_left_ != 0; }
  // For a poll while it waits. Returns whether it goes on.
  bool spend_poll() {
    if (--polls_left_ != 0) return true;
    const support::Clock::time_point now = support::Clock::now();
    if (allowance_ != support::Clock::duration{}) {
      end_ = now + std::exchange(allowance_, {});
      polls_left_ = 2;  // enough to find a slow poller out
    } else if (now < end_) {
      polls_left_ = kPollsPerLook;
    }
    return waits();
  }
  // The peer's service thread has placed the write, and the peer's program is yet to get the CPU
  // back. Returns whether to wait for that.
  bool wait_for_resumed_peer() {
    if (!std::exchange(expected_, false)) return false;
    const std::uint32_t futile = ++futile_resumptions_;
    if (futile > kResumptionsTried && futile % kResumptionsPerTry != 0) return false;
    awaits_resumption_ = true;
    allowance_ = kResumption;
    polls_left_ = 1;
    return true;
  }
  // The wait has held a completion back for nothing. Each time, more writes go unwatched.
  void note_miss() {
    cancel();
    unwatched_ = penalty_;
    penalty_ = std::min(2 * penalty_ + 1, kGreatestPenalty);
  }

 private:
  static constexpr std::uint32_t kPollsPerLook = 24;  // at the clock
  static constexpr std::chrono::nanoseconds kRoundTrip{800};
  static constexpr std::uint32_t kBytesPerNanosecond = 2;
  static constexpr std::chrono::microseconds kResumption{10};
  static constexpr std::uint32_t kResumptionsTried = 2;
  static constexpr std::uint32_t kResumptionsPerTry = 8;
  static constexpr std::uint32_t kGreatestPenalty = 63;

  std::uint32_t polls_left_ = 0;
  std::uint32_t unwatched_ = 0;
  std::uint32_t penalty_ = 0;
  std::uint32_t futile_resumptions_ = 0;  // in a row
  bool awaits_resumption_ = false;
  bool peer_wrote_ = false;
  bool expected_ = false;
  support::Clock::duration allowance_{};  // which runs from the first look
  support::Clock::time_point end_;
};

}  // namespace dapl::soft::shm
