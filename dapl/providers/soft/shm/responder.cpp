#include "dapl/providers/soft/shm/responder.hpp"

namespace dapl::soft::shm {
namespace {

// A turn ends after this much, so that the program can use what has come while more arrives.
constexpr std::uint32_t kSlotsPerTurn = 32;
constexpr std::uint32_t kBytesPerTurn = kStreamSize;
// The writer fills about a turn's slots meanwhile.
constexpr std::chrono::nanoseconds kRest{1500};

bool is_pull(SlotKind kind) { return kind == SlotKind::Pull || kind == SlotKind::PullWrite; }

bool is_sample(const Slot& slot) {
  return slot.size >= kLeastSample && slot.length >= kShortestGauged;
}

bool is_last(const Slot& slot) { return slot.offset + slot.size == slot.length; }

}  // namespace

void Responder::publish() {
  Side& own = wire_.own;
  wire_.outward.release();
  own.credits.store(wire_.own_credits(), std::memory_order_relaxed);
  own.payload_consumed.store(payload_tail_, std::memory_order_release);
  own.consumed.store(wire_.own_consumed = tail_, std::memory_order_release);
  own.responses_written.store(responses_written_, std::memory_order_release);
}

// The checks must hold for what is used, so the peer's memory is read once.
inline Slot Responder::read_slot() const {
  wire_.inward.acquire();
  const Slot slot = wire_.peer_slots[tail_ % kSlots];
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return slot;
}

// Null if the pair has failed over it.
inline const std::byte* Responder::find_payload(const Slot& slot) {
  if (slot.size <= kInlineSize) return slot.data.data();
  const std::uint32_t start = payload_tail_ % kStreamSize;
  if (padded(slot.size) <= kStreamSize - start) return wire_.peer_streams.payload.data() + start;
  wire_.pair->fail(kCorrupt);
  return nullptr;
}

// Fails if the peer has withdrawn them, which it does to all or none.
inline bool Responder::take_offers(std::uint32_t count) {
  std::uint64_t before = offers_;
  if (!wire_.own.offers_taken.compare_exchange_strong(before, before + count)) return false;
  offers_ += count;
  return true;
}

inline void Responder::end_short_turn(std::uint32_t slots, std::uint8_t flags) {
  // The sender is ahead, so the next turn's slots can travel while the program takes this one's.
  if (slots == kSlotsPerTurn) {
    for (std::uint32_t ahead = 0; ahead < kSlotsPerTurn; ++ahead) {
      __builtin_prefetch(&wire_.peer_slots[(tail_ + ahead) % kSlots]);
    }
  }
  publish();
  if ((flags & kNotify) != 0) wire_.notify();
}

// The common case of consume(): a whole send in its slot, which fits its receive's first segment.
inline bool Responder::take_short_sends() {
  QueuePair& pair = *wire_.pair;
  const std::uint32_t first = tail_;
  std::uint8_t flags = 0;
  // In a ping-pong, the reply's cache line travels while the program handles this message.
  if (const Slot* reply = std::exchange(wire_.likely_reply, nullptr)) prefetch_for_writing(reply);
  do {
    wire_.inward.acquire();
    const Slot& slot = wire_.peer_slots[tail_ % kSlots];
    const std::uint8_t type = __atomic_load_n(&slot.type, __ATOMIC_RELAXED);
    const std::uint32_t size = __atomic_load_n(&slot.size, __ATOMIC_RELAXED);
    if (static_cast<SlotKind>(type & kKindMask) != SlotKind::Send || size > kInlineSize ||
        size != slot.length || errand_size_ != 0) {
      break;
    }
    const Receive* receive = pair.claim_receive();
    blocked_ = receive == nullptr;
    if (blocked_ || receive->buffers.count != 1) break;
    const transport::Segment& sink = *receive->buffers.segments;
    if (size > sink.segment_length || !pair.intact(sink)) break;
    place_last(reinterpret_cast<std::byte*>(sink.virtual_address), slot.data.data(), size);
    pair.complete_receive(size, transport::Arrival::Message, 0, (type & kWakes) != 0);
    ++wire_.receives_used;
    wire_.note_credits(slot.credits);
    flags |= type;
  } while (++tail_ - first < kSlotsPerTurn && has_slot());

  if (tail_ == first) return false;
  end_short_turn(tail_ - first, flags);
  return true;
}

// Another: writes of one slot each. One atomic instruction takes all the offers among them.
[[gnu::noinline]] bool Responder::take_short_writes() {
  if (errand_size_ != 0 || holds_offer_ || wire_.pair->ended()) return false;
  std::uint32_t count = 0;
  std::uint32_t offers = 0;
  std::uint32_t bytes = 0;
  do {
    const Slot& slot = wire_.peer_slots[(tail_ + count) % kSlots];
    if (kind_of(slot) != SlotKind::Write || slot.size != slot.length || is_sample(slot)) break;
    offers += (slot.type & kOffer) != 0 ? 1 : 0;
    if (slot.size > kInlineSize) {
      __builtin_prefetch(&wire_.peer_streams.payload[(payload_tail_ + bytes) % kStreamSize]);
      bytes += padded(slot.size);
    }
  } while (++count < kSlotsPerTurn && bytes < kFragmentSize && has_slot(count));
  if (count == 0 || (offers != 0 && !take_offers(offers))) return false;

  std::uint8_t flags = 0;
  for (const std::uint32_t end = tail_ + count; tail_ != end; ++tail_) {
    const Slot slot = read_slot();
    const std::byte* payload = find_payload(slot);
    if (payload == nullptr || place_plain_write(slot, payload) != Step::Finished) return true;
    payload_tail_ += size_in_stream(slot.size);
    wire_.note_credits(slot.credits);
    flags |= slot.type;
  }
  blocked_ = false;
  end_short_turn(count, flags);
  wire_.pair->progress().note_bytes(bytes);
  // A poller that keeps up with a run takes each slot's line from the writer just before that is
  // filled, and so slows it to the pace of a ping-pong.
  resting_ = (flags & kInRun) != 0 && count < kSlotsPerTurn && bytes < kBytesPerFind;
  if (resting_) rest_end_ = support::Clock::now() + kRest;
  return true;
}

[[gnu::noinline]] bool Responder::goes_on_resting() {
  resting_ = !wire_.armed && !draining_ && support::Clock::now() < rest_end_;
  return resting_;
}

[[gnu::noinline]] bool Responder::take_slots() {
  return take_short_sends() || take_short_writes() || consume();
}

[[gnu::noinline]] bool Responder::consume() {
  bool worked = false;
  std::uint8_t flags = 0;
  std::uint32_t slots_left = kSlotsPerTurn;
  bool gauged = false;
  bool tail_is_next = false;  // of a pulled request, which then completes in this turn
  burst_ = 0;
  do {
    const Slot slot = read_slot();
    const std::byte* payload = find_payload(slot);
    if (wire_.pair->ended()) return false;
    bool is_void = false;
    if ((slot.type & kOffer) != 0 && !holds_offer_) {
      holds_offer_ = take_offers(1);
      is_void = !holds_offer_;
      if (is_void) ++offers_;
    }
    Step step = Step::Finished;
    if (!is_void) {
      const bool gauges = is_sample(slot) && !std::exchange(gauged, true);
      step = gauges ? execute_and_gauge(slot, payload) : execute(slot, payload);
    }
    blocked_ = step == Step::Blocked;
    if (blocked_) break;
    worked = true;
    tail_is_next = step == Step::Finished && is_pull(kind_of(slot)) &&
                   slot.length - slot.offset - slot.immediate <= kLeastSample;
    if (step == Step::Advanced) continue;
    wire_.note_credits(slot.credits);
    flags |= slot.type;
    holds_offer_ = false;
    ++tail_;
    payload_tail_ += size_in_stream(slot.size);
    burst_ += size_in_stream(slot.size);
    if (slot.size == kFragmentSize) publish();  // the peer refills the stream meanwhile
  } while (--slots_left != 0 && (burst_ < kBytesPerTurn || tail_is_next) && has_slot());

  wire_.pair->progress().note_bytes(burst_ + (kSlotsPerTurn - slots_left) * kBytesPerStep);
  if (!worked || wire_.pair->ended()) return worked;
  publish();
  if ((flags & kNotify) != 0) wire_.notify();
  return true;
}

void Responder::drain() {
  if (!std::exchange(draining_, true)) responses_before_drain_ = responses_written_;
  // Each turn consumes a slot, and only a ring of them can have been complete.
  for (std::uint32_t turn = 0; turn < kSlots && poll(); ++turn) {
  }
}

inline Step Responder::execute(const Slot& slot, const std::byte* payload) {
  switch (kind_of(slot)) {
    case SlotKind::Nothing: return Step::Finished;
    case SlotKind::Send:
    case SlotKind::SendWithInvalidate: return place_send(slot, payload);
    case SlotKind::Pull: return draining_ ? Step::Blocked : pull_send(slot);
    case SlotKind::PullWrite: return draining_ ? Step::Blocked : pull_write(slot);
    case SlotKind::Write: return place_plain_write(slot, payload);
    case SlotKind::WriteWithImmediate: return place_write(slot, payload);
    case SlotKind::Read: return answer_read(slot);
    case SlotKind::FetchAdd:
    case SlotKind::CompareSwap: return answer_atomic(slot);
    default: return refuse(slot, DAT_DTO_ERR_REMOTE_RESPONDER, kCorrupt);
  }
}

[[gnu::noinline]] Step Responder::execute_and_gauge(const Slot& slot, const std::byte* payload) {
  const support::Clock::time_point start = Gauge::start(payload, slot.size);
  const Step step = execute(slot, payload);
  if (step != Step::Finished) return step;
  wire_.gauge.note(slot.size, support::Clock::now() - start);
  // The peer reads that line at every request, so it is spared small changes.
  const std::uint32_t told = wire_.own.ns_per_kib.load(std::memory_order_relaxed);
  const std::uint32_t found = wire_.gauge.pace().ns_per_kib;
  if (found < told - told / 8 || found > told + told / 8) {
    wire_.own.ns_per_kib.store(found, std::memory_order_relaxed);
  }
  return step;
}

[[gnu::cold]] Step Responder::refuse(const Slot& slot, DAT_DTO_COMPLETION_STATUS status,
                                     std::string_view cause) {
  if ((slot.type & kCredited) == 0) refusal_ = status;
  wire_.pair->fail(cause);
  return Step::Blocked;
}

[[gnu::cold]] Step Responder::refuse_receive(const Slot& slot, DAT_DTO_COMPLETION_STATUS status,
                                             std::string_view cause) {
  if ((slot.type & kCredited) == 0) refusal_ = DAT_DTO_ERR_REMOTE_RESPONDER;
  wire_.pair->fail_receive(status, cause);
  return Step::Blocked;
}

// Sends

// The receive, if there is one and it can take the whole message.
const Receive* Responder::claim_for(const Slot& slot) {
  const Receive* receive = wire_.pair->claim_receive();
  if (receive == nullptr) return nullptr;
  if (slot.length > receive->buffers.length) [[unlikely]] {
    refuse_receive(slot, DAT_DTO_ERR_LOCAL_LENGTH, kReceiveTooShort);
    return nullptr;
  }
  if (!wire_.pair->intact(receive->buffers)) [[unlikely]] {
    refuse_receive(slot, DAT_DTO_ERR_LOCAL_PROTECTION, kRegionFreed);
    return nullptr;
  }
  return receive;
}

inline void Responder::complete_receive(const Slot& slot, transport::Arrival arrival) {
  ++wire_.receives_used;
  wire_.pair->complete_receive(slot.length, arrival,
                               arrival == transport::Arrival::Message ? 0 : slot.immediate,
                               (slot.type & kWakes) != 0);
}

inline Step Responder::place_send(const Slot& slot, const std::byte* payload) {
  if (std::uint64_t{slot.offset} + slot.size > slot.length || errand_size_ != 0) [[unlikely]] {
    return refuse(slot, DAT_DTO_ERR_REMOTE_RESPONDER, kCorrupt);
  }
  const Receive* receive = claim_for(slot);
  if (receive == nullptr) return Step::Blocked;
  const bool invalidates = kind_of(slot) == SlotKind::SendWithInvalidate;
  if (invalidates && is_last(slot)) [[unlikely]] {
    if (const Refusal refusal = wire_.pair->invalidate(slot.immediate); refusal != Refusal::None) {
      return refuse(slot, DAT_DTO_ERR_REMOTE_ACCESS, describe(refusal));
    }
  }
  receive->buffers.scatter(slot.offset, payload, slot.size);
  if (is_last(slot)) {
    complete_receive(slot, invalidates ? transport::Arrival::MessageWithInvalidate
                                       : transport::Arrival::Message);
  }
  return Step::Finished;
}

// Writes, reads and atomics

inline Step Responder::place_write(const Slot& slot, const std::byte* payload) {
  if (std::uint64_t{slot.offset} + slot.size > slot.length || errand_size_ != 0) {
    return refuse(slot, DAT_DTO_ERR_REMOTE_RESPONDER, kCorrupt);
  }
  std::byte* sink = nullptr;
  if (slot.size != 0) {
    const Reach reach =
        wire_.pair->reach({slot.key, slot.address, slot.length}, transport::kRemoteWrite);
    if (reach.refusal != Refusal::None) {
      return refuse(slot, DAT_DTO_ERR_REMOTE_ACCESS, describe(reach.refusal));
    }
    sink = reach.memory + slot.offset;
  }
  const bool signals = kind_of(slot) == SlotKind::WriteWithImmediate && is_last(slot);
  if (signals && wire_.pair->claim_receive() == nullptr) return Step::Blocked;
  place_last(sink, payload, slot.size);
  if (signals) complete_receive(slot, transport::Arrival::WriteWithImmediate);
  return Step::Finished;
}

inline Step Responder::place_plain_write(const Slot& slot, const std::byte* payload) {
  wire_.told_consumed = slot.immediate;
  wire_.was_told = true;
  wire_.reply.note_peer_write();
  return place_write(slot, payload);
}

std::uint32_t Responder::response_room() const {
  const std::uint32_t unread =
      responses_written_ - wire_.peer.responses_read.load(std::memory_order_acquire);
  return kStreamSize - std::min(unread, kStreamSize);
}

void Responder::respond(const std::byte* from, std::uint32_t size) {
  std::byte* stream = wire_.own_streams.responses.data();
  const std::uint32_t start = responses_written_ % kStreamSize;
  const std::uint32_t before_wrap = std::min(size, kStreamSize - start);
  copy_bytes(stream + start, from, before_wrap);
  copy_bytes(stream, from + before_wrap, size - before_wrap);
  responses_written_ += size;
  burst_ += size;
  wire_.owner.on_memory_used();
}

Step Responder::answer_read(const Slot& slot) {
  if (slot.length == 0) return Step::Finished;
  const Reach reach =
      wire_.pair->reach({slot.key, slot.address, slot.length}, transport::kRemoteRead);
  if (reach.refusal != Refusal::None) {
    return refuse(slot, DAT_DTO_ERR_REMOTE_ACCESS, describe(reach.refusal));
  }
  if (done_ >= slot.length) return refuse(slot, DAT_DTO_ERR_REMOTE_RESPONDER, kCorrupt);
  const std::uint32_t size = std::min(slot.length - done_, kFragmentSize);
  if (response_room() < size) return Step::Blocked;
  // The peer would keep making room. No send after an unfinished read has completed.
  if (draining_ && responses_written_ - responses_before_drain_ >= kStreamSize) {
    return Step::Blocked;
  }
  respond(reach.memory + done_, size);
  done_ += size;
  if (done_ == slot.length) {
    done_ = 0;
    return Step::Finished;
  }
  publish();
  wire_.notify();
  return Step::Advanced;
}

Step Responder::answer_atomic(const Slot& slot) {
  std::array<std::uint64_t, 2> operands{};
  std::memcpy(operands.data(), slot.data.data(), sizeof operands);
  const Reach reach =
      wire_.pair->reach({slot.key, slot.address, sizeof operands[0]}, transport::kRemoteAtomic);
  if (reach.refusal != Refusal::None) {
    return refuse(slot, DAT_DTO_ERR_REMOTE_ACCESS, describe(reach.refusal));
  }
  if (!is_word_aligned(reach.memory)) {
    return refuse(slot, DAT_DTO_ERR_REMOTE_RESPONDER, "the peer's atomic is not 8-byte aligned");
  }
  if (response_room() < sizeof operands[0]) return Step::Blocked;
  const auto opcode = kind_of(slot) == SlotKind::FetchAdd ? transport::Opcode::FetchAdd
                                                          : transport::Opcode::CompareSwap;
  const std::uint64_t old = apply_atomic(reach.memory, opcode, operands[0], operands[1]);
  respond(reinterpret_cast<const std::byte*>(&old), sizeof old);
  return Step::Finished;
}

}  // namespace dapl::soft::shm
