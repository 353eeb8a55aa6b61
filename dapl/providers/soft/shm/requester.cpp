#include "dapl/providers/soft/shm/requester.hpp"

#include "dapl/providers/soft/shm/direct.hpp"

namespace dapl::soft::shm {
namespace {

using transport::Opcode;

constexpr std::uint32_t kLongestAtOnce = 4096;
// From so many outstanding writes, the peer lets more gather.
constexpr std::uint32_t kShortestRun = 16;
// Only so many long offers are out at once, so that a peer that falls behind holds up no more.
constexpr std::uint32_t kMostPulledOffers = 2;

// How early a run claims its cache lines.
constexpr std::uint32_t kSlotsAhead = 8;

// Nobody waits for an unsignalled request, so its end wakes no thread.
std::uint8_t notify_flag(std::uint8_t request_flags) {
  return (request_flags & transport::kSignalled) != 0 ? kNotify : 0;
}

}  // namespace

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
      (offers && (has_void_slots_ || router_.shuns_offers() || may_be_forgotten(write.flags))) ||
      peer.shares_pages() || wire_.peer_closed()) {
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
  if (!wire_.reply.peer_wrote() && head_ - consumed_ < kSlots - kSlotsAhead) {
    prefetch_for_writing(&wire_.own_slots[(head_ + kSlotsAhead) % kSlots]);
  }
  const std::uint32_t outstanding = wire_.pair->started();
  publish(slot, SlotKind::Write,
          notify_flag(write.flags) | (offers ? kOffer : 0) |
              (outstanding >= kShortestRun ? kInRun : 0));

  const bool follows = outstanding != 0;
  if (!follows) begin_waiting();
  if (length > kInlineSize) wire_.owner.on_memory_used();
  last_was_signalled_ = (write.flags & transport::kSignalled) != 0;
  one_sided_end_ = head_;
  if (offers) {
    ++offers_;
    offers_end_ = head_;
    router_.note_offer(length, follows);
  }
  wire_.reply.note_own_write(length);
  return head_;
}

// Starting requests

void Requester::on_posted() {
  if (backlog_) return;
  burst_ = 0;
  wire_.reply.cancel();
  if (wire_.pair->started() != 0 && (is_consumed(one_sided_end_) || !wire_.peer_attends())) {
    reap();
  }
  in_post_ = true;
  transmit();
  in_post_ = false;
  if (sees_through_ && !wire_.pair->ended()) [[unlikely]] {
    see_through();
  }
  sees_through_ = false;
  if (wire_.armed && may_be_held_up() && !wire_.pair->ended()) {
    ask_for_notification();
    if (!delay_ || delay_->consumed != consumed_) mind_delay();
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

[[gnu::noinline]] Step Requester::advance_one_sided(Work& work) {
  const bool is_new = route_ == Route::Undecided;
  if (is_new) {
    route_ = choose_route(work);
    if (wire_.pair->ended()) return Step::Blocked;
  }
  if (route_ == Route::Direct && is_alone()) return advance_directly(work);
  if (is_new && wire_.pair->started() == 0) begin_waiting();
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
                              sees_through_ ? 0 : notify_flag(work.flags));
  if (step != Step::Finished) return step;
  if (immediate) ++credits_used_;
  if (!immediate && work.buffers.length <= kFragmentSize)
    wire_.reply.note_own_write(work.buffers.length);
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
    begin_waiting();
    return Step::Advanced;
  }
  work.mark = leaves_completion_to_poll(work) ? consumed_ : head_ | kNeedsNoAnswer;
  return Step::Finished;
}

}  // namespace dapl::soft::shm
