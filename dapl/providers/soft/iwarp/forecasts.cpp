#include "dapl/providers/soft/iwarp/forecasts.hpp"

#include <algorithm>
#include <bit>

namespace dapl::soft::iwarp {
namespace {

// Less than a packet of its own would take.
constexpr std::chrono::microseconds kAtOnce{3};
// A program that has posted nothing for this long is doing something else.
constexpr std::chrono::microseconds kLongestPause{50};
constexpr std::chrono::microseconds kCostlyPause{250};
// A request and its follow-up are no stream yet.
constexpr unsigned kPostsOfStream = 3;
constexpr unsigned kLongestStreak = 1024;
constexpr int kMostDistrust = 4096;

}  // namespace

RunForecast::Next RunForecast::note_post(const Work& work, support::Clock::duration pause,
                                         support::Clock::duration rest) {
  // Links that take turns pause for as long as the others' packets take.
  if (std::min(pause, rest) > kLongestPause) end_run(pause);
  if (Habit* const before = std::exchange(latest_, nullptr)) {
    before->streak = pause < kAtOnce ? std::min(before->streak + 1, kLongestStreak) : 0;
    if (++followers_ == 0) convincing_streak_ = std::max(convincing_streak_ - 1, kShortestStreak);
  }
  holding_ = false;
  posts_ = std::min(posts_ + 1, kPostsOfStream);
  gathering_ = posts_ == kPostsOfStream && is_short(work);
  if (gathering_) return Next::Likely;
  const std::uint64_t kind = std::uint64_t{work.buffers.length} << 32 | posts_ << 16 |
                             static_cast<unsigned>(work.opcode) << 8 | work.flags;
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  latest_ = &habits_[kind * kGoldenRatio >> (64 - std::countr_zero(habits_.size()))];
  if (latest_->kind != kind) *latest_ = {kind};
  return latest_->streak >= convincing_streak_ ? Next::Sure : Next::Unknown;
}

void RunForecast::end_run(support::Clock::duration pause) {
  posts_ = 0;
  gathering_ = false;
  if (Habit* const last = std::exchange(latest_, nullptr)) last->streak = 0;
  // A wrong guess costs next to nothing if the program polls at once, and milliseconds if not.
  if (std::exchange(holding_, false) && pause > kCostlyPause) {
    convincing_streak_ = std::min(8 * convincing_streak_, kLongestStreak);
  }
}

ReplyForecast::Reply ReplyForecast::note_arrival() {
  if (!std::exchange(replied_, false)) return Reply::Unlikely;
  if (replies_to_doubt_ != 0) return --replies_to_doubt_, Reply::Likely;
  distrust_ = static_cast<std::uint16_t>(distrust_ * 15 / 16);
  return Reply::Sure;
}

void ReplyForecast::note_miss() {
  distrust_ = static_cast<std::uint16_t>(std::min(4 * distrust_ + 4, kMostDistrust));
  replies_to_doubt_ = distrust_;
}

}  // namespace dapl::soft::iwarp
