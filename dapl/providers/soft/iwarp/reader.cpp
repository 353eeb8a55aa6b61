#include "dapl/providers/soft/iwarp/reader.hpp"

#include <exception>

namespace dapl::soft::iwarp {
namespace {

constexpr std::size_t kReadSize = 65536;
// What is read past a long payload: its last word, the trailer, an empty read and the next header.
constexpr std::size_t kReadAhead = 128;

}  // namespace

Reader::Reader(Stream& stream, Requester& requester, Responder& responder, const Terms& terms)
    : stream_(stream),
      requester_(requester),
      responder_(responder),
      terms_(terms),
      arrived_(kReadSize + (terms.crc ? kMaxFrameSize : 0) +
               (stream.tunnel != nullptr ? Tunnel::kReserve : 0)),
      wire_(terms.crc) {}

bool Reader::in_long_payload() const {
  return placer_ != nullptr && wire_.payload_left() > kReadAhead && arrived_.empty();
}

bool Reader::read() {
  std::size_t total = 0;
  std::size_t burst = 0;
  while (!ended_ && !full()) {
    Transfer transfer{};
    const bool direct = stream_.heeds_peer() && in_long_payload() && stream_.tunnel == nullptr;
    if (direct) {
      const Buffers* destination = placer_->destination();
      if (destination == nullptr) return true;
      transfer = receive_into_place(*destination);
    } else {
      transfer = stream_.heeds_peer() ? receive_into_buffer() : discard_input(stream_.socket);
    }
    if (transfer.ended) {
      ended_ = true;
      error_ = transfer.error;
      return true;
    }
    if (transfer.bytes != 0 && stream_.heeds_peer()) parse();
    total += transfer.bytes;
    burst += std::max<std::size_t>(transfer.bytes, kBytesPerCall);
    // After a buffer of short messages, the program gets its turn to post receives.
    if (!transfer.whole || burst >= kSocketBurst || !in_long_payload()) break;
  }
  received_ += total;
  stream_.pair.progress().shorten_burst(burst - total);  // the link counts the bytes
  return total != 0;
}

void Reader::drain() {
  const std::uint64_t end = received_ + unread_bytes(stream_.socket);
  while (received_ < end && stream_.heeds_peer() && read()) {
  }
}

// A tunnel's end counts once all that came before it is parsed, as a socket's does.
void Reader::parse() {
  arrived_.consume(wire_.parse(arrived_.bytes(), *this));
  if (stream_.tunnel == nullptr || !stream_.tunnel->ended() || full()) return;
  ended_ = true;
  tunnel_failure_ = Cause(stream_.tunnel->failure());
}

Transfer Reader::receive_into_buffer() {
  if (stream_.tunnel != nullptr) return stream_.tunnel->receive(arrived_);
  iovec room{arrived_.tail(), arrived_.room()};
  const Transfer transfer = receive_vectors(stream_.socket, {&room, 1});
  arrived_.commit(transfer.bytes);
  return transfer;
}

// The kernel copies in no set order, so the last word takes the way through the buffer.
Transfer Reader::receive_into_place(const Buffers& destination) {
  const auto wanted = static_cast<std::uint32_t>(wire_.payload_left() - kLongestTail);
  std::array<iovec, transport::kMaxSegments + 1> vectors;
  std::size_t count = destination.to_vectors(placer_->position(), wanted, vectors.data());
  vectors[count++] = {arrived_.tail(), kReadAhead};
  const Transfer transfer = receive_vectors(stream_.socket, {vectors.data(), count});
  const std::size_t placed = std::min<std::size_t>(transfer.bytes, wanted);
  placer_->advance(placed);
  wire_.skip_payload(placed);
  arrived_.commit(transfer.bytes - placed);
  return transfer;
}

void Reader::replay() { backlog_.consume(replay_.parse(backlog_.bytes(), responder_)); }

void Reader::resume() {
  if (stream_.heeds_peer()) replay();
  if (full()) parse();
  responder_.seek_wanted_receive();
}

bool Reader::on_head(const Header& header, Bytes head) {
  stream_.pair.progress().shorten_burst(kBytesPerStep);
  in_last_frame_ = header.last;
  if (header.op == Op::Terminate) {
    terminated_ = true;
    requester_.on_terminate(Terminate::decode(head.subspan(kUntaggedHeaderSize)));
    return false;
  }
  if (!heard()) {
    stream_.peer = header == kGreeting && terms_.reads_out != 0 ? Peer::Ours : Peer::Foreign;
    if (header == kGreeting) stream_.writer.ignore_segments();
    if (stream_.peer == Peer::Ours) stream_.greet();
  }
  if (header == kFarewell) {
    took_leave_ = ended_ = true;
    return false;
  }
  if (header.op == Op::ReadResponse || header.op == Op::AtomicResponse ||
      (stream_.peer == Peer::Ours && (Receipt::is_in(header) || NudgeOffer::is_in(header)))) {
    placer_ = &requester_;
    return requester_.on_head(header, head);
  }
  placer_ = &responder_;
  if (backlog_.empty() && responder_.on_head(header, head)) return true;
  placer_ = nullptr;
  return stream_.heeds_peer() && hold_back(header, head);
}

bool Reader::hold_back(const Header& header, Bytes head) {
  try {
    if (!backlog_) backlog_ = Buffer(kBacklogLimit);
  } catch (const std::exception&) {
    return false;  // the frames wait in the socket, as they do behind a full backlog
  }
  if (backlog_.room() < frame_size(header)) return false;
  backlog_.append(head);
  held_length_ = header.length;
  return true;
}

std::size_t Reader::on_payload(Bytes bytes) {
  if (placer_ != nullptr) return placer_->on_payload(bytes);
  backlog_.append(bytes);
  replay();
  return stream_.heeds_peer() ? bytes.size() : 0;
}

bool Reader::on_end() {
  if (placer_ != nullptr) return placer_->on_end();
  backlog_.append(blank_trailer(held_length_));
  replay();
  return stream_.heeds_peer();
}

void Reader::refuse_backlog() {
  const Bytes oldest = backlog_.empty() ? arrived_.bytes() : backlog_.bytes();
  stream_.refuse(Fault::NoBuffer, oldest.first(kUntaggedHeaderSize));
}

std::string_view Reader::breakage() const {
  if (took_leave_) return {};
  if (!tunnel_failure_.text().empty()) return tunnel_failure_.text();
  // A write after the peer's orderly close gives EPIPE.
  const int error = error_ != 0 ? error_ : stream_.writer.error();
  if (error == ETIMEDOUT) return kPeerSilent;
  if (error != 0 && error != EPIPE) return std::strerror(error);
  if (stream_.peer == Peer::Ours) return "the peer's process ended without disconnecting";
  if (!wire_.between_frames() || !arrived_.empty()) return "the stream ended within a frame";
  if (stream_.tunnel != nullptr && !stream_.tunnel->ended()) {
    return "the stream was cut before TLS had ended it";
  }
  return {};
}

std::size_t Reader::touched() const {
  return arrived_.touched() + backlog_.touched() +
         (stream_.tunnel != nullptr ? stream_.tunnel->touched() : 0);
}

void Reader::trim() {
  if (stream_.tunnel != nullptr) stream_.tunnel->trim();
  arrived_.trim();
  backlog_.trim();
}

}  // namespace dapl::soft::iwarp
