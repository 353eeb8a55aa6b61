#include "dapl/providers/soft/iwarp/frame.hpp"

namespace dapl::soft::iwarp {
namespace {

// DDP's control byte (RFC 5041, 4.1)
constexpr std::uint8_t kTaggedBit = 0x80;
constexpr std::uint8_t kLastBit = 0x40;
constexpr std::uint8_t kDdpVersionMask = 0x03;
constexpr std::uint8_t kDdpVersion = 0x01;
// RDMAP's control byte (RFC 5040, 4.1)
constexpr std::uint8_t kRdmapVersionMask = 0xc0;
constexpr std::uint8_t kRdmapVersion = 0x40;
constexpr std::uint8_t kOpcodeMask = 0x0f;
// What a Terminate quotes (RFC 5040, 4.8)
constexpr std::uint16_t kQuotesLength = 0x8000;
constexpr std::uint16_t kQuotesHeader = 0x4000;
constexpr std::uint16_t kQuotesReadRequest = 0x2000;

constexpr std::uint32_t kAtomicOperationMask = 0x0f;

std::optional<Fault> check_body(const Header& header) {
  const OpInfo& op = info(header.op);
  if (op.max_body == 0) return std::nullopt;
  if (header.offset != 0) return Fault::InvalidOffset;
  if (header.length > op.max_body) return Fault::TooLong;
  if (header.length < op.min_body || !header.last) return Fault::BadRequest;
  return std::nullopt;
}

}  // namespace

std::byte* encode_header(const Header& header, std::byte* out) {
  const Lane lane = info(header.op).lane;
  const int ddp = (lane == Lane::Tagged ? kTaggedBit : 0) | (header.last ? kLastBit : 0);
  FieldWriter fields(out);
  fields.put(static_cast<std::uint16_t>(header_size(header.op) - kLengthSize + header.length),
             static_cast<std::uint8_t>(ddp | kDdpVersion),
             static_cast<std::uint8_t>(kRdmapVersion | static_cast<int>(header.op)), header.key);
  if (lane == Lane::Tagged) return fields.put(header.offset).end();
  return fields
      .put(static_cast<std::uint32_t>(lane), header.sequence,
           static_cast<std::uint32_t>(header.offset))
      .end();
}

std::size_t announced_header_size(Bytes start) {
  const bool tagged = (std::to_integer<int>(start[kLengthSize]) & kTaggedBit) != 0;
  return tagged ? kTaggedHeaderSize : kUntaggedHeaderSize;
}

std::optional<Fault> decode_header(Bytes bytes, Header& header) {
  FieldReader fields(bytes);
  const std::size_t size = kLengthSize + fields.get<std::uint16_t>();
  const auto ddp = fields.get<std::uint8_t>();
  const auto rdmap = fields.get<std::uint8_t>();
  const bool tagged = (ddp & kTaggedBit) != 0;
  if ((ddp & kDdpVersionMask) != kDdpVersion) {
    return tagged ? Fault::TaggedVersion : Fault::UntaggedVersion;
  }
  if ((rdmap & kRdmapVersionMask) != kRdmapVersion) return Fault::RdmapVersion;
  const std::size_t opcode = rdmap & kOpcodeMask;
  if (opcode >= std::size(kOps) || tagged != (kOps[opcode].lane == Lane::Tagged)) {
    return Fault::UnexpectedOpcode;
  }
  const auto op = static_cast<Op>(opcode);
  if (size < header_size(op)) return Fault::BadLength;

  header = {.op = op,
            .last = (ddp & kLastBit) != 0,
            .length = static_cast<std::uint32_t>(size - header_size(op)),
            .key = fields.get<std::uint32_t>()};
  if (tagged) {
    header.offset = fields.get<std::uint64_t>();
    return std::nullopt;
  }
  if (fields.get<std::uint32_t>() != static_cast<std::uint32_t>(info(op).lane)) {
    return Fault::InvalidQueue;
  }
  header.sequence = fields.get<std::uint32_t>();
  header.offset = fields.get<std::uint32_t>();
  return check_body(header);
}

ReadRequest ReadRequest::decode(Bytes body) {
  FieldReader fields(body);
  return {fields.get<std::uint32_t>(), fields.get<std::uint64_t>(), fields.get<std::uint32_t>(),
          fields.get<std::uint32_t>(), fields.get<std::uint64_t>()};
}

AtomicRequest AtomicRequest::decode(Bytes body) {
  FieldReader fields(body);
  return {fields.get<std::uint32_t>() & kAtomicOperationMask,
          fields.get<std::uint32_t>(),
          fields.get<std::uint32_t>(),
          fields.get<std::uint64_t>(),
          fields.get<std::uint64_t>(),
          fields.get<std::uint64_t>(),
          fields.get<std::uint64_t>(),
          fields.get<std::uint64_t>()};
}

std::uint64_t AtomicRequest::apply(std::uint64_t value) const {
  // Adding the top bit of each field by itself drops the carry out of that field.
  if (operation == kFetchAdd) return ((value & ~mask) + (data & ~mask)) ^ ((value ^ data) & mask);
  if (((value ^ compare) & compare_mask) != 0) return value;
  return (value & ~mask) | (data & mask);
}

AtomicResponse AtomicResponse::decode(Bytes body) {
  FieldReader fields(body);
  return {fields.get<std::uint32_t>(), fields.get<std::uint64_t>()};
}

Terminate Terminate::decode(Bytes body) {
  FieldReader fields(body);
  Terminate terminate{static_cast<Fault>(fields.get<std::uint16_t>()), std::nullopt};
  const Bytes quote = body.subspan(info(Op::Terminate).min_body);
  if ((fields.get<std::uint16_t>() & kQuotesHeader) == 0 || quote.size() < kTaggedHeaderSize ||
      quote.size() < announced_header_size(quote)) {
    return terminate;
  }
  // Peers differ on what the quoted length counts, so one that is too small is taken as empty.
  std::array<std::byte, kUntaggedHeaderSize> header_bytes{};
  const std::size_t size = announced_header_size(quote);
  const auto length = std::max<std::size_t>(FieldReader(quote).get<std::uint16_t>(), size - 2);
  FieldWriter(header_bytes.data())
      .put(static_cast<std::uint16_t>(length))
      .copy(quote.subspan(kLengthSize, size - kLengthSize));
  Header header{};
  const std::optional<Fault> fault = decode_header(header_bytes, header);
  if (!fault || fault == Fault::BadRequest) terminate.culprit = header;
  return terminate;
}

Body Terminate::encode(Fault fault, Bytes head) {
  const auto code = static_cast<std::uint16_t>(fault);
  if (head.empty()) return Body(code, std::uint16_t{0});
  const bool read_request = head.size() == kUntaggedHeaderSize + info(Op::ReadRequest).max_body;
  Body body(code, static_cast<std::uint16_t>(kQuotesLength | kQuotesHeader |
                                             (read_request ? kQuotesReadRequest : 0)));
  body.append(read_request ? head : head.first(announced_header_size(head)));
  return body;
}

}  // namespace dapl::soft::iwarp
