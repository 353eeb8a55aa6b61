#include "dapl/providers/soft/iwarp/patience.hpp"

#include <algorithm>

namespace dapl::soft::iwarp {
namespace {

constexpr std::chrono::microseconds kLeastMedian{1};
// The lease's own timer takes about as long.
constexpr std::chrono::milliseconds kMostMedian{2};
constexpr float kMedianStep = 1.0625F;
constexpr float kLeastMargin = 1.25F;
constexpr float kMostMargin = 16;
constexpr float kWidening = 1.25F;
constexpr float kNarrowing = 0.9998F;
constexpr unsigned kFreeNudges = 16;
// A peer that takes more than this makes room in the socket meanwhile, or answers.
constexpr std::uint64_t kMostBytes = 512 * 1024;
constexpr std::uint64_t kBytesPerNanosecond = 2;

}  // namespace

// The time that the bytes take is no silence.
support::Clock::time_point Patience::begin_silence(support::Clock::time_point now,
                                                   std::uint64_t bytes) {
  silent_since_ = now + std::chrono::nanoseconds(std::min(bytes, kMostBytes) / kBytesPerNanosecond);
  return *silent_since_ + std::chrono::duration_cast<support::Clock::duration>(median_ * margin_);
}

void Patience::end_silence(support::Clock::time_point now) {
  const auto since = std::exchange(silent_since_, std::nullopt);
  if (!since || now < *since) return;
  median_ = now - *since > median_ ? median_ * kMedianStep : median_ / kMedianStep;
  median_ = std::clamp<Microseconds>(median_, kLeastMedian, kMostMedian);
  margin_ = std::max(margin_ * kNarrowing, kLeastMargin);
}

void Patience::note_nudge() {
  if (free_nudges_ != 0) {
    --free_nudges_;
  } else {
    margin_ = std::min(margin_ * kWidening, kMostMargin);
  }
}

// That silence was as long as this side's patience. Where all are so, a nudge should come at once.
void Patience::note_need() {
  silent_since_.reset();
  median_ = std::max<Microseconds>(median_ / kMedianStep, kLeastMedian);
  margin_ = kLeastMargin;
  free_nudges_ = kFreeNudges;
}

}  // namespace dapl::soft::iwarp
