#include <sys/socket.h>
#include <unistd.h>

#include <random>

#include "dapl/providers/soft/iwarp/crc32c.hpp"
#include "dapl/providers/soft/iwarp/parser.hpp"
#include "dapl/providers/soft/iwarp/writer.hpp"
#include "hex.hpp"
#include "support/descriptor.hpp"
#include "tests/catch.hpp"

using namespace dapl::soft::iwarp;

namespace {

using ByteString = std::vector<std::byte>;

ByteString random_bytes(std::mt19937& random, std::size_t size) {
  ByteString bytes(size);
  for (std::byte& byte : bytes) byte = std::byte(random());
  return bytes;
}

// Joins frames into messages. With a source of chance, it also pauses at random.
struct Recorder final : FrameSink {
  bool on_head(const Header& arrived, Bytes head) override {
    if (pauses()) return false;
    if (header.last) messages.emplace_back();
    header = arrived;
    const Bytes body = head.subspan(header_size(header.op));
    messages.back().insert(messages.back().end(), body.begin(), body.end());
    return true;
  }
  std::size_t on_payload(Bytes bytes) override {
    if (pauses()) bytes = bytes.first(bytes.size() / 2);
    messages.back().insert(messages.back().end(), bytes.begin(), bytes.end());
    return bytes.size();
  }
  bool on_end() override {
    if (pauses()) return false;
    if (header.last) ++complete;
    return true;
  }
  void on_malformed(Fault found, Bytes /*head*/) override { fault = found; }
  bool pauses() const { return chance != nullptr && (*chance)() % 4 == 0; }

  std::mt19937* chance = nullptr;
  Header header{};
  std::vector<ByteString> messages;
  std::size_t complete = 0;
  std::optional<Fault> fault;
};

struct SocketPair {
  SocketPair() {
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    in = support::Descriptor(ends[0]);
    out = support::Descriptor(ends[1]);
  }
  void read_into(Buffer& buffer, std::size_t most) const {
    const ssize_t got = read(in.get(), buffer.tail(), std::min(most, buffer.room()));
    if (got > 0) buffer.commit(static_cast<std::size_t>(got));
  }

  support::Descriptor in, out;
};

ByteString written(const Header& header, Bytes body, bool crc = false) {
  const SocketPair sockets;
  Writer writer(sockets.out.get(), crc);
  writer.add_frame(header, body);
  REQUIRE(writer.flush());
  Buffer buffer(kMaxFrameSize);
  sockets.read_into(buffer, kMaxFrameSize);
  return {buffer.bytes().begin(), buffer.bytes().end()};
}

std::optional<Fault> fault_in(const ByteString& stream, bool crc = false) {
  Recorder recorder;
  Parser(crc).parse(stream, recorder);
  CHECK(recorder.messages.empty());
  return recorder.fault;
}

}  // namespace

TEST_CASE("CRC32C gives the values of RFC 3720, B.4, by instruction and by table") {
  CHECK(crc32c(ByteString(32, std::byte{0})) == 0x8a9136aa);
  CHECK(crc32c(ByteString(32, std::byte{0xff})) == 0x62a8ab43);
  CHECK(crc32c(hex("313233343536373839")) == 0xe3069283);
  std::mt19937 random(1);
  const ByteString bytes = random_bytes(random, 200);
  for (std::size_t start = 0; start <= bytes.size(); ++start) {
    REQUIRE(crc32c(Bytes(bytes).subspan(start)) == crc32c_by_table(Bytes(bytes).subspan(start)));
  }
}

TEST_CASE("frames have the layout of the RFCs") {
  CHECK(written({.op = Op::Write, .key = 0x11223344, .offset = 0x0102030405060708}, hex("aa")) ==
        hex("000f c1 40 11223344 0102030405060708 aa 000000 00000000"));
  CHECK(
      written(
          {.op = Op::SendSolicitedInvalidate, .last = false, .key = 7, .sequence = 2, .offset = 16},
          hex("aabbccdd")) ==
      hex("0016 01 46 00000007 00000000 00000002 00000010 aabbccdd 00000000"));
  CHECK(written({.op = Op::ReadRequest, .sequence = 1},
                ReadRequest{1, 2, 3, 4, 5}.encode().bytes()) ==
        hex("002e 41 41 00000000 00000001 00000001 00000000"
            "00000001 0000000000000002 00000003 00000004 0000000000000005 00000000"));
  CHECK(written({.op = Op::AtomicResponse, .sequence = 9}, AtomicResponse{1, 2}.encode().bytes()) ==
        hex("001e 41 4b 00000000 00000003 00000009 00000000 00000001 0000000000000002 00000000"));
}

TEST_CASE("a malformed frame is named, and the sink sees none of it") {
  const std::string untagged = " 00000000 00000000 00000001 00000000";
  const std::string request = " 00000000 00000001 00000001 ";
  CHECK(fault_in(hex("000d")) == Fault::BadLength);
  CHECK(fault_in(hex("0011 41 43" + untagged)) == Fault::BadLength);
  CHECK(fault_in(hex("0012 42 43" + untagged)) == Fault::UntaggedVersion);
  CHECK(fault_in(hex("0012 c0 40" + untagged)) == Fault::TaggedVersion);
  CHECK(fault_in(hex("0012 41 03" + untagged)) == Fault::RdmapVersion);
  CHECK(fault_in(hex("0012 41 4c" + untagged)) == Fault::UnexpectedOpcode);
  CHECK(fault_in(hex("0012 c1 43" + untagged)) == Fault::UnexpectedOpcode);
  CHECK(fault_in(hex("002e 41 41" + untagged)) == Fault::InvalidQueue);
  CHECK(fault_in(hex("ffff 41 41" + request + "00000000")) == Fault::TooLong);
  CHECK(fault_in(hex("002d 41 41" + request + "00000000")) == Fault::BadRequest);
  CHECK(fault_in(hex("002e 01 41" + request + "00000000")) == Fault::BadRequest);
  CHECK(fault_in(hex("002e 41 41" + request + "00000004")) == Fault::InvalidOffset);

  const ByteString intact = written({.op = Op::Write}, hex("aabbcc"), true);
  for (std::size_t at = kLengthSize; at < intact.size(); ++at) {
    ByteString damaged = intact;
    damaged[at] ^= std::byte{0x10};
    CHECK(fault_in(damaged, true) == Fault::BadCrc);
  }
}

TEST_CASE("a Terminate quotes the frame at fault") {
  const Header write{.op = Op::Write, .length = 3, .key = 5, .offset = 6};
  const ByteString frame = written(write, hex("aabbcc"));
  const Body body = Terminate::encode(Fault::TaggedOutOfBounds, Bytes(frame).first(16));
  CHECK(ByteString(body.bytes().begin(), body.bytes().end()) ==
        hex("1101 c000 0011 c1 40 00000005 0000000000000006"));
  CHECK(Terminate::decode(body.bytes()).culprit == write);
  CHECK_FALSE(Terminate::decode(body.bytes().first(19)).culprit);
  CHECK(Terminate::decode(Terminate::encode(Fault::BadCrc, {}).bytes()).fault == Fault::BadCrc);
}

TEST_CASE("atomics honour their masks") {
  constexpr std::uint64_t kAll = ~std::uint64_t{0};
  CHECK(AtomicRequest{AtomicRequest::kFetchAdd, 0, 0, 0, 1, 0, 0, 0}.apply(0xff) == 0x100);
  CHECK(AtomicRequest{AtomicRequest::kFetchAdd, 0, 0, 0, 0x101, 0x80, 0, 0}.apply(0x1ff) == 0x200);
  CHECK(AtomicRequest{AtomicRequest::kCompareSwap, 0, 0, 0, 9, kAll, 4, kAll}.apply(4) == 9);
  CHECK(AtomicRequest{AtomicRequest::kCompareSwap, 0, 0, 0, 9, kAll, 4, kAll}.apply(5) == 5);
  CHECK(AtomicRequest{AtomicRequest::kCompareSwap, 0, 0, 0, 0xaa, 0xf0, 4, 0xf}.apply(0x14) ==
        0xa4);
}

TEST_CASE("messages survive a socket that takes and gives any number of bytes") {
  const bool crc = GENERATE(false, true);
  const unsigned seed = GENERATE(1U, 2U, 3U);
  CAPTURE(crc, seed);
  std::mt19937 random(seed);
  const std::uint32_t longest = seed == 1 ? 100 : 3 * kMaxFramePayload;
  std::vector<ByteString> messages{{}};
  if (seed == 3) messages.push_back(random_bytes(random, 20 * kMaxFramePayload));
  while (messages.size() < 24) messages.push_back(random_bytes(random, random() % longest));

  const SocketPair sockets;
  Writer writer(sockets.out.get(), crc);
  Parser parser(crc);
  Buffer arrived(2 * kMaxFrameSize);
  Recorder recorder;
  recorder.chance = &random;
  std::size_t next = 0;
  std::uint32_t done = 0;
  while (recorder.complete < messages.size() && !recorder.fault) {
    writer.unblock();
    if (next < messages.size() && writer.make_room()) {
      // The copy dies with this call, as a freed region would.
      ByteString source = messages[next];
      const auto address = reinterpret_cast<std::uintptr_t>(source.data());
      const auto size = static_cast<std::uint32_t>(source.size());
      const auto cut = static_cast<std::uint32_t>(random() % (size + 1));
      const dapl::transport::Segment segments[] = {{address, cut, 0},
                                                   {address + cut, size - cut, 0}};
      const Header first{.op = next % 2 == 0 ? Op::Send : Op::Write};
      if (writer.add_message(first, {segments, 2, size}, done)) {
        ++next;
        done = 0;
      }
      std::fill(source.begin(), source.end(), std::byte{0});
    } else {
      writer.flush();
    }
    sockets.read_into(arrived, seed == 1 ? 1 : 1 + random() % kMaxFrameSize);
    arrived.consume(parser.parse(arrived.bytes(), recorder));
  }
  CHECK_FALSE(recorder.fault);
  CHECK((recorder.messages == messages));
}
