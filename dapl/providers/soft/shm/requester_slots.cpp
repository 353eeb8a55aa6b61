// The requester's ring and payload stream, and how a request is cut into them.
#include "dapl/providers/soft/shm/requester.hpp"

namespace dapl::soft::shm {
namespace {

using transport::Opcode;

// One in so many pulls has a tail from which the peer can gauge the stream.
constexpr std::uint32_t kPullsPerSample = 4;
constexpr std::uint32_t kMostClaimed = 32 * 1024;
constexpr std::uint32_t kClaimedPerPoll = 512;

}  // namespace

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
  wire_.was_told = false;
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

// A request may be held up by slots that bring no notification, and no poller would see them go.
void Requester::ask_for_notification() {
  const QueuePair& pair = *wire_.pair;
  if (pair.waiting() == 0 || backlog_ || last_slot_ != LastSlot::Silent) return;
  if (pair.started() == 0 && consumed_ == head_) return;
  emit_nothing();
}

void Requester::emit_nothing() {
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

[[gnu::noinline]] Step Requester::emit_pull(Work& work, const Piece& part) {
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
  publish(*slot, work.opcode == Opcode::Read ? SlotKind::Read : atomic,
          (sees_through_ ? 0 : kNotify) | offer_flag());
  work.mark = head_;
  return Step::Finished;
}

}  // namespace dapl::soft::shm
