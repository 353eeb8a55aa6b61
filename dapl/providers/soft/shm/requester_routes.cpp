// The way that a write, read or atomic takes, and what the requester does when it lies waiting.
#include "dapl/providers/soft/shm/direct.hpp"
#include "dapl/providers/soft/shm/requester.hpp"

namespace dapl::soft::shm {
namespace {

using namespace std::chrono_literals;
using transport::Opcode;
using Duration = support::Clock::duration;

// Up to this size a request that finds slots unconsumed follows them, rather than wait.
constexpr std::uint32_t kLongestFollower = 8 * 1024;

// The peer gets this long to take a slot, and the time of copying all that waits directly.
constexpr auto kPatienceWithPoller = 1us;
constexpr auto kPatienceWithSleeper = 50us;
constexpr auto kGreatestPatience = 250us;
// By then the peer's lease has ended by itself.
constexpr auto kLastNudge = 8ms;
// A timer costs a wake-up, and few offers need it.
constexpr auto kShortestTimer = 200us;
constexpr std::uint32_t kPollsPerLook = 16;
// A program that polls slowly may be sharing its CPU, and so may the peer, which a nudge would only
// deprive of more.
constexpr std::uint32_t kPollsBeforeNudge = 64;
// The threads may have moved since the streams were gauged.
constexpr std::uint32_t kUnofferedPerSample = 32;

}  // namespace

[[gnu::noinline]] Requester::Route Requester::choose_route(const Work& work) {
  const std::uint32_t length = work.buffers.length;
  if (length == 0) return Route::Slots;
  const bool is_short = length <= kLongestFollower;
  if (wire_.peer_memory.shares_pages() && touches_shared_pages(wire_, work)) [[unlikely]] {
    const bool slots = is_short && (work.opcode == Opcode::WriteWithImmediate || !is_alone());
    return slots ? Route::Slots : Route::Direct;
  }
  if (work.opcode != Opcode::Write && work.opcode != Opcode::Read) return Route::Slots;
  if (!wire_.peer_memory.allows(work.fetches() ? Direction::FromPeer : Direction::ToPeer)) {
    return Route::Slots;
  }
  if (may_offer() && wants_offer(work)) {
    sees_through_ =
        in_post_ && wire_.pair->waiting() == 1 &&
        (may_be_forgotten(work.flags) || (wire_.armed && wire_.pair->started() == 0 &&
                                          wire_.peer_attends() && !router_.expects_run()));
    router_.note_offer(length, wire_.pair->started() != 0);
    return Route::Offer;
  }
  wire_.knock();
  take_knock();
  if (!is_short || is_alone() || !is_consumed(one_sided_end_)) return Route::Direct;
  return Route::Slots;
}

bool Requester::may_offer() {
  if (has_void_slots_) [[unlikely]] {
    refresh();
    if (!is_consumed(void_end_)) return false;
    has_void_slots_ = false;
  }
  if (wire_.armed) {
    const std::uint32_t sleeps = wire_.pair->progress().hand_overs();
    if (std::exchange(sleeps_seen_, sleeps) != sleeps) router_.note_sleep();
  }
  return !router_.shuns_offers();
}

bool Requester::wants_offer(const Work& work) {
  const std::uint32_t length = work.buffers.length;
  const bool is_long = Pace::pull_beats_copy(length);
  const bool is_quicker = work.fetches() ? wire_.gauge.pace().beats_copy(length)
                                         : is_long || wire_.outward_pace().beats_copy(length);
  const bool follows = !is_consumed(one_sided_end_);
  // Each part of a longer response would ring for this side.
  const bool is_quiet = !wire_.armed || !work.fetches() || length <= kFragmentSize;
  if (wire_.peer_attends() && is_quiet && (is_quicker || ++unoffered_ % kUnofferedPerSample == 0))
    return true;
  // A run hides the pace of the stream only for short requests.
  if (is_long && !is_quicker) return false;
  if (follows) return true;
  router_.note_unattended(work.buffers.length,
                          last_was_signalled_ && !wire_.pair->has_untaken_completion());
  return router_.expects_run();
}

// A knock shows that the peer copies directly, which it may be doing in reply.
void Requester::take_knock() {
  if (wire_.bell == nullptr) return;
  wire_.bell->take_knock();
  if (std::exchange(knocks_seen_, wire_.bell->knocks()) != wire_.bell->knocks()) {
    wire_.reply.note_peer_write();
  }
}

// In a ping-pong, a write that the kernel has copied completes at a poll. That finds the reply if
// it is an offer, which the peer makes once such polls have earned a lease.
bool Requester::leaves_completion_to_poll(const Work& work) {
  if (work.opcode != Opcode::Write || (work.flags & transport::kSignalled) == 0 ||
      wire_.peer_memory.shares_pages() || wire_.pair->waiting() != 1 || !wire_.reply.peer_wrote()) {
    return false;
  }
  wire_.owner.keep_polling();
  wire_.pair->progress().note_hint();
  wire_.was_told = false;
  wire_.reply.note_own_write(0);
  take_knock();
  return !wire_.armed;
}

// Stays with the one outstanding offer for about as long as copying it would take, and then
// withdraws it. So it needs no later call, no notification and no timer.
[[gnu::noinline]] void Requester::see_through() {
  QueuePair& pair = *wire_.pair;
  const std::uint32_t length = std::min(pair.started_request(0).buffers.length, kLongestCopy);
  const auto end =
      support::Clock::now() + kPatienceWithPoller + 2 * Router::time_of(Router::weight(length));
  const auto is_outstanding = [&] { return !pair.ended() && pair.started() + pair.waiting() != 0; };
  wire_.reply.cancel();
  while (is_outstanding() && support::Clock::now() < end) {
    burst_ = 0;
    wire_.owner.serve_peer();  // which may be doing the same
    if (pair.ended()) return;
    run_errand();
    reap();
    transmit();
    support::cpu_relax();
  }
  sees_through_ = false;
  if (!is_outstanding()) return pair.progress().note_hint();
  if (!withdraw() && last_slot_ == LastSlot::Silent) emit_nothing();
}

// Before a one-sided request, with none outstanding, comes to depend on the peer.
void Requester::begin_waiting() {
  wire_.woke_peer = false;
  delay_.reset();
  wire_.owner.keep_polling();
}

// Returns whether it did something. A poller looks at the clock now and then, and a timer stands in
// where there is none.
[[gnu::noinline]] bool Requester::mind_delay() {
  if (is_consumed(one_sided_end_) && route_ == Route::Undecided) return false;
  // The first looks come early, for a program that polls slowly.
  idle_polls_ = delay_ ? idle_polls_ + 1 : 0;
  if (!wire_.armed && idle_polls_ % kPollsPerLook != 0 && idle_polls_ != 2) return false;
  const support::Clock::time_point now = support::Clock::now();
  if (delay_ && now >= std::min(delay_->withdrawal, delay_->due)) refresh();
  if (wire_.pair->ended()) return false;
  if (!delay_ || delay_->consumed != consumed_) {
    delay_ = begin_delay(now);
    idle_polls_ = 0;
  } else if (now >= delay_->withdrawal) {
    delay_->withdrawal = support::Clock::time_point::max();
    if (withdraw()) return true;
  } else if (now >= delay_->due &&
             (idle_polls_ >= kPollsBeforeNudge || now - delay_->since >= kShortestTimer)) {
    const Duration waited = std::min<Duration>(now - delay_->since, kLastNudge);
    delay_->due = waited < kLastNudge ? now + std::max<Duration>(waited, kPatienceWithSleeper)
                                      : support::Clock::time_point::max();
    if (wire_.woke_peer) router_.note_starvation(waited - std::exchange(delay_->counted, waited));
    if (withdraw()) return true;
    if (!std::exchange(delay_->nudged, true) && !wire_.woke_peer && !is_consumed(offers_end_)) {
      router_.note_neglect(wire_.pair->started(), wire_.pair->started_request(0).buffers.length);
    }
    wire_.owner.nudge_peer();
  }
  // The peer may be suspended, and only this side can carry out an offer then.
  if (wire_.armed && !is_consumed(offers_end_) &&
      delay_->due != support::Clock::time_point::max()) {
    wire_.owner.poll_after(std::max<Duration>(delay_->due - now, kShortestTimer));
  }
  return false;
}

// A slot is taken at once or not at all, but then its bytes take their time.
Requester::Delay Requester::begin_delay(support::Clock::time_point now) const {
  const QueuePair& pair = *wire_.pair;
  const std::uint32_t requests = pair.started() + (offset_ != 0 ? 1 : 0);
  const std::uint32_t longest_step = pulled_ ? kLongestCopy : kFragmentSize;
  std::uint64_t weight = 0;
  for (std::uint32_t age = 0; age < std::min(requests, kSlots); ++age) {
    weight += Router::weight(std::min(pair.started_request(age).buffers.length, longest_step));
  }
  const auto after = [&](std::uint64_t bytes) {
    const Duration first = wire_.woke_peer ? kPatienceWithSleeper : kPatienceWithPoller;
    return now + std::min<Duration>(first + Router::time_of(bytes), kGreatestPatience);
  };
  return {.consumed = consumed_,
          .since = now,
          .withdrawal = after(wire_.woke_peer ? weight : requests * Router::weight(0)),
          .due = after(weight)};
}

// Takes back all that the peer has not consumed, if those are offers and it has begun none. They
// start over, directly.
bool Requester::withdraw() {
  QueuePair& pair = *wire_.pair;
  if (has_void_slots_ || fetched_ != 0) return false;
  // A read may be consumed before its response shows.
  if (pair.started() != 0 &&
      is_consumed(static_cast<std::uint32_t>(pair.started_request(0).mark))) {
    return false;
  }
  std::uint64_t untaken = 0;
  std::uint32_t offset = 0;
  std::uint32_t payload = payload_head_;
  for (std::uint32_t position = consumed_; position != head_; ++position) {
    const Slot& slot = wire_.own_slots[position % kSlots];
    const std::uint8_t type = __atomic_load_n(&slot.type, __ATOMIC_RELAXED);
    payload -= size_in_stream(__atomic_load_n(&slot.size, __ATOMIC_RELAXED));
    if ((type & kOffer) != 0) {
      if (untaken++ == 0) offset = __atomic_load_n(&slot.offset, __ATOMIC_RELAXED);
    } else if (static_cast<SlotKind>(type & kKindMask) != SlotKind::Nothing) {
      return false;
    }
  }
  if (untaken == 0 || offset >= pair.started_request(0).buffers.length) return false;
  std::uint64_t taken = offers_ - untaken;
  if (!wire_.peer.offers_taken.compare_exchange_strong(taken, offers_)) return false;

  router_.note_neglect(pair.started(), pair.started_request(0).buffers.length);
  pair.unstart_requests();
  has_void_slots_ = true;
  void_end_ = head_;
  one_sided_end_ = offers_end_ = consumed_;
  last_slot_ = LastSlot::Void;
  delay_.reset();
  offset_ = offset;
  const bool rewrote_any = offset == 0 && rewrite_from_slots(payload);
  route_ = rewrote_any ? Route::Undecided : Route::Direct;
  transmit();
  return true;
}

// A device takes a short write's bytes at its post, and programs count on that. So withdrawn writes
// of one slot are copied from there. `payload` is where the first one's is, if in the stream.
bool Requester::rewrite_from_slots(std::uint32_t payload) {
  QueuePair& pair = *wire_.pair;
  const std::uint32_t before = pair.waiting();
  for (std::uint32_t position = consumed_; position != head_ && pair.waiting() != 0; ++position) {
    const Slot slot = wire_.own_slots[position % kSlots];
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (kind_of(slot) == SlotKind::Nothing) continue;
    const Work& work = pair.started_request(0);
    const std::uint32_t start = payload % kStreamSize;
    payload += size_in_stream(slot.size);
    if (work.opcode != Opcode::Write || kind_of(slot) != SlotKind::Write ||
        slot.size != work.buffers.length || size_in_stream(slot.size) > kStreamSize - start) {
      break;
    }
    const std::byte* bytes =
        slot.size <= kInlineSize ? slot.data.data() : &wire_.own_streams.payload[start];
    const transport::Segment kept{reinterpret_cast<std::uintptr_t>(bytes), slot.size, 0};
    const Transfer transfer{
        Direction::ToPeer, {&kept, 1, slot.size}, work.remote_key, work.remote_address};
    while (offset_ < slot.size && transfer_directly(wire_, transfer, offset_) == Copy::Done) {
    }
    if (offset_ < slot.size) break;
    offset_ = 0;
    burst_ += kBytesPerCall;
    router_.note_direct(slot.size);
    pair.start_request();
    pair.complete_request();
  }
  return pair.waiting() != before;
}

}  // namespace dapl::soft::shm
