#include "dapl/providers/soft/iwarp/mpa.hpp"

#include <string_view>

namespace dapl::soft::iwarp {
namespace {

constexpr std::size_t kHandshakeKeySize = 16;
constexpr std::size_t kEnhancedSize = 4;

constexpr std::uint8_t kMarkersBit = 0x80;
constexpr std::uint8_t kCrcBit = 0x40;
constexpr std::uint8_t kRejectedBit = 0x20;
constexpr std::uint8_t kEnhancedBit = 0x10;

constexpr std::uint16_t kPeerToPeerBit = 0x8000;    // beside the IRD
constexpr std::uint16_t kReadyByWriteBit = 0x8000;  // beside the ORD
constexpr std::uint16_t kReadyByReadBit = 0x4000;
constexpr std::uint16_t kReadsMask = 0x3fff;

Bytes handshake_key(Role sender) {
  const std::string_view key = sender == Role::Initiator ? "MPA ID Req Frame" : "MPA ID Rep Frame";
  return std::as_bytes(std::span(key));
}

constexpr int bit_if(bool set, int bit) { return set ? bit : 0; }

}  // namespace

HandshakeBytes encode_handshake(Role sender, const Handshake& handshake) {
  const std::size_t length = handshake.data.size() + (handshake.enhanced ? kEnhancedSize : 0);
  const int flags = bit_if(handshake.markers, kMarkersBit) | bit_if(handshake.crc, kCrcBit) |
                    bit_if(handshake.rejected, kRejectedBit) |
                    bit_if(handshake.enhanced, kEnhancedBit);
  HandshakeBytes message(kHandshakeHeaderSize + length);
  FieldWriter fields(message.data());
  fields.copy(handshake_key(sender))
      .put(static_cast<std::uint8_t>(flags), handshake.revision,
           static_cast<std::uint16_t>(length));
  if (handshake.enhanced) {
    const int in = handshake.reads_in | bit_if(handshake.peer_to_peer, kPeerToPeerBit);
    const int out = handshake.reads_out | bit_if(handshake.ready_by_write, kReadyByWriteBit) |
                    bit_if(handshake.ready_by_read, kReadyByReadBit);
    fields.put(static_cast<std::uint16_t>(in), static_cast<std::uint16_t>(out));
  }
  fields.copy(handshake.data);
  return message;
}

std::size_t handshake_size(Role sender, Bytes bytes) {
  const Bytes key = bytes.first(std::min(bytes.size(), kHandshakeKeySize));
  if (!std::equal(key.begin(), key.end(), handshake_key(sender).begin())) {
    throw HandshakeError("the peer does not speak iWARP");
  }
  if (bytes.size() < kHandshakeHeaderSize) return kHandshakeHeaderSize;
  const std::size_t size =
      kHandshakeHeaderSize + FieldReader(bytes.subspan(kHandshakeKeySize + 2)).get<std::uint16_t>();
  if (size > kMaxHandshakeSize) throw HandshakeError("the peer's private data passes 512 bytes");
  return size;
}

Handshake decode_handshake(Role sender, Bytes bytes) {
  FieldReader fields(bytes.subspan(kHandshakeKeySize));
  const auto flags = fields.get<std::uint8_t>();
  Handshake handshake{.revision = fields.get<std::uint8_t>(),
                      .markers = (flags & kMarkersBit) != 0,
                      .crc = (flags & kCrcBit) != 0,
                      .rejected = sender == Role::Responder && (flags & kRejectedBit) != 0,
                      .data = bytes.subspan(kHandshakeHeaderSize, fields.get<std::uint16_t>())};
  if (handshake.revision != 1 && handshake.revision != 2) {
    throw HandshakeError("the peer's MPA revision is neither 1 nor 2");
  }
  if (handshake.revision == 1 || (flags & kEnhancedBit) == 0) return handshake;
  if (handshake.data.size() < kEnhancedSize) {
    if (handshake.rejected) return handshake;
    throw HandshakeError("the peer's handshake lacks its read limits");
  }
  const auto in = fields.get<std::uint16_t>();
  const auto out = fields.get<std::uint16_t>();
  handshake.enhanced = true;
  handshake.peer_to_peer = (in & kPeerToPeerBit) != 0;
  handshake.ready_by_write = (out & kReadyByWriteBit) != 0;
  handshake.ready_by_read = (out & kReadyByReadBit) != 0;
  handshake.reads_in = in & kReadsMask;
  handshake.reads_out = out & kReadsMask;
  handshake.data = handshake.data.subspan(kEnhancedSize);
  return handshake;
}

Handshake make_request(std::uint8_t revision, bool crc) {
  if (revision == 1) return {.revision = 1, .crc = crc};
  return {.crc = crc,
          .enhanced = true,
          .peer_to_peer = true,
          .ready_by_write = true,
          .ready_by_read = true,
          .reads_in = kMaxReads,
          .reads_out = kMaxReads};
}

Handshake make_reply(const Handshake& request, bool crc) {
  // To an initiator that offers neither, the reply names one that would do (RFC 6581, 9.2).
  const bool by_read = request.peer_to_peer && request.ready_by_read && !request.ready_by_write;
  return {.revision = request.revision,
          .crc = crc || request.crc,
          .enhanced = request.enhanced,
          .peer_to_peer = request.peer_to_peer,
          .ready_by_write = request.peer_to_peer && !by_read,
          .ready_by_read = by_read,
          .reads_in = std::clamp<std::uint16_t>(request.reads_out, by_read ? 1 : 0, kMaxReads),
          .reads_out = std::min(request.reads_in, kMaxReads)};
}

Terms agree(Role role, const Handshake& request, const Handshake& reply,
            std::uint32_t assumed_reads) {
  const Handshake& peer = role == Role::Initiator ? reply : request;
  if (peer.markers) throw HandshakeError("the peer needs MPA markers, which are not supported");
  const std::uint32_t reads = peer.enhanced ? peer.reads_in : assumed_reads;
  const Terms terms{
      .role = role,
      .crc = request.crc || reply.crc,
      .peer_to_peer = request.peer_to_peer && reply.peer_to_peer,
      .ready_by_read = !reply.ready_by_write,
      .reads_out = static_cast<std::uint16_t>(std::min<std::uint32_t>(reads, kMaxReads)),
      .reads_assumed = !peer.enhanced};
  if (terms.peer_to_peer && terms.ready_by_read && (!reply.ready_by_read || reply.reads_in == 0)) {
    throw HandshakeError("the peer accepts neither a write nor a read as the first message");
  }
  return terms;
}

}  // namespace dapl::soft::iwarp
