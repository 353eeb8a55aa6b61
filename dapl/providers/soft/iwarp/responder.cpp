#include "dapl/providers/soft/iwarp/responder.hpp"

namespace dapl::soft::iwarp {
namespace {

constexpr std::uint32_t kLongestUnshifted = 32768;
// The payload behind so many starts on a cache line.
constexpr int kShiftingReceipts = 12;

// DDP checks the key and bounds of a write. All else is RDMAP's to check.
Fault fault_for(Refusal refusal, Op op) {
  const bool tagged = op == Op::Write;
  switch (refusal) {
    case Refusal::Rights: return Fault::NoRight;
    case Refusal::Bounds: return tagged ? Fault::TaggedOutOfBounds : Fault::OutOfBounds;
    case Refusal::OtherDomain:
    case Refusal::OtherEndpoint: return tagged ? Fault::TaggedForeignKey : Fault::ForeignKey;
    default: return tagged ? Fault::TaggedInvalidKey : Fault::InvalidKey;
  }
}

RemoteRange source_of(const ReadRequest& read) {
  return {read.source_key, read.source_offset, read.length};
}

bool is_immediate(Op op) { return op == Op::Immediate || op == Op::ImmediateSolicited; }

}  // namespace

const Buffers* Responder::look_up(const RemoteRange& range, transport::Access access,
                                  Refusal& refusal) {
  // An empty access is not checked (RFC 5040, 5.2.1).
  const Reach reach = range.length == 0 ? Reach{} : stream_.pair.reach(range, access);
  refusal = reach.refusal;
  segment_.virtual_address = reinterpret_cast<std::uintptr_t>(reach.memory);
  found_.length = segment_.segment_length = static_cast<std::uint32_t>(range.length);
  return refusal == Refusal::None ? &found_ : nullptr;
}

bool Responder::on_head(const Header& header, Bytes head) {
  header_ = header;
  const Bytes body = head.subspan(header_size(header.op));
  if (header.op == Op::Write) return begin_write();
  if (info(header.op).lane == Lane::Sends) return begin_message(body);
  if (header.sequence != request_sequence_++) return stream_.refuse(Fault::InvalidSequence, head);
  if (responses_.full()) return stream_.refuse(Fault::BadRequest, head);
  return header.op == Op::ReadRequest ? take_read(body) : take_atomic(body);
}

bool Responder::begin_write() {
  position_ = 0;
  if (header_ == kReceiveWanted) {
    receive_wanted_ = true;
    seek_wanted_receive();
  }
  written_ = (std::exchange(write_ended_, header_.last) ? 0 : written_) + header_.length;
  const bool is_notice = header_.length == 0 && header_.key == kLengthNoticeKey;
  const std::uint64_t announced = std::exchange(announced_, is_notice ? header_.offset : 0);
  return is_notice || write_target(std::max<std::uint64_t>(header_.length, announced)) != nullptr;
}

void Responder::seek_wanted_receive() {
  if (!receive_wanted_ || stream_.pair.claim_receive() == nullptr) return;
  receive_wanted_ = false;
  credit_awaited_ = true;
}

const Buffers* Responder::write_target(std::uint64_t length) {
  Refusal refusal{};
  const Buffers* buffers =
      look_up({header_.key, header_.offset, length}, transport::kRemoteWrite, refusal);
  if (buffers == nullptr) stream_.refuse(fault_for(refusal, Op::Write), header_);
  return buffers;
}

bool Responder::begin_message(Bytes body) {
  if (header_.sequence != send_sequence_) return stream_.refuse(Fault::InvalidSequence, header_);
  if (header_.offset != received_) return stream_.refuse(Fault::InvalidOffset, header_);
  const Receive* receive = stream_.pair.claim_receive();
  if (receive == nullptr) return false;
  receive_wanted_ = false;
  if (is_immediate(header_.op)) {
    std::memcpy(&immediate_, body.data(), sizeof immediate_);
    return true;
  }
  if (header_.length > receive->buffers.length - received_) {
    return fail_receive(Fault::TooLong, DAT_DTO_ERR_LOCAL_LENGTH, kReceiveTooShort);
  }
  position_ = received_;
  received_ += header_.length;
  return true;
}

bool Responder::fail_receive(Fault fault, DAT_DTO_COMPLETION_STATUS status,
                             std::string_view cause) {
  stream_.refuse(fault, header_);
  stream_.pair.fail_receive(status, cause);
  return false;
}

const Buffers* Responder::destination() {
  if (header_.op == Op::Write) return write_target(header_.length);
  const Buffers& buffers = stream_.pair.claim_receive()->buffers;
  if (stream_.pair.intact(buffers)) return &buffers;
  fail_receive(Fault::BufferFailure, DAT_DTO_ERR_LOCAL_PROTECTION, kRegionFreed);
  return nullptr;
}

bool Responder::on_end() {
  return !header_.last || info(header_.op).lane != Lane::Sends || end_message();
}

bool Responder::end_message() {
  using transport::Arrival;
  QueuePair& pair = stream_.pair;
  const OpInfo& op = info(header_.op);
  if (is_immediate(header_.op)) {
    pair.complete_receive(written_, Arrival::WriteWithImmediate, immediate_, op.solicited);
  } else if (!op.invalidates) {
    pair.complete_receive(received_, Arrival::Message, 0, op.solicited);
  } else if (pair.invalidate(header_.key) == Refusal::None) {
    pair.complete_receive(received_, Arrival::MessageWithInvalidate, header_.key, op.solicited);
  } else {
    return stream_.refuse(Fault::CannotInvalidate, header_);
  }
  ++send_sequence_;
  received_ = written_ = 0;
  return true;
}

bool Responder::take_read(Bytes body) {
  const ReadRequest read = ReadRequest::decode(body);
  Refusal refusal{};
  if (look_up(source_of(read), transport::kRemoteRead, refusal) == nullptr) {
    return stream_.refuse(fault_for(refusal, header_.op), header_, body);
  }
  responses_.push_back({Op::ReadResponse, header_.sequence, {.read = read}});
  return true;
}

bool Responder::take_atomic(Bytes body) {
  const AtomicRequest atomic = AtomicRequest::decode(body);
  if (atomic.operation != AtomicRequest::kFetchAdd &&
      atomic.operation != AtomicRequest::kCompareSwap) {
    return stream_.refuse(Fault::UnexpectedOpcode, header_);
  }
  constexpr std::size_t kSize = sizeof(std::uint64_t);
  const Reach reach =
      stream_.pair.reach({atomic.key, atomic.offset, kSize}, transport::kRemoteAtomic);
  if (reach.memory == nullptr) return stream_.refuse(fault_for(reach.refusal, header_.op), header_);
  if (reinterpret_cast<std::uintptr_t>(reach.memory) % kSize != 0) {
    return stream_.refuse(Fault::BadRequest, header_);
  }
  const std::atomic_ref word(*reinterpret_cast<std::uint64_t*>(reach.memory));
  std::uint64_t original = word.load();
  while (!word.compare_exchange_weak(original, atomic.apply(original))) {
  }
  responses_.push_back({Op::AtomicResponse, header_.sequence, {.atomic = {atomic.id, original}}});
  return true;
}

bool Responder::confirms_next() const {
  return has_responses() &&
         (responses_[0].op != Op::ReadResponse || responses_[0].read.length == 0);
}

Responder::Debt Responder::debt() const {
  if (!has_responses() && !owes_receipt()) return Debt::None;
  if (stream_.peer != Peer::Ours || credit_awaited_) return Debt::Urgent;
  Debt debt = owes_receipt() ? Debt::Acknowledgements : Debt::Unhurried;
  for (const Response& response : responses_) {
    if (response.op != Op::ReadResponse || response.read.length != 0) return Debt::Urgent;
    if (response.read.source_key != kUnhurriedKey) debt = Debt::Acknowledgements;
  }
  return debt;
}

void Responder::add_receipt() {
  told_ = receipt();
  credit_awaited_ = false;
  stream_.writer.add_frame(told_.encode());
}

// On an idle socket the kernel copies to the start of a page, where programs' buffers tend to begin
// too, and on some processors a copy that shifts its bytes by only a header is several times
// slower.
void Responder::shift_response() {
  if (stream_.peer != Peer::Ours || !stream_.writer.empty()) return;
  for (int count = 0; count < kShiftingReceipts; ++count) add_receipt();
}

void Responder::transmit() {
  const Response& response = responses_.front();
  Refusal refusal{};
  if (response.op == Op::AtomicResponse) {
    stream_.writer.add_frame({.op = response.op, .sequence = atomic_response_sequence_++},
                             response.atomic.encode().bytes());
  } else if (const ReadRequest& read = response.read;
             const Buffers* source = look_up(source_of(read), transport::kRemoteRead, refusal)) {
    const Header first{.op = response.op, .key = read.sink_key, .offset = read.sink_offset};
    if (!mid_message() && read.length > kLongestUnshifted) shift_response();
    if (!stream_.writer.add_message(first, *source, transmitted_)) return;
  } else {
    // This read came before whatever else may have been refused meanwhile.
    const Body body = read.encode();
    stream_.objection.reset();
    stream_.refuse(fault_for(refusal, Op::ReadRequest),
                   {.op = Op::ReadRequest,
                    .length = static_cast<std::uint32_t>(body.bytes().size()),
                    .sequence = response.request_sequence},
                   body.bytes());
    transmitted_ = 0;
    return responses_.clear();
  }
  transmitted_ = 0;
  answered_.store(response.request_sequence, std::memory_order_relaxed);
  responses_.pop_front();
}

}  // namespace dapl::soft::iwarp
