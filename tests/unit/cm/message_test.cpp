#include "dapl/providers/ibverbs/cm/message.hpp"

#include <algorithm>
#include <random>
#include <vector>

#include "tests/catch.hpp"

namespace dapl::ibverbs::cm {
namespace {

using Wire = std::vector<std::byte>;

Wire wire_of(const Message& message) {
  std::array<std::byte, kMaxMessageSize> buffer{};
  buffer.fill(std::byte{0x55});
  return {buffer.begin(), buffer.begin() + encode(message, buffer)};
}

void put(Wire& wire, std::size_t offset, std::initializer_list<int> bytes) {
  for (const int byte : bytes) wire.at(offset++) = static_cast<std::byte>(byte);
}

Message request_with(std::string_view data) {
  Message message{
      .operation = Operation::Request, .mtu = 3, .source = {.type = PairType::Reliable}};
  message.set_data(std::as_bytes(std::span(data)));
  return message;
}

Message random_message(std::mt19937& random) {
  const auto byte = [&] { return static_cast<std::uint8_t>(random()); };
  const auto bits = [&](int count) { return static_cast<std::uint32_t>(random() >> (32 - count)); };
  Message message{.operation = static_cast<Operation>(1 + random() % 4),
                  .flags = byte(),
                  .reads_in = byte(),
                  .resends = byte(),
                  .mtu = static_cast<std::uint8_t>(1 + random() % 5),
                  .from = {bits(24), bits(32), bits(32)},
                  .to = {bits(24), bits(32), bits(32)},
                  .source = {.lid = static_cast<std::uint16_t>(random()),
                             .number = bits(24),
                             .service_level = byte(),
                             .type = bits(1) != 0 ? PairType::Reliable : PairType::Datagram}};
  std::ranges::generate(message.source.gid, byte);
  std::ranges::generate(message.preferred_gid, byte);
  message.beacon = std::uint64_t{bits(32)} << 32 | bits(32);
  Wire data(random() % (kMaxData + 1));
  std::ranges::generate(data, [&] { return std::byte{byte()}; });
  message.set_data(data);
  return message;
}

TEST_CASE("each field is where OpenFabrics DAPL has it") {
  Message message = request_with("hi");
  message.reads_in = 4;
  message.resends = 2;
  message.from = {.port = 0x010203, .mailbox = 0x11, .id = 0x21};
  message.to = {.port = 0x040506, .mailbox = 0x12, .id = 0x22};
  message.source = {.lid = 0x0708,
                    .number = 0x090a0b,
                    .gid = {0xfe, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x31},
                    .service_level = 5,
                    .type = PairType::Datagram};
  message.destination.front() = message.destination.back() = std::byte{0x41};

  Wire expected(150);
  put(expected, 0, {0, 9, 0, 1, 2, 3, 5, 6, 0, 0, 0, 0x11, 0, 0, 0, 0x12});
  put(expected, 16, {0, 2, 0, 0, 0, 0, 0, 0x21, 0, 0, 0, 0x22, 4, 1, 4, 2, 3});
  put(expected, 36, {0, 0, 7, 8, 0, 9, 0xa, 0xb, 0xfe, 0x80});
  put(expected, 59, {0x31, 0, 0, 5, 4, 0x41});
  put(expected, 91, {0x41});
  put(expected, 148, {'h', 'i'});
  CHECK(wire_of(message) == expected);
  CHECK(decode_stream(expected).message == message);
}

TEST_CASE("any message survives both carriers, and no part of one is taken for a message") {
  std::mt19937 random(1);
  for (int i = 0; i < 300; ++i) {
    const Message message = random_message(random);
    const Wire wire = wire_of(message);
    REQUIRE(decode_datagram(wire).message == message);
    REQUIRE(decode_stream(wire).message == message);
    REQUIRE(decode_stream(wire).size == wire.size());
    bool always_waits = true;
    for (std::size_t size = 0; size < wire.size(); ++size) {
      const Decoded part = decode_stream(Bytes(wire).first(size));
      always_waits = always_waits && !part.message && part.fault.empty();
    }
    REQUIRE(always_waits);
  }
}

TEST_CASE("on a socket, ready and disconnect are four bytes each") {
  Wire wire(8);
  put(wire, 0, {0, 9, 0, 5, 0, 0, 0xde, 0xad});
  const Decoded first = decode_stream(wire);
  CHECK(first.message.value().operation == Operation::Ready);
  CHECK(first.size == 4);
  CHECK(decode_stream(Bytes(wire).subspan(4)).message.value().operation == Operation::Disconnect);
}

TEST_CASE("older versions have no MTU, and the oldest a longer header") {
  Message message = request_with("data");
  message.version = GENERATE(as<std::uint16_t>(), 6, 7, 8);
  const Wire wire = wire_of(message);
  CHECK(wire.size() == (message.version < 8 ? 154U : 152U));
  message.mtu = 4;
  CHECK(decode_stream(wire).message == message);
  CHECK(decode_datagram(wire).message == message);
}

TEST_CASE("OpenFabrics DAPL's malformed second attempt gives the data that was meant") {
  const Message message = request_with("data");
  Wire wire = wire_of(message);
  wire.insert(wire.begin() + kHeaderSize, {std::byte{'d'}, std::byte{'a'}});
  CHECK(decode_stream(wire).message == message);
  CHECK(decode_stream(wire).size == wire.size());
}

TEST_CASE("a datagram's size overrules a stale length") {
  Wire wire = wire_of({.operation = Operation::Ready});
  put(wire, 16, {0xff, 0xff});
  CHECK(decode_datagram(wire).message.value().data().empty());
}

TEST_CASE("a field out of range is a fault") {
  const auto [offset, value] = GENERATE(table<std::size_t, int>(
      {{1, 5}, {2, 1}, {3, 0}, {3, 8}, {32, 0}, {32, 6}, {40, 1}, {63, 3}}));
  CAPTURE(offset, value);
  Wire wire = wire_of(request_with(""));
  put(wire, offset, {value});
  for (const Decoded& decoded : {decode_stream(wire), decode_datagram(wire)}) {
    CHECK(!decoded.message);
    CHECK(!decoded.fault.empty());
  }
}

TEST_CASE("more than 68 bytes of private data are refused everywhere") {
  Wire wire = wire_of(request_with(""));
  put(wire, 16, {0, 69});
  CHECK(!decode_stream(wire).fault.empty());
  wire.resize(kHeaderSize + 69);
  CHECK(!decode_datagram(wire).fault.empty());
  CHECK_THROWS(Message().set_data(Wire(69)));
}

}  // namespace
}  // namespace dapl::ibverbs::cm
