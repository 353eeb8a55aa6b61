#include "dapl/providers/soft/iwarp/parser.hpp"

#include "dapl/providers/soft/iwarp/crc32c.hpp"
#include "dapl/providers/soft/placement.hpp"

namespace dapl::soft::iwarp {
namespace {

bool crc_matches(Bytes frame) {
  // Unlike every other field, the CRC travels low byte first (RFC 5044, 4.4).
  const auto sent = FieldReader(frame.last(kCrcSize)).get<std::uint32_t>();
  return boost::endian::endian_reverse(sent) == crc32c(frame.first(frame.size() - kCrcSize));
}

}  // namespace

std::size_t Parser::parse(Bytes bytes, FrameSink& sink) {
  Bytes rest = bytes;
  paused_ = false;
  while (!rest.empty() && !paused_) {
    std::size_t used = 0;
    if (between_frames()) {
      used = parse_head(rest, sink);
    } else if (payload_left_ != 0) {
      const std::size_t before_tail = payload_left_ - std::min(payload_left_, kLongestTail);
      const Bytes payload = rest.first(
          rest.size() >= payload_left_ ? payload_left_ : std::min(rest.size(), before_tail));
      if (payload.empty()) break;
      used = sink.on_payload(payload);
      payload_left_ -= used;
      paused_ = used < payload.size();
    } else if (rest.size() >= trailer_left_) {
      paused_ = !sink.on_end();
      if (!paused_) std::swap(used, trailer_left_);
    }
    if (used == 0) break;
    rest = rest.subspan(used);
  }
  return bytes.size() - rest.size();
}

std::size_t Parser::parse_head(Bytes bytes, FrameSink& sink) {
  const auto malformed = [&](Fault fault, Bytes head) {
    paused_ = true;
    sink.on_malformed(fault, head);
    return std::size_t{0};
  };
  if (bytes.size() < kLengthSize) return 0;
  const std::size_t size = kLengthSize + FieldReader(bytes).get<std::uint16_t>();
  if (size < kTaggedHeaderSize) return malformed(Fault::BadLength, {});
  if (crc_) {
    if (bytes.size() < size + trailer_size(size)) return 0;
    if (!crc_matches(bytes.first(size + trailer_size(size)))) return malformed(Fault::BadCrc, {});
  }
  if (bytes.size() < kTaggedHeaderSize) return 0;
  std::size_t head_size = announced_header_size(bytes);
  if (size < head_size) return malformed(Fault::BadLength, {});
  if (bytes.size() < head_size) return 0;

  Header header{};
  if (const auto fault = decode_header(bytes, header)) {
    return malformed(*fault, bytes.first(head_size));
  }
  if (info(header.op).max_body != 0) head_size = size;
  if (bytes.size() < head_size) return 0;
  paused_ = !sink.on_head(header, bytes.first(head_size));
  if (paused_) return 0;
  payload_left_ = size - head_size;
  trailer_left_ = trailer_size(size);
  return head_size;
}

}  // namespace dapl::soft::iwarp
