#include "dapl/providers/soft/shm/requester.hpp"

#include "dapl/providers/soft/shm/direct.hpp"

namespace dapl::soft::shm {
namespace {

using transport::Opcode;

// From this size one copy by the kernel beats two through the payload stream.
constexpr std::uint32_t kShortestPull = 32 * 1024;
// Up to this size a request that finds slots unconsumed follows them, rather than wait.
constexpr std::uint32_t kLongestFollower = 8 * 1024;

// How early a stream of sends claims its cache lines.
constexpr std::uint32_t kSlotsAhead = 8;

std::uint8_t wake_flag(std::uint8_t request_flags) {
  return (request_flags & transport::kSolicited) != 0 ? kWakes : 0;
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

inline void Requester::publish(Slot& slot, SlotKind kind, std::uint8_t flags) {
  if (head_ - consumed_ == kSlots - 1) flags |= kNotify;
  last_notifies_ = (flags & kNotify) != 0;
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
  if (request.length == 0 || request.length > kLongestCopy || !drained()) return false;
  return (request.segment_count == 1 &&
          wire_.peer_memory.write_again(
              wire_.peer_domain, {request.remote_key, request.remote_address, request.length},
              reinterpret_cast<const std::byte*>(request.segments->virtual_address))) ||
         write_afresh(request);
}

[[gnu::noinline]] bool Requester::write_afresh(const transport::Request& request) {
  const Transfer transfer{Direction::ToPeer,
                          {request.segments, request.segment_count, request.length},
                          request.remote_key,
                          request.remote_address};
  std::uint32_t offset = 0;
  while (transfer_directly(wire_, transfer, offset) == Copy::Done) {
    if (offset == request.length) return true;
  }
  offset_ = offset;
  return false;
}

// Starting requests

void Requester::on_posted() {
  if (backlog_) return;
  burst_ = 0;
  transmit();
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
    by_slots_ = false;
    pair.start_request();
    if (pair.started() == 1 && (work->mark & kNeedsNoAnswer) != 0) pair.complete_request();
  }
  return worked;
}

Step Requester::advance(Work& work) {
  const bool sends = work.opcode == Opcode::Send || work.opcode == Opcode::SendWithInvalidate;
  return sends ? advance_send(work) : advance_one_sided(work);
}

Step Requester::advance_send(Work& work) {
  const std::uint32_t length = work.buffers.length;
  if (offset_ == 0) {
    pulled_ = length >= kShortestPull && wire_.peer_memory.peer_pulls();
    credited_ = !pulled_ && has_credit();
  }
  std::uint32_t limit = length - offset_;
  // The tail always travels in a slot, which makes it land last.
  if (pulled_ && limit > kLongestTail) {
    const Piece part = work.buffers.piece(offset_, limit - std::uint32_t{kLongestTail});
    limit = part.size;
    if (part.size >= kShortestPull - kLongestTail) {
      Slot* slot = free_slot();
      if (slot == nullptr) return Step::Blocked;
      slot->size = 0;
      slot->length = length;
      slot->offset = std::exchange(offset_, offset_ + part.size);
      slot->key = part.key;
      slot->immediate = part.size;
      slot->address = reinterpret_cast<std::uintptr_t>(part.memory);
      publish(*slot, SlotKind::Pull, 0);
      return Step::Advanced;
    }
  }
  const SlotKind kind = work.opcode == Opcode::Send ? SlotKind::Send : SlotKind::SendWithInvalidate;
  const Step step = emit_fragment(work, kind, limit, credited_ ? kCredited : kNotify);
  if (step == Step::Finished) {
    ++credits_used_;
    if (credited_ && !wire_.peer_closed()) work.mark |= kNeedsNoAnswer;
  }
  return step;
}

Step Requester::advance_one_sided(Work& work) {
  const std::uint32_t length = work.buffers.length;
  const bool immediate = work.opcode == Opcode::WriteWithImmediate;
  if (!by_slots_ && offset_ < length) {
    const PeerMemory& peer = wire_.peer_memory;
    const bool is_short = length <= kLongestFollower;
    const Direction direction = work.fetches() ? Direction::FromPeer : Direction::ToPeer;
    const bool possible = peer.shares_pages() || peer.allows(direction);
    if (possible && !(immediate && is_short)) {
      // Otherwise it could overtake an earlier request.
      if (wire_.pair->started() == 0 && drained()) return advance_directly(work);
      if (!is_short) return await_drain();
    }
    by_slots_ = true;
  }
  if (work.fetches()) return emit_fetch(work);
  const Step step = emit_fragment(work, immediate ? SlotKind::WriteWithImmediate : SlotKind::Write,
                                  length - offset_, kNotify);
  if (step == Step::Finished && immediate) ++credits_used_;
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
  by_slots_ = result == Copy::Declined;
  if (offset_ < work.buffers.length || work.opcode == Opcode::WriteWithImmediate) {
    return Step::Advanced;
  }
  work.mark = head_ | kNeedsNoAnswer;
  return Step::Finished;
}

Step Requester::await_drain() {
  if (last_notifies_) return Step::Blocked;
  Slot* slot = free_slot();
  if (slot == nullptr) return Step::Blocked;
  slot->size = 0;
  publish(*slot, SlotKind::Nothing, kNotify);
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
    payload_head_ += padded(size);
    if (room - padded(size) < kFragmentSize) flags |= kNotify;
    // So does one in each quarter of a busy stream, to be refilled before it runs dry.
    if (room < kStreamSize / 2 && payload_head_ % (kStreamSize / 4) < size) flags |= kNotify;
    to = wire_.own_streams.payload.data() + start;
    wire_.owner.on_memory_used();
  }
  work.buffers.gather(offset_, to, size);
  slot->size = static_cast<std::uint16_t>(size);
  slot->length = work.buffers.length;
  slot->offset = std::exchange(offset_, offset_ + size);
  slot->key = work.remote_key;
  slot->immediate = work.immediate;
  slot->address = work.remote_address;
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
  publish(*slot, work.opcode == Opcode::Read ? SlotKind::Read : atomic, kNotify);
  work.mark = head_;
  return Step::Finished;
}

}  // namespace dapl::soft::shm
