#include "dapl/providers/ibverbs/cm/message.hpp"

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <cstring>
#include <stdexcept>

namespace dapl::ibverbs::cm {
namespace {

constexpr std::uint16_t kOldestVersion = 6;
constexpr std::uint16_t kFirstShortHeaderVersion = 8;
constexpr std::uint16_t kFirstMtuVersion = 9;
constexpr std::uint8_t kMtu256 = 1, kMtu2048 = 4, kMtu4096 = 5;

// Offsets in the header.
constexpr std::size_t kAtVersion = 0, kAtOperation = 2, kAtDataSize = 16, kAtReadsIn = 28,
                      kAtResends = 31, kAtMtu = 32, kAtFlags = 33, kAtSource = 36,
                      kAtDestination = 64, kAtPreferredGid = 92, kAtBeacon = 108;
struct TerminalOffsets {
  std::size_t port_low, port_high, mailbox, id;
};
constexpr TerminalOffsets kAtFrom{4, 29, 8, 20}, kAtTo{6, 30, 12, 24};

// Offsets in an address.
constexpr std::size_t kAtFamily = 0, kAtLid = 2, kAtNumber = 4, kAtGid = 8, kAtServiceLevel = 26,
                      kAtType = 27;

template <typename Value>
Value load_raw(Bytes bytes, std::size_t offset) {
  Value value{};
  std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

template <typename Value>
void store_raw(std::span<std::byte> bytes, std::size_t offset, const Value& value) {
  std::memcpy(&bytes[offset], &value, sizeof value);
}

template <typename Integer>
Integer load(Bytes bytes, std::size_t offset) {
  return boost::endian::big_to_native(load_raw<Integer>(bytes, offset));
}

template <typename Integer>
void store(std::span<std::byte> bytes, std::size_t offset, Integer value) {
  store_raw(bytes, offset, boost::endian::native_to_big(value));
}

Terminal load_terminal(Bytes header, const TerminalOffsets& at) {
  return {.port = std::uint32_t{load<std::uint8_t>(header, at.port_high)} << 16 |
                  load<std::uint16_t>(header, at.port_low),
          .mailbox = load<std::uint32_t>(header, at.mailbox),
          .id = load<std::uint32_t>(header, at.id)};
}

void store_terminal(std::span<std::byte> header, const TerminalOffsets& at, const Terminal& end) {
  store(header, at.port_low, static_cast<std::uint16_t>(end.port));
  store(header, at.port_high, static_cast<std::uint8_t>(end.port >> 16));
  store(header, at.mailbox, end.mailbox);
  store(header, at.id, end.id);
}

std::size_t data_offset(std::uint16_t version) {
  return kHeaderSize + (version < kFirstShortHeaderVersion ? kOldHeaderExtra : 0);
}

Decoded faulty(std::string_view fault) { return {.message = {}, .fault = fault}; }

std::string_view prefix_fault(Bytes prefix) {
  const auto operation = load<std::uint16_t>(prefix, kAtOperation);
  if (operation < static_cast<unsigned>(Operation::Request) ||
      operation > static_cast<unsigned>(Operation::DisconnectReply)) {
    return "something that is no DAPL connection message";
  }
  if (load<std::uint16_t>(prefix, kAtVersion) < kOldestVersion) {
    return "a message of a protocol version before 6";
  }
  return {};
}

Message load_prefix(Bytes prefix) {
  return {.version = load<std::uint16_t>(prefix, kAtVersion),
          .operation = static_cast<Operation>(load<std::uint16_t>(prefix, kAtOperation))};
}

std::string_view offer_fault(const Message& offer) {
  if (offer.source.type != PairType::Reliable && offer.source.type != PairType::Datagram) {
    return "an unknown type of queue pair";
  }
  if (offer.source.number > kLargestPairNumber) return "a queue pair number above 24 bits";
  if (offer.mtu < kMtu256 || offer.mtu > kMtu4096) return "an unknown MTU";
  return {};
}

// `whole` is one message, whose private data is `data_size` bytes at `data_start`.
Decoded load_message(Bytes whole, std::size_t data_start, std::size_t data_size) {
  Message message = load_prefix(whole);
  message.flags = load<std::uint8_t>(whole, kAtFlags);
  message.reads_in = load<std::uint8_t>(whole, kAtReadsIn);
  message.resends = load<std::uint8_t>(whole, kAtResends);
  message.mtu = message.version < kFirstMtuVersion ? kMtu2048 : load<std::uint8_t>(whole, kAtMtu);
  message.from = load_terminal(whole, kAtFrom);
  message.to = load_terminal(whole, kAtTo);
  message.source = decode_address(load_raw<AddressField>(whole, kAtSource));
  message.destination = load_raw<AddressField>(whole, kAtDestination);
  message.preferred_gid = load_raw<Gid>(whole, kAtPreferredGid);
  message.beacon = load<std::uint64_t>(whole, kAtBeacon);
  message.set_data(whole.subspan(data_start, data_size));
  if (message.operation == Operation::Request || message.operation == Operation::Reply) {
    if (const std::string_view fault = offer_fault(message); !fault.empty()) return faulty(fault);
  }
  return {.message = message, .fault = {}, .size = whole.size()};
}

// OpenFabrics DAPL's second attempt has the old header, whose extra bytes repeat the start of the
// data, under the current version. Nothing else follows a request before its reply.
bool is_mislabelled_old_request(Bytes stream, std::size_t data_size) {
  const std::size_t repeated = std::min(data_size, kOldHeaderExtra);
  return load_prefix(stream).operation == Operation::Request &&
         stream.size() == kHeaderSize + kOldHeaderExtra + data_size &&
         std::ranges::equal(stream.subspan(kHeaderSize, repeated),
                            stream.subspan(kHeaderSize + kOldHeaderExtra, repeated));
}

constexpr std::string_view kTooMuchData = "more than 68 bytes of private data";

}  // namespace

AddressField encode_address(const PairAddress& address) {
  AddressField field{};
  store_raw(field, kAtFamily, address.family);
  store(field, kAtLid, address.lid);
  store(field, kAtNumber, address.number);
  store_raw(field, kAtGid, address.gid);
  store(field, kAtServiceLevel, address.service_level);
  store_raw(field, kAtType, address.type);
  return field;
}

PairAddress decode_address(const AddressField& field) {
  return {.family = load_raw<std::uint16_t>(field, kAtFamily),
          .lid = load<std::uint16_t>(field, kAtLid),
          .number = load<std::uint32_t>(field, kAtNumber),
          .gid = load_raw<Gid>(field, kAtGid),
          .service_level = load<std::uint8_t>(field, kAtServiceLevel),
          .type = load_raw<PairType>(field, kAtType)};
}

void Message::set_data(Bytes data) {
  if (data.size() > kMaxData) throw std::length_error(kTooMuchData.data());
  std::ranges::copy(data, data_bytes.begin());
  data_size = static_cast<std::uint8_t>(data.size());
}

std::size_t encode(const Message& message, std::span<std::byte, kMaxMessageSize> wire) {
  const std::size_t data_start = data_offset(message.version);
  std::ranges::fill(wire.first(data_start), std::byte{0});
  store(wire, kAtVersion, message.version);
  store(wire, kAtOperation, static_cast<std::uint16_t>(message.operation));
  store(wire, kAtDataSize, std::uint16_t{message.data_size});
  store(wire, kAtFlags, message.flags);
  store(wire, kAtReadsIn, message.reads_in);
  store(wire, kAtResends, message.resends);
  store(wire, kAtMtu, message.mtu);
  store_terminal(wire, kAtFrom, message.from);
  store_terminal(wire, kAtTo, message.to);
  store_raw(wire, kAtSource, encode_address(message.source));
  store_raw(wire, kAtDestination, message.destination);
  store_raw(wire, kAtPreferredGid, message.preferred_gid);
  store(wire, kAtBeacon, message.beacon);
  std::ranges::copy(message.data(), wire.subspan(data_start).begin());
  return data_start + message.data_size;
}

Decoded decode_stream(Bytes stream) {
  if (stream.size() < kPrefixSize) return {};
  if (std::ranges::equal(stream.first(kPrefixSize), kDisconnectWord)) {
    return {
        .message = Message{.operation = Operation::Disconnect}, .fault = {}, .size = kPrefixSize};
  }
  if (const std::string_view fault = prefix_fault(stream); !fault.empty()) return faulty(fault);
  const Message prefix = load_prefix(stream);
  if (prefix.operation == Operation::Ready) {
    return {.message = prefix, .fault = {}, .size = kPrefixSize};
  }

  if (stream.size() < kHeaderSize) return {};
  const std::size_t data_size = load<std::uint16_t>(stream, kAtDataSize);
  if (data_size > kMaxData) return faulty(kTooMuchData);
  const std::size_t data_start = is_mislabelled_old_request(stream, data_size)
                                     ? kHeaderSize + kOldHeaderExtra
                                     : data_offset(prefix.version);
  if (stream.size() < data_start + data_size) return {};
  return load_message(stream.first(data_start + data_size), data_start, data_size);
}

Decoded decode_datagram(Bytes datagram) {
  if (datagram.size() < kHeaderSize) return faulty("a message shorter than its header");
  if (datagram.size() > kMaxMessageSize) return faulty(kTooMuchData);
  if (const std::string_view fault = prefix_fault(datagram); !fault.empty()) return faulty(fault);
  // The length field can be left over from an earlier message, so the datagram's own size counts.
  const std::size_t data_start =
      std::min(data_offset(load_prefix(datagram).version), datagram.size());
  if (datagram.size() - data_start > kMaxData) return faulty(kTooMuchData);
  return load_message(datagram, data_start, datagram.size() - data_start);
}

}  // namespace dapl::ibverbs::cm
