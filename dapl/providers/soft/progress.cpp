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

constexpr std::uint64_t kPollsPerGlance = 64;

constexpr std::uint32_t kFewestFinds = 4;
constexpr std::uint32_t kMostFinds = 4096;
constexpr std::uint32_t kMostHints = 1024;
constexpr std::uint32_t kFindsOfUsefulLease = 32;

}  // namespace

Progress::Progress(const support::Strand& strand, support::Clock::duration spin_limit,
                   std::mutex& inbox_mutex)
    : hints_for_lease_(kFewestFinds),
      finds_for_lease_(kFewestFinds),
      spin_limit_(spin_limit),
      strand_(strand),
      service_(strand, [this] { serve_due(); }),
      review_(
          strand, [this] { on_polls_stopped(); }, [this] { return renew_lease(); }),
      inbox_mutex_(inbox_mutex) {}

void Progress::take_letters(Progress& other) {
  inbox_.splice(inbox_.end(), other.inbox_);
  has_letters_.store(!inbox_.empty());
}

// They may be disarmed, and waking them sees to that.
void Progress::take_sources(Progress& other) {
  other.service_.cancel();
  other.review_.cancel();
  other.active_.clear_and_dispose([this](Source* source) {
    source->DueHook::unlink();
    wake(*source);
  });
  resting_.splice(resting_.end(), other.resting_);
  other.due_.clear_and_dispose([this](Source* source) { wake(*source); });
  read_letters();
}

// Returns whether any had work.
inline bool Progress::visit_active() {
  begin_burst();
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
    } else {
      continue;
    }
    shorten_burst(kBytesPerFind);
    if (burst_is_over()) [[unlikely]] {
      if (next != active_.end()) active_.splice(active_.end(), active_, active_.begin(), next);
      break;
    }
  }
  return found;
}

void Progress::drive() {
  if (polls_.add(1) % kPollsPerGlance == 0) [[unlikely]] {
    glance();
  }
  if (has_letters_.load(std::memory_order_relaxed)) [[unlikely]] {
    read_letters();
  }
  if (visit_active() && ++finds_ >= finds_for_lease_ && !leased()) [[unlikely]] {
    begin_lease();
  }
}

void Progress::note_hint() {
  if (leased() || ignores_hints_) return;
  if (++hints_ >= std::max(hints_for_lease_, finds_for_lease_)) begin_lease();
}

void Progress::note_hint(Source& source) {
  activate(source);
  note_hint();
}

// Either this sees that the lease has ended, or end_lease() sees the letter.
void Progress::deliver(Letter& letter) {
  if (letter.is_linked()) return;
  inbox_.push_back(letter);
  has_letters_.store(true);
  if (!leased_.load()) service_.schedule();
}

void Progress::deliver_urgently(Letter& letter) {
  deliver(letter);
  nudged_.store(true);
  strand_.lock().doubt_borrower();
  service_.schedule();
}

// The program may be back in a moment, so it keeps the lease. After long work more is likely, which
// is the poller's if it has come back.
void Progress::stand_in() {
  const std::uint64_t before = bytes_.get();
  visit_active();
  stands_in_ = bytes_.get() - before >= kBytesPerCall;
  polls_at_stand_in_ = polls_.get();
}

// A source may deliver letters as it is woken.
[[gnu::noinline]] void Progress::read_letters() {
  if (!has_letters_.load()) return;
  TaggedList<Letter, InboxTag> letters;
  std::unique_lock held(inbox_mutex_);
  letters.swap(inbox_);
  has_letters_.store(false);
  while (!letters.empty()) {
    Source& source = *letters.front().source;
    letters.pop_front();
    held.unlock();
    wake(source);
    held.lock();
  }
}

void Progress::glance_at(Source& source) {
  source.glanced_at_ = true;
  rest(source);
}

void Progress::rest(Source& source) {
  source.resting_ = true;
  resting_.push_back(source);
}

[[gnu::noinline]] void Progress::glance() {
  if (std::exchange(answer_expected_, false)) note_hint();
  if (resting_.empty()) return;
  Source& source = resting_.front();
  resting_.splice(resting_.end(), resting_, resting_.begin());
  if (source.poll()) activate(source);
}

void Progress::retire(Source& source) {
  source.ActiveHook::unlink();
  if (source.glanced_at_) rest(source);
  if (!leased()) return;
  source.arm();
  if (source.poll()) wake(source);
}

void Progress::activate(Source& source) {
  source.expiry_ = visits_ + source.patience_;
  if (std::exchange(source.resting_, false)) source.ActiveHook::unlink();
  if (!source.ActiveHook::is_linked()) active_.push_back(source);
  if (leased()) source.disarm();
}

void Progress::wake(Source& source) {
  activate(source);
  if (!leased()) make_due(source);
}

void Progress::make_due(Source& source) {
  if (!source.DueHook::is_linked()) due_.push_back(source);
  service_.schedule();
}

void Progress::expect_more() {
  if (!leased()) awake_until_ = support::Clock::now() + spin_limit_;
}

bool Progress::expects_more() const { return !leased() && support::Clock::now() < awake_until_; }

void Progress::hand_over() {
  ++hand_overs_;
  if (leased()) end_lease();
  finds_ = hints_ = 0;
}

void Progress::begin_lease() {
  leased_ = true;
  finds_ = 0;
  for (Source& source : active_) source.disarm();
  // The poller inherits what the service thread had left to do.
  due_.clear_and_dispose([this](Source* source) { wake(*source); });
  last_review_ = {polls_.get(), bytes_.get(), kFirstReview};
  review_.start(kFirstReview);
}

// For polls that are not the program's. A lease that they began would have no poller.
bool Progress::poll_without_hints(Source& source) {
  ignores_hints_ = true;
  const bool worked = source.poll();
  ignores_hints_ = false;
  return worked;
}

void Progress::end_lease() {
  leased_ = false;
  hints_for_lease_ =
      finds_ >= kFindsOfUsefulLease ? kFewestFinds : std::min(4 * hints_for_lease_, kMostHints);
  finds_ = hints_ = 0;
  review_.cancel();
  if (last_review_.interval == kLongestReview) finds_for_lease_ = kFewestFinds;
  read_letters();
  begin_burst();
  for (Source& source : active_) {
    if (!burst_is_over()) {
      source.arm();
      if (!poll_without_hints(source)) continue;
      shorten_burst(kBytesPerFind);
    }
    make_due(source);
  }
}

// Without the lock, which the poller may have on loan, or hold on the CPU that this has taken.
support::Clock::duration Progress::renew_lease() {
  const Review& last = last_review_;
  const Review next{polls_.get(), bytes_.get(),
                    std::min<support::Clock::duration>(2 * last.interval, kLongestReview)};
  const auto too_few = static_cast<std::uint64_t>(last.interval / kSlowestPolling);
  if (next.polls == last.polls ||
      next.polls - last.polls + (next.bytes - last.bytes) / kBytesPerPoll <= too_few) {
    strand_.lock().doubt_borrower();
    return {};
  }
  last_review_ = next;
  return next.interval;
}

void Progress::on_polls_stopped() {
  end_lease();
  // Work lay waiting: this program polls for a moment and then spins on memory, say.
  if (!due_.empty()) finds_for_lease_ = std::min(4 * finds_for_lease_, kMostFinds);
}

// A source that has work stays due, and unarmed, until the next turn.
void Progress::serve_due() {
  const bool nudged = nudged_.exchange(false);
  read_letters();
  const bool goes_on = std::exchange(stands_in_, false) && polls_.get() == polls_at_stand_in_;
  if ((nudged || goes_on) && leased()) stand_in();
  TaggedList<Source, DueTag> busy;
  for (begin_burst(); !due_.empty() && !burst_is_over(); shorten_burst(kBytesPerFind)) {
    Source& source = due_.front();
    due_.pop_front();
    busy.push_back(source);
    if (poll_without_hints(source)) continue;
    source.DueHook::unlink();
    source.arm();
    if (poll_without_hints(source) && !source.DueHook::is_linked()) busy.push_back(source);
  }
  due_.splice(due_.end(), busy);
  if (due_.empty() && !expects_more() && !stands_in_) {
    service_.cancel();
    if (!has_letters_.load() && !nudged_.load()) return;
  }
  service_.schedule();
}

}  // namespace dapl::soft
