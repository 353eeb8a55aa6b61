#include "dapl/providers/soft/shm/requester.hpp"

#include "dapl/providers/soft/shm/direct.hpp"

namespace dapl::soft::shm {
namespace {

using transport::Opcode;

// One in so many pulls has a tail from which the peer can gauge the stream.
constexpr std::uint32_t kPullsPerSample = 4;
constexpr std::uint32_t kLongestAtOnce = 4096;
constexpr std::uint32_t kShortestStream = 16;
// Only so many long offers are out at once, so that a peer that falls behind holds up no more.
constexpr std::uint32_t kMostPulledOffers = 2;

// How early a stream claims its cache lines.
constexpr std::uint32_t kSlotsAhead = 8;
constexpr std::uint32_t kMostClaimed = 32 * 1024;
constexpr std::uint32_t kClaimedPerPoll = 512;

std::uint8_t wake_flag(std::uint8_t request_flags) {
  return (request_flags & transport::kSolicited) != 0 ? kWakes : 0;
}

// Nobody waits for the others, so no thread is woken when they are done.
std::uint8_t notify_flag(std::uint8_t request_flags) {
  return (request_flags & transport::kSignalled) != 0 ? kNotify : 0;
}

}  // namespace

// The ring

void Requester::refresh() {
  const std::uint32_t consumed = wire_.peer.consumed.load(std::memory_order_acquire);
  const std::uint32_t payload = wire_.peer.payload_consumed.load(std::memory_order_acquire);
  if (head_ - consumed > head_ - consumed_ ||
      payload_head_ - payload > payload_head_ - payload_consumed_ || payload != padded(payload))
      [[unlikely]] {
    return wire_.pair->fail(kCorrupt);
  }
  if (consumed != consumed_) wire_.inward.acquire();
  consumed_ = consumed;
  payload_consumed_ = payload;
  wire_.note_credits(wire_.peer.credits.load(std::memory_order_relaxed));
}

// A send that is sure of a receive needs no answer.
inline bool Requester::has_credit() {
  const auto left = [this] {
    return static_cast<std::int32_t>(wire_.peer_credits - credits_used_);
  };
  if (left() <= 0) [[unlikely]] {
    refresh();
  }
  return left() > 0;
}

inline Slot* Requester::free_slot() {
  // One short of full, so that publish() knows whether it fills the ring.
  if (head_ - consumed_ >= kSlots - 1) [[unlikely]] {
    refresh();
    if (head_ - consumed_ == kSlots) return nullptr;
  }
  return &wire_.own_slots[head_ % kSlots];
}

std::uint32_t Requester::payload_room() {
  if (payload_head_ - payload_consumed_ > kStreamSize - 2 * kFragmentSize) refresh();
  return kStreamSize - (payload_head_ - payload_consumed_);
}

inline std::byte* Requester::take_payload(std::uint32_t size) {
  std::byte* const start = wire_.own_streams.payload.data() + payload_head_ % kStreamSize;
  payload_head_ += padded(size);
  recent_payload_ = std::min(recent_payload_ + padded(size), kMostClaimed);
  claimed_payload_ = 0;
  return start;
}

// The next message is probably as long as the last. Its lines can leave the peer's cache while this
// side waits, a few at each poll.
[[gnu::noinline]] void Requester::claim_payload_lines() {
  const std::uint32_t room = kStreamSize - (payload_head_ - payload_consumed_);
  const std::uint32_t wanted = std::min(recent_payload_, room);
  for (const std::uint32_t end = std::min(claimed_payload_ + kClaimedPerPoll, wanted);
       claimed_payload_ < end; claimed_payload_ += support::kCacheLine) {
    prefetch_for_writing(
        &wire_.own_streams.payload[(payload_head_ + claimed_payload_) % kStreamSize]);
  }
  if (claimed_payload_ >= wanted) recent_payload_ = 0;
}

inline void Requester::publish(Slot& slot, SlotKind kind, std::uint8_t flags) {
  if (head_ - consumed_ == kSlots - 1) flags |= kNotify;
  last_slot_ = (flags & kNotify) != 0 ? LastSlot::Notifies : LastSlot::Silent;
  slot.type = static_cast<std::uint8_t>(kind) | flags;
  slot.credits = wire_.own_credits();
  wire_.outward.release();
  std::atomic_ref(slot.stamp).store(stamp_of(head_++), std::memory_order_release);
  wire_.likely_reply = &wire_.own_slots[head_ % kSlots];
  wire_.notify();
}

// Requests that need no copy kept

bool Requester::complete_at_once(const transport::Request& request) {
  if (request.opcode == Opcode::Send) return request.length <= kInlineSize && send_at_once(request);
  return request.opcode == Opcode::Write && write_at_once(request);
}

inline bool Requester::send_at_once(const transport::Request& request) {
  if (request.segment_count > 1 || !has_credit()) return false;
  Slot* slot = free_slot();
  if (slot == nullptr) return false;
  if (request.segment_count != 0) {
    copy_bytes(slot->data.data(),
               reinterpret_cast<const std::byte*>(request.segments->virtual_address),
               request.length);
  }
  slot->size = static_cast<std::uint16_t>(request.length);
  slot->length = request.length;
  slot->offset = 0;
  ++credits_used_;
  if (head_ - consumed_ < kSlots - kSlotsAhead &&
      std::exchange(receives_at_last_send_, wire_.receives_used) == wire_.receives_used) {
    prefetch_for_writing(&wire_.own_slots[(head_ + kSlotsAhead) % kSlots]);
  }
  publish(*slot, SlotKind::Send, kCredited | wake_flag(request.flags));
  // A peer that closes drains the slots afterwards. If it has closed, nothing is sent again.
  return !wire_.peer_closed() || drained();
}

[[gnu::noinline]] bool Requester::write_at_once(const transport::Request& request) {
  PeerMemory& peer = wire_.peer_memory;
  return peer.wrote_last(request.remote_key) && request.segment_count == 1 && request.length != 0 &&
         request.length <= kLongestCopy && drained() &&
         peer.write_again(wire_.peer_domain,
                          {request.remote_key, request.remote_address, request.length},
                          reinterpret_cast<const std::byte*>(request.segments->virtual_address));
}

// The common case of advance_one_sided(): a short write between two pollers.
std::optional<std::uint32_t> Requester::start_at_once(const transport::Request& write) {
  const std::uint32_t length = write.length;
  const PeerMemory& peer = wire_.peer_memory;
  const bool offers = peer.allows(Direction::ToPeer);
  if (wire_.armed || wire_.peer.armed.load(std::memory_order_relaxed) != 0 ||
      write.segment_count != 1 || length - 1 >= kLongestAtOnce ||
      (write.flags & transport::kFence) != 0 || head_ - consumed_ >= kSlots - 1 ||
      (offers && (has_void_slots_ || router_.shuns_offers())) || peer.shares_pages() ||
      wire_.peer_closed()) {
    return std::nullopt;
  }
  Slot& slot = wire_.own_slots[head_ % kSlots];
  std::byte* to = slot.data.data();
  if (length > kInlineSize) {
    const std::uint32_t start = payload_head_ % kStreamSize;
    if (payload_head_ - payload_consumed_ > kStreamSize - 2 * kFragmentSize ||
        length > kStreamSize - start) {
      return std::nullopt;
    }
    to = take_payload(length);
  }
  copy_bytes(to, reinterpret_cast<const std::byte*>(write.segments->virtual_address), length);
  slot.size = static_cast<std::uint16_t>(length);
  slot.length = length;
  slot.offset = 0;
  slot.key = write.remote_key;
  slot.immediate = wire_.own_consumed;
  slot.address = write.remote_address;
  if (!wire_.peer_writes && head_ - consumed_ < kSlots - kSlotsAhead) {
    prefetch_for_writing(&wire_.own_slots[(head_ + kSlotsAhead) % kSlots]);
  }
  const std::uint32_t outstanding = wire_.pair->started();
  publish(slot, SlotKind::Write,
          notify_flag(write.flags) | (offers ? kOffer : 0) |
              (outstanding >= kShortestStream ? kInStream : 0));

  const bool follows = outstanding != 0;
  if (!follows) begin_run();
  if (length > kInlineSize) wire_.owner.on_memory_used();
  last_was_signalled_ = (write.flags & transport::kSignalled) != 0;
  one_sided_end_ = head_;
  if (offers) {
    ++offers_;
    offers_end_ = head_;
    router_.note_offer(length, follows);
  }
  expect_answer(length);
  return head_;
}

// Starting requests

void Requester::on_posted() {
  if (backlog_) return;
  burst_ = 0;
  expect_no_answer();
  if (wire_.pair->started() != 0 && !wire_.peer_attends()) reap();
  transmit();
  if (wire_.armed && !wire_.pair->ended()) {
    ask_for_notification();
    if (!delay_) mind_delay();
  }
  note_burst();
}

bool Requester::transmit() {
  QueuePair& pair = *wire_.pair;
  bool worked = false;
  backlog_ = false;
  while (Work* work = pair.next_request()) {
    if (wire_.peer_closed()) break;
    if (burst_ >= kBurstBytes) {
      backlog_ = true;
      wire_.owner.poll_again();
      break;
    }
    const Step step = advance(*work);
    if (step == Step::Blocked || pair.ended()) break;
    burst_ += kBytesPerStep;
    worked = true;
    if (step != Step::Finished) continue;
    offset_ = 0;
    route_ = Route::Undecided;
    last_was_signalled_ = (work->flags & transport::kSignalled) != 0;
    pair.start_request();
    if (pair.started() == 1 && (work->mark & kNeedsNoAnswer) != 0) pair.complete_request();
  }
  return worked;
}

Step Requester::advance(Work& work) {
  const bool sends = work.opcode == Opcode::Send || work.opcode == Opcode::SendWithInvalidate;
  return sends ? advance_send(work) : advance_one_sided(work);
}

inline bool Requester::is_worth_pulling(const Work& work) const {
  return work.buffers.length >= kShortestGauged && wire_.peer_memory.peer_pulls() &&
         !wire_.outward_pace().beats_pull(work.buffers.length);
}

Step Requester::advance_send(Work& work) {
  if (offset_ == 0) {
    pulled_ = is_worth_pulling(work);
    credited_ = !pulled_ && has_credit();
  }
  const SlotKind kind = work.opcode == Opcode::Send ? SlotKind::Send : SlotKind::SendWithInvalidate;
  const std::uint8_t behind_others = wire_.pair->started() != 0 ? notify_flag(work.flags) : 0;
  const Step step = emit_part(work, kind, credited_ ? kCredited | behind_others : kNotify);
  if (step == Step::Finished) {
    ++credits_used_;
    if (credited_ && !wire_.peer_closed()) work.mark |= kNeedsNoAnswer;
  }
  return step;
}

// Before a one-sided request, with none outstanding, comes to depend on the peer.
inline void Requester::begin_run() {
  wire_.woke_peer = false;
  delay_.reset();
  wire_.owner.keep_polling();
}

Step Requester::advance_one_sided(Work& work) {
  const bool is_new = route_ == Route::Undecided;
  if (is_new) {
    route_ = choose_route(work);
    if (wire_.pair->ended()) return Step::Blocked;
  }
  if (route_ == Route::Direct && is_alone()) return advance_directly(work);
  if (is_new && wire_.pair->started() == 0) begin_run();
  if (route_ == Route::Direct) return Step::Blocked;
  const Step step = work.fetches() ? emit_fetch(work) : advance_write(work);
  one_sided_end_ = head_;
  if (route_ == Route::Offer) offers_end_ = head_;
  return step;
}

Step Requester::advance_write(Work& work) {
  if (offset_ == 0) pulled_ = is_worth_pulling(work) && wire_.peer_memory.allows(Direction::ToPeer);
  if (pulled_ && route_ == Route::Offer && wire_.pair->started() >= kMostPulledOffers) {
    return Step::Blocked;
  }
  const bool immediate = work.opcode == Opcode::WriteWithImmediate;
  const Step step = emit_part(work, immediate ? SlotKind::WriteWithImmediate : SlotKind::Write,
                              notify_flag(work.flags));
  if (step != Step::Finished) return step;
  if (immediate) ++credits_used_;
  if (!immediate && work.buffers.length <= kFragmentSize) expect_answer(work.buffers.length);
  return step;
}

Step Requester::advance_directly(Work& work) {
  const bool reads = work.opcode == Opcode::Read;
  Copy result = Copy::Declined;
  if (reads || !work.fetches()) {
    const std::uint32_t before = offset_;
    result = transfer_directly(wire_,
                               {reads ? Direction::FromPeer : Direction::ToPeer, work.buffers,
                                work.remote_key, work.remote_address},
                               offset_);
    burst_ += std::max(offset_ - before, kBytesPerCall);
  } else if (apply_atomic_directly(wire_, work)) {
    result = Copy::Done;
    offset_ = work.buffers.length;
  }
  if (result == Copy::Fault) {
    wire_.pair->fail_request(work, DAT_DTO_ERR_REMOTE_ACCESS, kUnmapped);
    return Step::Blocked;
  }
  if (result == Copy::Done && offset_ < work.buffers.length) return Step::Advanced;
  router_.note_direct(work.buffers.length);
  if (result == Copy::Declined || work.opcode == Opcode::WriteWithImmediate) {
    route_ = Route::Slots;
    pulled_ = false;
    begin_run();
    return Step::Advanced;
  }
  work.mark = leaves_completion_to_poll(work) ? consumed_ : head_ | kNeedsNoAnswer;
  return Step::Finished;
}

// A request may be held up by slots that bring no notification, and no poller would see them go.
void Requester::ask_for_notification() {
  if (wire_.pair->waiting() == 0 || backlog_ || last_slot_ != LastSlot::Silent ||
      consumed_ == head_)
    return;
  Slot* slot = free_slot();
  if (slot == nullptr) return;
  slot->size = 0;
  publish(*slot, SlotKind::Nothing, kNotify);
}

inline std::uint8_t Requester::offer_flag() {
  if (route_ != Route::Offer) return 0;
  ++offers_;
  return kOffer;
}

// The next slot of a send or write. The tail always travels in one, which makes it land last.
inline Step Requester::emit_part(Work& work, SlotKind kind, std::uint8_t last_flags) {
  std::uint32_t limit = work.buffers.length - offset_;
  if (pulled_ && limit > kLeastSample) {
    const bool samples = pulls_ % kPullsPerSample == 0 && work.buffers.length <= kLongestGauged;
    const Piece part =
        work.buffers.piece(offset_, limit - (samples ? kLeastSample : std::uint32_t{kLongestTail}));
    if (part.size >= kShortestGauged - kLeastSample) return emit_pull(work, part);
    limit = part.size;
  }
  return emit_fragment(work, kind, limit, last_flags);
}

Step Requester::emit_pull(Work& work, const Piece& part) {
  Slot* slot = free_slot();
  if (slot == nullptr) return Step::Blocked;
  slot->size = 0;
  slot->length = work.buffers.length;
  slot->offset = std::exchange(offset_, offset_ + part.size);
  slot->key = part.key;
  slot->immediate = part.size;
  slot->address = reinterpret_cast<std::uintptr_t>(part.memory);
  ++pulls_;
  const Sink sink{work.remote_address, work.remote_key};
  std::memcpy(slot->data.data(), &sink, sizeof sink);
  publish(*slot, work.writes() ? SlotKind::PullWrite : SlotKind::Pull, offer_flag());
  return Step::Advanced;
}

// Sends up to `limit` bytes from offset_. kCredited in `last_flags` goes on every fragment.
Step Requester::emit_fragment(Work& work, SlotKind kind, std::uint32_t limit,
                              std::uint8_t last_flags) {
  Slot* slot = free_slot();
  if (slot == nullptr) return Step::Blocked;
  std::uint8_t flags = last_flags & kCredited;
  std::uint32_t size = limit;
  std::byte* to = slot->data.data();
  if (size > kInlineSize) {
    // The fragment that leaves no room for another asks to be told when there is room again.
    const std::uint32_t room = payload_room();
    if (room < kFragmentSize) return Step::Blocked;
    const std::uint32_t start = payload_head_ % kStreamSize;
    size = std::min({size, kFragmentSize, kStreamSize - start});
    to = take_payload(size);
    if (room - padded(size) < kFragmentSize) flags |= kNotify;
    // So does one in each quarter of a busy stream, to be refilled before it runs dry.
    if (room < kStreamSize / 2 && payload_head_ % (kStreamSize / 4) < size) flags |= kNotify;
    wire_.owner.on_memory_used();
  }
  work.buffers.gather(offset_, to, size);
  slot->size = static_cast<std::uint16_t>(size);
  slot->length = work.buffers.length;
  slot->offset = std::exchange(offset_, offset_ + size);
  slot->key = work.remote_key;
  slot->immediate = kind == SlotKind::Write ? wire_.own_consumed : work.immediate;
  slot->address = work.remote_address;
  flags |= offer_flag();
  const bool last = offset_ == work.buffers.length;
  publish(*slot, kind, last ? flags | last_flags | wake_flag(work.flags) : flags);
  work.mark = head_;
  burst_ += size;
  return last ? Step::Finished : Step::Advanced;
}

Step Requester::emit_fetch(Work& work) {
  Slot* slot = free_slot();
  if (slot == nullptr) return Step::Blocked;
  slot->size = 0;
  slot->length = work.buffers.length;
  slot->offset = 0;
  slot->key = work.remote_key;
  slot->address = work.remote_address;
  std::memcpy(slot->data.data(), &work.operand, sizeof work.operand);
  std::memcpy(slot->data.data() + sizeof work.operand, &work.swap, sizeof work.swap);
  const SlotKind atomic =
      work.opcode == Opcode::FetchAdd ? SlotKind::FetchAdd : SlotKind::CompareSwap;
  publish(*slot, work.opcode == Opcode::Read ? SlotKind::Read : atomic, kNotify | offer_flag());
  work.mark = head_;
  return Step::Finished;
}

}  // namespace dapl::soft::shm
