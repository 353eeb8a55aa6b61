// What the provider does with frames that it must refuse.
#include <deque>
#include <filesystem>
#include <set>

#include "dapl/providers/soft/iwarp/closer.hpp"
#include "dapl/providers/soft/iwarp/reader.hpp"
#include "mock_peer.hpp"
#include "tests/catch.hpp"

using namespace iwarp_test;

namespace {

constexpr std::size_t kGuardedSize = 4096;

// An endpoint with a receive posted, regions with lesser rights, and a second connection of the IA.
struct Target {
  explicit Target(const char* ia = "tcp") : side(ia, kGuardedSize), peer(side) {
    side.endpoint.receive(side.memory.segment(0, 64));
  }

  void write(const client::RemoteBuffer& to, std::int64_t offset, std::size_t size) const {
    peer.send({.op = Op::Write, .key = to.key, .offset = to.address + offset}, filled(size));
  }
  void read(const client::RemoteBuffer& from, std::uint32_t size, std::uint32_t number = 1) const {
    peer.send({.op = Op::ReadRequest, .sequence = number},
              ReadRequest{1, 0, size, from.key, from.address}.encode().bytes());
  }
  void atomic(const client::RemoteBuffer& at, std::size_t offset, std::uint32_t operation) const {
    peer.send(
        {.op = Op::AtomicRequest, .sequence = 1},
        AtomicRequest{operation, 1, at.key, at.address + offset, 1, 0, 0, 0}.encode().bytes());
  }

  void expect(Fault fault, DAT_DTO_COMPLETION_STATUS receive = DAT_DTO_ERR_FLUSHED) const {
    CHECK(peer.terminate() == fault);
    CHECK(side.completion().status == receive);
    CHECK(side.connection_event() == DAT_CONNECTION_EVENT_BROKEN);
    CHECK(all_zero(side.memory.bytes(0, kGuardedSize)));
  }

  Side side;
  MockPeer peer;
  client::RemoteBuffer memory = side.memory.remote();
  client::Region local_only{side.adapter, side.memory.bytes(0, kGuardedSize),
                            DAT_MEM_PRIV_LOCAL_WRITE_FLAG};
};

}  // namespace

TEST_CASE("a refused access ends in its Terminate and touches no memory", "[guards]") {
  const Target target;
  const client::RemoteBuffer memory = target.memory;
  const client::RemoteBuffer unknown{memory.address, ~memory.key};
  SECTION("write with an unknown key") {
    target.write(unknown, 0, 8);
    target.expect(Fault::TaggedInvalidKey);
  }
  SECTION("write past the end") {
    target.write(memory, 1, kGuardedSize);
    target.expect(Fault::TaggedOutOfBounds);
  }
  SECTION("write that is announced to end past the end") {
    target.peer.send({.op = Op::Write, .key = kLengthNoticeKey, .offset = kGuardedSize + 1});
    target.write(memory, 0, 8);
    target.expect(Fault::TaggedOutOfBounds);
  }
  SECTION("write before the start") {
    target.write(memory, -1, 8);
    target.expect(Fault::TaggedOutOfBounds);
  }
  SECTION("write whose end wraps around") {
    target.write({~std::uint64_t{3}, memory.key}, 0, 8);
    target.expect(Fault::TaggedOutOfBounds);
  }
  SECTION("write without the right") {
    target.write(target.local_only.remote(), 0, 8);
    target.expect(Fault::NoRight);
  }
  SECTION("write to another protection zone") {
    const client::Handle zone = client::create_zone(target.side.adapter.get());
    client::Handle region(dat_lmr_free, "dat_lmr_free");
    client::RemoteBuffer foreign = memory;
    region.create("dat_lmr_create", [&](DAT_HANDLE* out) {
      return dat_lmr_create(target.side.adapter.get(), DAT_MEM_TYPE_VIRTUAL,
                            {.for_va = target.side.memory.data()}, kGuardedSize, zone.get(),
                            DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, out, nullptr, &foreign.key,
                            nullptr, nullptr);
    });
    target.write(foreign, 0, 8);
    target.expect(Fault::TaggedForeignKey);
  }
  SECTION("read with an unknown key") {
    target.read(unknown, 8);
    target.expect(Fault::InvalidKey);
  }
  SECTION("read of an oversized length") {
    target.read(memory, 0xffffffff);
    target.expect(Fault::OutOfBounds);
  }
  SECTION("read without the right") {
    target.read(target.local_only.remote(), 8);
    target.expect(Fault::NoRight);
  }
  SECTION("atomic without the right") {
    target.atomic(target.local_only.remote(), 0, AtomicRequest::kFetchAdd);
    target.expect(Fault::NoRight);
  }
  SECTION("misaligned atomic") {
    target.atomic(memory, 4, AtomicRequest::kFetchAdd);
    target.expect(Fault::BadRequest);
  }
  SECTION("unknown atomic") {
    target.atomic(memory, 0, 7);
    target.expect(Fault::UnexpectedOpcode);
  }
}

TEST_CASE("keys follow no step and leave no bit fixed", "[guards]") {
  constexpr std::size_t kRegions = 100;
  const Side side("tcp", kGuardedSize);
  std::deque<client::Region> regions;
  std::set<std::uint32_t> steps;
  std::uint32_t last = side.memory.remote().key;
  std::uint32_t changed_bits = 0;
  while (regions.size() < kRegions) {
    const std::uint32_t key =
        regions.emplace_back(side.adapter, side.memory.bytes(0, 8)).remote().key;
    steps.insert(key - last);
    changed_bits |= key ^ std::exchange(last, key);
  }
  CHECK(steps.size() >= kRegions - 1);
  CHECK(changed_bits == 0xffffffff);
}

TEST_CASE("a malformed frame ends in its Terminate and touches no memory", "[guards]") {
  const Target target;
  const MockPeer& peer = target.peer;
  SECTION("send longer than the receive") {
    peer.send({.op = Op::Send, .sequence = 1}, filled(65));
    target.expect(Fault::TooLong, DAT_DTO_ERR_LOCAL_LENGTH);
  }
  SECTION("send out of sequence") {
    peer.send({.op = Op::Send, .sequence = 2}, filled(8));
    target.expect(Fault::InvalidSequence);
  }
  SECTION("send that starts in its middle") {
    peer.send({.op = Op::Send, .sequence = 1, .offset = 8}, filled(8));
    target.expect(Fault::InvalidOffset);
  }
  SECTION("read out of sequence") {
    target.read(target.memory, 8, 0);
    target.expect(Fault::InvalidSequence);
  }
  SECTION("read response that nobody asked for") {
    peer.send({.op = Op::ReadResponse, .key = target.memory.key, .offset = target.memory.address},
              filled(8));
    target.expect(Fault::UnexpectedOpcode);
  }
  SECTION("atomic response that nobody asked for") {
    peer.send({.op = Op::AtomicResponse, .sequence = 1}, AtomicResponse{1, 1}.encode().bytes());
    target.expect(Fault::UnexpectedOpcode);
  }
  SECTION("length shorter than a header") {
    peer.send(filled(32, 0));
    target.expect(Fault::BadLength);
  }
  SECTION("noise") {
    peer.send(filled(32, 0xff));
    target.expect(Fault::TaggedVersion);
  }
}

TEST_CASE("a frame with a wrong CRC places nothing", "[guards]") {
  const Target target("crc");
  ByteString frame = target.peer.encode(
      {.op = Op::Write, .key = target.memory.key, .offset = target.memory.address}, filled(4000));
  frame[100] ^= std::byte{1};
  target.peer.send(frame);
  target.expect(Fault::BadCrc);
}

TEST_CASE("a read response must fit its request", "[guards]") {
  const Target target;
  target.peer.send({.op = Op::Write});
  target.side.endpoint.read(target.side.memory.segment(0, 8), {0x1000, 8, 7});
  const ReadRequest read = ReadRequest::decode(target.peer.frame().content);
  const auto [key, offset, size, fault] =
      GENERATE(table<std::uint32_t, std::uint64_t, std::size_t, Fault>(
          {{0, 0, 9, Fault::TaggedOutOfBounds},
           {0, 0, 7, Fault::TaggedOutOfBounds},
           {0, 1, 8, Fault::TaggedOutOfBounds},
           {1, 0, 8, Fault::TaggedInvalidKey}}));
  target.peer.send(
      {.op = Op::ReadResponse, .key = read.sink_key + key, .offset = read.sink_offset + offset},
      filled(size));
  target.expect(fault, DAT_DTO_ERR_BAD_RESPONSE);
}

TEST_CASE("more reads than were agreed end the connection", "[guards]") {
  constexpr std::uint32_t kMoreThanSocketsHold = 16 << 20;
  Side side("tcp", kMoreThanSocketsHold);
  const MockPeer peer(side);
  const client::RemoteBuffer memory = side.memory.remote();
  ByteString requests;
  for (std::uint32_t number = 1; number <= kMaxReads + 1U; ++number) {
    const ReadRequest read{1, 0, number == 1 ? kMoreThanSocketsHold : 0, memory.key,
                           memory.address};
    const ByteString frame =
        peer.encode({.op = Op::ReadRequest, .sequence = number}, read.encode().bytes());
    requests.insert(requests.end(), frame.begin(), frame.end());
  }
  peer.send(requests);
  CHECK(side.connection_event() == DAT_CONNECTION_EVENT_BROKEN);
  CHECK(peer.terminate() == Fault::BadRequest);
}

TEST_CASE("nothing of a frame lands once its region is freed", "[guards]") {
  Side side("tcp");
  const MockPeer peer(side);
  constexpr std::size_t kSize = 60000;
  std::optional<client::Region> region(std::in_place, side.adapter, side.memory.bytes(0, kSize));
  const bool by_send = GENERATE(false, true);
  side.endpoint.receive(region->segment(0, kSize));
  const ByteString frame = peer.encode(by_send ? Header{.op = Op::Send, .sequence = 1}
                                               : Header{.op = Op::Write,
                                                        .key = region->remote().key,
                                                        .offset = region->remote().address},
                                       filled(kSize));
  peer.send(Bytes(frame).first(1000));
  eventually("the start of the frame", [&] { return !all_zero(side.memory.bytes(900, 1)); });
  region.reset();
  peer.send(Bytes(frame).subspan(1000));
  CHECK(peer.terminate() == (by_send ? Fault::BufferFailure : Fault::TaggedInvalidKey));
  CHECK(side.completion().status == (by_send ? DAT_DTO_ERR_LOCAL_PROTECTION : DAT_DTO_ERR_FLUSHED));
  CHECK(all_zero(side.memory.bytes(1000, kSize)));
}

TEST_CASE("a refusal leaves the other connections of the IA alone", "[guards]") {
  Target target;
  client::EventQueue transfers(target.side.adapter, 8);
  client::Endpoint bystander(target.side.adapter, transfers, transfers);
  Side other("tcp");
  const auto listener = client::Listener::from(target.side.adapter, kFirstQualifier);
  other.start_connect(target.side.adapter.address(), listener.qualifier());
  bystander.accept(listener.next(kLimit));
  REQUIRE(other.connection_event() == DAT_CONNECTION_EVENT_ESTABLISHED);

  target.peer.send(filled(32, 0xff));
  target.expect(Fault::TaggedVersion);
  other.endpoint.read(other.memory.segment(0, 8), target.memory.segment(0, 8));
  CHECK(other.completion().status == DAT_DTO_SUCCESS);
}

TEST_CASE("a full backlog times out only if a response is stuck behind it", "[guards]") {
  Side side("impatient");
  const MockPeer peer(side);
  peer.send({.op = Op::Send, .sequence = 1});
  const client::RemoteBuffer memory = side.memory.remote();
  const ByteString write =
      peer.encode({.op = Op::Write, .key = memory.key, .offset = memory.address}, filled(60000));
  for (std::size_t sent = 0; sent < kBacklogLimit; sent += write.size()) peer.send(write);
  CHECK(side.connection_event(std::chrono::seconds(3)) == 0);
  side.endpoint.read(side.memory.segment(0, 8), {0x1000, 8, 7});
  CHECK(peer.terminate() == Fault::NoBuffer);
  CHECK(side.connection_event() == DAT_CONNECTION_EVENT_BROKEN);
  CHECK(all_zero(side.memory.bytes(0, 60000)));
}

TEST_CASE("peers that never read keep few sockets open after their connections end", "[guards]") {
  const auto descriptors = [] {
    const std::filesystem::directory_iterator list("/proc/self/fd");
    return static_cast<std::size_t>(std::distance(begin(list), end(list)));
  };
  Side side("impatient");
  const std::size_t before = descriptors();
  std::deque<MockPeer> peers;
  while (peers.size() < kOverdueLimit + 16) {
    peers.emplace_back(side).send({.op = Op::Write});
    side.endpoint.write(side.memory.segment(0, 1 << 20), {0x1000, 1 << 20, 7});
    peers.back().frame();
    peers.back().send(filled(32, 0xff));
    REQUIRE(side.connection_event() == DAT_CONNECTION_EVENT_BROKEN);
    side.completion();
    client::check(dat_ep_reset(side.endpoint.get()), "dat_ep_reset");
  }
  // The IA makes a few descriptors of its own at its first waits.
  CHECK_NOTHROW(eventually(
      "the closes", [&] { return descriptors() <= before + peers.size() + kOverdueLimit + 8; }));
}

TEST_CASE("a receipt for a send that was never made ends the connection", "[guards]") {
  const Target target;
  target.peer.send(kGreeting);
  target.peer.send(Receipt{.placed = 1, .credited = 1}.encode());
  target.expect(Fault::InvalidSequence);
}
