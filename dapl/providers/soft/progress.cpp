#include "dapl/providers/soft/progress.hpp"

#include <algorithm>
#include <chrono>

namespace dapl::soft {
namespace {

using ActiveHook = TaggedHook<ActiveTag>;
using DueHook = TaggedHook<DueTag>;

// A young lease is reviewed soon, since it may have been a mistake.
constexpr std::chrono::microseconds kFirstReview{125};
constexpr std::chrono::microseconds kLongestReview{2000};
// A program that polls less often than this is mostly doing something else.
constexpr std::chrono::microseconds kSlowestPolling{250};
constexpr std::uint64_t kBytesPerPoll = 65536;

constexpr std::uint32_t kFewestFinds = 4;
constexpr std::uint32_t kMostFinds = 4096;

}  // namespace

Progress::Progress(support::EventLoop& loop, support::Clock::duration spin_limit)
    : finds_for_lease_(kFewestFinds),
      spin_limit_(spin_limit),
      service_(loop, [this] { serve_due(); }),
      review_(loop, [this] { review_lease(); }),
      urgency_(loop.lock()) {}

void Progress::drive() {
  ++polls_;
  bool found = false;
  for (auto next = active_.begin(); next != active_.end();) {
    Source& source = *next;
    const bool worked = source.poll();
    ++next;
    ++visits_;
    if (worked) {
      source.expiry_ = visits_ + source.patience_;
      found = true;
    } else if (visits_ > source.expiry_) [[unlikely]] {
      retire(source);
    }
  }
  if (!leased_ && found && ++finds_ >= finds_for_lease_) [[unlikely]] {
    begin_lease();
  }
}

void Progress::retire(Source& source) {
  source.ActiveHook::unlink();
  if (!leased_) return;
  source.arm();
  if (source.poll()) wake(source);
}

void Progress::wake(Source& source) {
  source.expiry_ = visits_ + source.patience_;
  if (!source.ActiveHook::is_linked()) active_.push_back(source);
  if (leased_) {
    source.disarm();
  } else {
    make_due(source);
  }
}

void Progress::make_due(Source& source) {
  if (!source.DueHook::is_linked()) due_.push_back(source);
  service_.schedule();
}

void Progress::expect_more() {
  if (!leased_) awake_until_ = support::Clock::now() + spin_limit_;
}

bool Progress::expects_more() const { return !leased_ && support::Clock::now() < awake_until_; }

void Progress::hand_over() {
  finds_ = 0;
  if (leased_) end_lease();
}

void Progress::begin_lease() {
  leased_ = true;
  for (Source& source : active_) source.disarm();
  // The poller inherits what the service thread had left to do.
  due_.clear_and_dispose([this](Source* source) { wake(*source); });
  polls_ = bytes_ = 0;
  review_interval_ = kFirstReview;
  review_.start(review_interval_);
}

void Progress::end_lease() {
  leased_ = false;
  finds_ = 0;
  review_.cancel();
  for (Source& source : active_) {
    source.arm();
    if (source.poll()) make_due(source);
  }
}

void Progress::review_lease() {
  const auto too_few = static_cast<std::uint64_t>(review_interval_ / kSlowestPolling);
  if (polls_ != 0 && polls_ + bytes_ / kBytesPerPoll > too_few) {
    polls_ = bytes_ = 0;
    review_interval_ = std::min<support::Clock::duration>(2 * review_interval_, kLongestReview);
    if (review_interval_ == kLongestReview) finds_for_lease_ = kFewestFinds;
    review_.start(review_interval_);
    return;
  }
  end_lease();
  // Work lay waiting: this program polls for a moment and then spins on memory, say.
  if (!due_.empty()) finds_for_lease_ = std::min(4 * finds_for_lease_, kMostFinds);
}

// A source that has work stays due, and unarmed, until the next turn.
void Progress::serve_due() {
  TaggedList<Source, DueTag> busy;
  while (!due_.empty()) {
    Source& source = due_.front();
    due_.pop_front();
    busy.push_back(source);
    if (source.poll()) continue;
    source.DueHook::unlink();
    source.arm();
    if (source.poll() && !source.DueHook::is_linked()) busy.push_back(source);
  }
  due_.swap(busy);
  if (due_.empty() && !expects_more()) {
    service_.cancel();
  } else {
    service_.schedule();
  }
}

}  // namespace dapl::soft
