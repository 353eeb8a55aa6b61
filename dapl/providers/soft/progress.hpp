// Who moves a group's data: a thread of the program while one polls, else the service thread.
// Everything here needs the group's lock, unless it says otherwise.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "support/event_loop.hpp"

namespace dapl::soft {

class Progress;
struct ActiveTag;
struct DueTag;
struct InboxTag;
template <typename Tag>
using TaggedHook =
    boost::intrusive::list_base_hook<support::AutoUnlink, boost::intrusive::tag<Tag>>;
template <typename Item, typename Tag>
using TaggedList = boost::intrusive::list<Item, boost::intrusive::base_hook<TaggedHook<Tag>>,
                                          boost::intrusive::constant_time_size<false>>;

// Copying so many takes about 100 microseconds.
inline constexpr std::uint32_t kBurstBytes = 512 * 1024;
// Short work takes time too. Each request, slot or frame counts as so many bytes, beside its own,
inline constexpr std::uint32_t kBytesPerStep = 256;
// and a copy that may be a system call counts as at least so many.
inline constexpr std::uint32_t kBytesPerCall = 4096;
// Each visit that finds work counts as so many, so a source need not tell of less.
inline constexpr std::uint32_t kBytesPerFind = 2048;

// Something that work arrives on. While armed, as it is at first, it sees to it that new work leads
// to Progress::wake(). No source is destroyed from inside another's poll(). One that was
// ever woken is destroyed with its group's lock.
class Source : public TaggedHook<ActiveTag>, public TaggedHook<DueTag> {
 public:
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  // Does a burst of work, of about kBurstBytes at most, which it tells Progress::note_bytes().
  // Returns whether there was any, or some is left.
  virtual bool poll() = 0;
  // A poll() follows, to find what arrived just before.
  virtual void arm() = 0;
  virtual void disarm() = 0;

 protected:
  // It is no longer polled once pollers have made `patience` visits to sources without it having
  // work. A visit takes a few nanoseconds.
  explicit Source(std::uint32_t patience) : patience_(patience) {}
  ~Source() = default;
  void set_patience(std::uint32_t patience) { patience_ = patience; }

 private:
  friend Progress;
  std::uint64_t expiry_ = 0;
  std::uint32_t patience_;
  bool glanced_at_ = false;
  bool resting_ = false;  // its ActiveTag hook is in that list
};

// Asks for a source to be woken, from outside its group's lock.
struct Letter : TaggedHook<InboxTag> {
  Source* source = nullptr;
};

// Pollers visit only the sources that had work lately. A poller that keeps finding work earns a
// lease: those sources are disarmed, so nobody makes a system call for them. A timer ends the lease
// when the polls stop.
class Progress {
 public:
  Progress(const support::Strand& strand, support::Clock::duration spin_limit,
           std::mutex& inbox_mutex);

  // For a merge, with both groups' locks: the first with the inbox's mutex, and then the second.
  void take_letters(Progress& other);
  void take_sources(Progress& other);

  // From a program's poll. It does one burst, and the next begins where that ended.
  void drive();
  // The program is about to sleep.
  void hand_over();
  std::uint32_t hand_overs() const { return hand_overs_; }
  // From now on, pollers also look at `source` now and then while it idles.
  void glance_at(Source& source);
  // Has pollers visit `source`, on which an answer is expected. The service thread is left asleep,
  // and polls that wait for the answer help to earn a lease.
  void keep_polling(Source& source) {
    source.expiry_ = visits_ + source.patience_;
    answer_expected_ = true;
    if (!source.TaggedHook<ActiveTag>::is_linked()) [[unlikely]] {
      activate(source);
    }
  }
  // For work that a lease would have made quicker, but that woke nobody. Enough of it earns one,
  // unless leases have been of little use: their timer costs more than a few system calls.
  void note_hint();
  // The same from a poll of `source`, which then stays among those that are polled.
  void note_hint(Source& source);
  // Has `source` polled soon: by the poller if there is a lease, else by the service thread.
  void wake(Source& source);
  // The same, with the inbox's mutex in place of the group's lock.
  void deliver(Letter& letter);
  // The same, but the service thread stands in once for a poller that has a lease.
  void deliver_urgently(Letter& letter);

  // Moving many bytes takes the time of many polls, and counts as them for a program that polls.
  void note_bytes(std::uint64_t bytes) {
    bytes_.add(bytes);
    shorten_burst(bytes);
  }
  // For other work, which takes as long as moving so many.
  void shorten_burst(std::uint64_t bytes) { burst_left_ -= static_cast<std::int64_t>(bytes); }
  // For a source that has several parts: whether to leave the rest for its next poll.
  bool burst_is_over() const { return burst_left_ <= 0; }

  // The rest of a long message is on its way. The service thread stays awake for it, since waking
  // it for each packet slows the CPU that delivers them.
  void expect_more();
  // No message is under way, and the program may need this CPU for the one that has arrived.
  void expect_no_more() { awake_until_ = {}; }

  // Whether a thread of the program polls. If it stops, the service thread takes over within 4 ms.
  bool leased() const { return leased_.load(std::memory_order_relaxed); }

 private:
  // Written with the group's lock, and read without.
  class Tally {
   public:
    std::uint64_t get() const { return value_.load(std::memory_order_relaxed); }
    std::uint64_t add(std::uint64_t more) {
      const std::uint64_t sum = get() + more;
      value_.store(sum, std::memory_order_relaxed);
      return sum;
    }

   private:
    std::atomic<std::uint64_t> value_{0};
  };
  // While `review_` runs, only its postponer uses this.
  struct Review {
    std::uint64_t polls;
    std::uint64_t bytes;
    support::Clock::duration interval;
  };

  void begin_burst() { burst_left_ = kBurstBytes; }
  [[gnu::always_inline]] bool visit_active();
  void stand_in();
  void activate(Source& source);
  void rest(Source& source);
  void glance();
  void retire(Source& source);
  void read_letters();
  void begin_lease();
  bool poll_without_hints(Source& source);
  void end_lease();
  support::Clock::duration renew_lease();
  void on_polls_stopped();
  void serve_due();
  void make_due(Source& source);
  bool expects_more() const;

  TaggedList<Source, ActiveTag> active_;
  std::uint64_t visits_ = 0;
  Tally polls_;
  Tally bytes_;
  std::int64_t burst_left_ = 0;
  std::atomic<bool> leased_{false};
  std::atomic<bool> has_letters_{false};
  std::atomic<bool> nudged_{false};
  bool ignores_hints_ = false;
  bool answer_expected_ = false;  // since the last glance
  std::uint32_t hints_ = 0;       // since the last lease
  std::uint32_t hints_for_lease_;
  std::uint32_t finds_ = 0;  // by pollers, since a lease began or ended
  std::uint32_t finds_for_lease_;
  Review last_review_{};
  support::Clock::duration spin_limit_;
  support::Clock::time_point awake_until_{};
  bool stands_in_ = false;  // at the next turn too
  std::uint64_t polls_at_stand_in_ = 0;
  std::uint32_t hand_overs_ = 0;
  TaggedList<Source, ActiveTag> resting_;  // idle and armed, and glanced at in turn
  TaggedList<Source, DueTag> due_;
  const support::Strand& strand_;
  support::Task service_;
  support::Timer review_;
  std::mutex& inbox_mutex_;
  TaggedList<Letter, InboxTag> inbox_;
};

}  // namespace dapl::soft
