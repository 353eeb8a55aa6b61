// What the provider puts on the wire, and what it makes of a well-behaved peer of another make.
#include <ctime>
#include <thread>

#include "dapl/providers/soft/iwarp/reader.hpp"
#include "mock_peer.hpp"
#include "tests/catch.hpp"

using namespace iwarp_test;

namespace {

constexpr DAT_RMR_TRIPLET kSomewhere{0x1000, 8, 7};

MockPeer ready_peer(Side& side, const Handshake& request = MockPeer::plain_request()) {
  MockPeer peer(side, request);
  peer.send({.op = Op::Write});
  return peer;
}

}  // namespace

TEST_CASE("without peer-to-peer mode, the passive side waits for the first frame", "[protocol]") {
  Side side("tcp");
  const MockPeer peer(side, GENERATE(MockPeer::plain_request(), make_request(1, true)));
  side.endpoint.send(side.memory.segment(0, 5));
  CHECK(peer.stays_quiet());
  peer.send({.op = Op::Write});
  CHECK(peer.frame().header == Header{.op = Op::Send, .length = 5, .sequence = 1});
}

TEST_CASE("the passive side speaks first to a peer that stays silent", "[protocol]") {
  Side side("tcp");
  const MockPeer peer(side);
  if (GENERATE(false, true)) {
    for (int moments = 0; moments < 7; ++moments) CHECK(peer.stays_quiet());
  }
  side.endpoint.send(side.memory.segment(0, 5));
  CHECK(peer.frame().header == kGreeting);
  CHECK(peer.frame().header == Header{.op = Op::Send, .length = 5, .sequence = 1});
  CHECK(side.completion().status == DAT_DTO_SUCCESS);
}

TEST_CASE("a send completes by a receipt, and a long one starts by one", "[protocol]") {
  Side side("tcp");
  const MockPeer peer(side);
  side.endpoint.send(side.memory.segment(0, 5));
  side.endpoint.send(side.memory.segment(0, kUncreditedLimit + 1));
  peer.send(kGreeting);
  CHECK(peer.frame().header == kGreeting);
  CHECK(peer.frame().header == Header{.op = Op::Send, .length = 5, .sequence = 1});
  CHECK(peer.frame().header == kReceiveWanted);
  peer.send(Receipt{.placed = 0, .credited = 1}.encode());
  CHECK(side.stays_quiet());
  peer.send(Receipt{.placed = 1, .credited = 1}.encode());
  CHECK(side.completion().status == DAT_DTO_SUCCESS);
  CHECK(peer.stays_quiet());
  peer.send(Receipt{.placed = 1, .credited = 2}.encode());
  CHECK(peer.frame().header.sequence == 2);
}

TEST_CASE("the active side opens with the message that the reply chose", "[protocol]") {
  Side side("tcp");
  const MockPeer peer = MockPeer::called_by(side);
  const bool by_read = GENERATE(false, true);
  Handshake request = make_request(2, false);
  request.ready_by_write = !by_read;
  peer.send(handshake_bytes(Role::Responder, make_reply(request, false)));
  REQUIRE(side.connection_event() == DAT_CONNECTION_EVENT_ESTABLISHED);
  const Frame first = peer.frame(), second = peer.frame();
  CHECK((by_read ? second : first).header == kGreeting);
  peer.answer(by_read ? first : second);
  side.endpoint.write(side.memory.segment(0, 8), kSomewhere);
  CHECK(side.completion().status == DAT_DTO_SUCCESS);
}

TEST_CASE("a long first send waits for the opening read, of which a peer is reminded",
          "[protocol]") {
  Side side("tcp");
  const MockPeer peer = MockPeer::called_by(side);
  peer.send(handshake_bytes(Role::Responder, make_reply(make_request(2, false), false)));
  REQUIRE(side.connection_event() == DAT_CONNECTION_EVENT_ESTABLISHED);
  side.endpoint.send(side.memory.segment(0, kUncreditedLimit + 1));
  CHECK(peer.frame().header == kGreeting);
  const Frame opening = peer.frame();
  CHECK(peer.frame().header == Header{.op = Op::Write, .key = kUnusedKey});
  peer.answer(opening);
  CHECK(peer.frame().header.op == Op::Send);
}

TEST_CASE("a peer that names no read limit gets only the program's reads", "[protocol]") {
  Side side("tcp");
  const MockPeer peer = MockPeer::called_by(side);
  peer.send(handshake_bytes(Role::Responder, {.revision = GENERATE(as<std::uint8_t>{}, 1, 2)}));
  REQUIRE(side.connection_event() == DAT_CONNECTION_EVENT_ESTABLISHED);
  side.endpoint.write(side.memory.segment(0, 8), kSomewhere);
  CHECK(side.completion().status == DAT_DTO_SUCCESS);
  side.endpoint.read(side.memory.segment(0, 8), kSomewhere);
  CHECK(peer.frame().header == kGreeting);
  CHECK(peer.frame().header.op == Op::Write);
  CHECK(ReadRequest::decode(peer.frame().content).length == 8);
}

TEST_CASE("in revision 1, a send waits a moment to learn whether its peer is ours", "[protocol]") {
  Side side("revision1");
  MockPeer peer = MockPeer::called_by(side);
  peer.send(handshake_bytes(Role::Responder, {.revision = 1}));
  REQUIRE(side.connection_event() == DAT_CONNECTION_EVENT_ESTABLISHED);
  side.endpoint.send(side.memory.segment(0, 8));
  CHECK(peer.frame().header == kGreeting);
  CHECK(peer.frame().header.op == Op::Send);
  SECTION("which may then leave it unplaced") {
    peer.send(kGreeting);
    peer.send(kFarewell);
    CHECK(side.completion().status == DAT_DTO_ERR_FLUSHED);
  }
  SECTION("which a close denies") {
    peer.close();
    CHECK(side.completion().status == DAT_DTO_SUCCESS);
  }
}

TEST_CASE("nothing succeeds behind an opening read that the peer refuses", "[protocol]") {
  Side side("tcp");
  const MockPeer peer = MockPeer::called_by(side);
  peer.send(handshake_bytes(Role::Responder, make_reply(make_request(2, false), false)));
  REQUIRE(side.connection_event() == DAT_CONNECTION_EVENT_ESTABLISHED);
  side.endpoint.send({});
  side.endpoint.read(side.memory.segment(0, 8), kSomewhere);
  CHECK(peer.frame().header == kGreeting);
  peer.send({.op = Op::Terminate, .sequence = 1},
            Terminate::encode(Fault::InvalidKey, peer.frame().head()).bytes());
  CHECK(side.completion().status == DAT_DTO_ERR_FLUSHED);
  CHECK(side.completion().status == DAT_DTO_ERR_FLUSHED);
}

TEST_CASE("frames may arrive a byte at a time", "[protocol]") {
  Side side("tcp");
  const MockPeer peer(side);
  side.endpoint.receive(side.memory.segment(0, 16));
  for (const Header header : {Header{.op = Op::Send, .last = false, .sequence = 1},
                              Header{.op = Op::Send, .sequence = 1, .offset = 5}}) {
    for (const std::byte byte : peer.encode(header, filled(5))) {
      peer.send(Bytes(&byte, 1));
      DAT_EVENT event;
      if (!header.last) REQUIRE_FALSE(side.transfers.poll(event));
    }
  }
  CHECK(side.completion().transfered_length == 10);
  CHECK(std::ranges::equal(side.memory.bytes(0, 10), filled(10)));
  CHECK(all_zero(side.memory.bytes(10, 6)));
}

TEST_CASE("a peer that pauses within a long message costs no CPU", "[protocol]") {
  Side side("tcp");
  const MockPeer peer(side);
  constexpr std::uint32_t kPart = 60000;
  constexpr std::uint32_t kParts = 8;
  side.endpoint.receive(side.memory.segment(0, std::size_t{kParts} * kPart));
  for (std::uint32_t offset = 0; offset < kParts * kPart; offset += kPart) {
    peer.send({.op = Op::Send, .last = false, .sequence = 1, .offset = offset}, filled(kPart));
  }
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(5 * kMoment);
  CHECK(std::clock() - before < CLOCKS_PER_SEC / 10);
  peer.send({.op = Op::Send, .sequence = 1, .offset = std::uint64_t{kParts} * kPart});
  CHECK(side.completion().transfered_length == kParts * kPart);
}

TEST_CASE("writes complete when one empty read behind them is answered", "[protocol]") {
  Side side("tcp");
  const MockPeer peer(side);
  for (int cookie = 0; cookie < 3; ++cookie) {
    side.endpoint.write(side.memory.segment(0, 8), kSomewhere, cookie);
  }
  peer.send(kGreeting);
  CHECK(peer.frame().header == kGreeting);
  for (int count = 0; count < 3; ++count) CHECK(peer.frame().header.op == Op::Write);
  const Frame confirmation = peer.frame();
  CHECK(ReadRequest::decode(confirmation.content).length == 0);
  CHECK(side.stays_quiet());
  peer.answer(confirmation);
  for (unsigned cookie = 0; cookie < 3; ++cookie) {
    CHECK(side.completion().user_cookie.as_64 == cookie);
  }
  CHECK(peer.stays_quiet());
}

TEST_CASE("a peer of another make is sent no empty read after a write", "[protocol]") {
  Side side("tcp");
  const MockPeer peer = ready_peer(side);
  side.endpoint.write(side.memory.segment(0, 8), kSomewhere);
  CHECK(side.completion().status == DAT_DTO_SUCCESS);
  CHECK(peer.frame().header.op == Op::Write);
  CHECK(peer.stays_quiet());
}

TEST_CASE("reads keep within the peer's limit, and a fence waits for them", "[protocol]") {
  Side side("tcp");
  const MockPeer peer = ready_peer(side, {.enhanced = true, .reads_in = 1});
  side.endpoint.read(side.memory.segment(0, 8), kSomewhere);
  side.endpoint.read(side.memory.segment(8, 8), kSomewhere);
  side.endpoint.send(side.memory.segment(8, 8), 0, DAT_COMPLETION_BARRIER_FENCE_FLAG);
  for (int count = 0; count < 2; ++count) {
    const Frame read = peer.frame();
    CHECK(peer.stays_quiet());
    peer.answer(read);
  }
  CHECK(peer.frame().content == filled(8));
}

TEST_CASE("a peer that serves no reads gets none", "[protocol]") {
  Side side("tcp");
  const MockPeer peer = ready_peer(side, {.enhanced = true});
  side.endpoint.write(side.memory.segment(0, 8), kSomewhere);
  CHECK(side.completion().status == DAT_DTO_SUCCESS);
  side.endpoint.read(side.memory.segment(0, 8), kSomewhere);
  CHECK(side.completion().status == DAT_DTO_ERR_REMOTE_RESPONDER);
  CHECK(peer.frame().header.op == Op::Write);
  CHECK(peer.frame().header.op == Op::Terminate);
}

TEST_CASE("a send with no receive holds up later requests but no response", "[protocol]") {
  Side side("tcp");
  const MockPeer peer = ready_peer(side);
  const client::RemoteBuffer memory = side.memory.remote();
  side.endpoint.read(side.memory.segment(0, 8), kSomewhere, 1);
  peer.send({.op = Op::Send, .sequence = 1}, filled(50000, 1));
  peer.send({.op = Op::Write, .key = memory.key, .offset = memory.address + 8}, filled(8, 2));
  peer.answer(peer.frame());
  CHECK(side.completion().user_cookie.as_64 == 1);
  CHECK(all_zero(side.memory.bytes(8, 8)));

  side.endpoint.receive(side.memory.segment(16, 50000));
  CHECK(side.completion().transfered_length == 50000);
  CHECK(std::ranges::equal(side.memory.bytes(16, 50000), filled(50000, 1)));
  eventually("the write", [&] { return !all_zero(side.memory.bytes(15, 1)); });
}

TEST_CASE("a response that waited behind a full backlog lifts a fence", "[protocol]") {
  Side side("tcp");
  const MockPeer peer = ready_peer(side);
  const client::RemoteBuffer memory = side.memory.remote();
  side.endpoint.read(side.memory.segment(0, 8), kSomewhere);
  side.endpoint.send(side.memory.segment(0, 8), 0, DAT_COMPLETION_BARRIER_FENCE_FLAG);
  const ReadRequest read = ReadRequest::decode(peer.frame().content);

  const ByteString send = peer.encode({.op = Op::Send, .sequence = 1});
  const ByteString write =
      peer.encode({.op = Op::Write, .key = memory.key, .offset = memory.address}, filled(4000));
  peer.send(send);
  for (auto held = send.size(); held + write.size() <= kBacklogLimit; held += write.size()) {
    peer.send(write);
  }
  REQUIRE(peer.stays_quiet());
  // One read takes the frame that does not fit and the response, so the socket is left empty.
  ByteString last = write;
  std::ranges::copy(peer.encode({.op = Op::ReadResponse, .key = read.sink_key}, filled(8)),
                    std::back_inserter(last));
  peer.send(last);
  REQUIRE(peer.stays_quiet());

  side.endpoint.receive({});
  CHECK(peer.frame().header.op == Op::Send);
}

TEST_CASE("a Terminate fails the request that it quotes, after those before it", "[protocol]") {
  const auto [fault, status] = GENERATE(
      table<Fault, DAT_DTO_COMPLETION_STATUS>({{Fault::TaggedInvalidKey, DAT_DTO_ERR_REMOTE_ACCESS},
                                               {Fault::NoRight, DAT_DTO_ERR_REMOTE_ACCESS},
                                               {Fault::BadRequest, DAT_DTO_ERR_REMOTE_RESPONDER},
                                               {Fault::NoBuffer, DAT_DTO_ERR_RECEIVER_NOT_READY},
                                               {Fault::BadCrc, DAT_DTO_ERR_TRANSPORT}}));
  Side side("tcp");
  const MockPeer peer(side);
  side.endpoint.write(side.memory.segment(0, 8), kSomewhere);
  side.endpoint.send({});
  side.endpoint.write(side.memory.segment(0, 9), {0x1000, 9, 7});
  side.endpoint.write(side.memory.segment(0, 9), {0x1000, 9, 7});
  peer.send(kGreeting);
  Frame culprit = peer.frame();
  while (culprit.header.length != 9) culprit = peer.frame();
  peer.send({.op = Op::Terminate, .sequence = 1}, Terminate::encode(fault, culprit.head()).bytes());
  for (const auto expected : {DAT_DTO_SUCCESS, DAT_DTO_SUCCESS, status, DAT_DTO_ERR_FLUSHED}) {
    CHECK(side.completion().status == expected);
  }
  CHECK(side.connection_event() == DAT_CONNECTION_EVENT_BROKEN);
}

TEST_CASE("the end of the stream is orderly unless the peer left something unsaid", "[protocol]") {
  Side side("tcp");
  MockPeer peer(side);
  int expected = DAT_CONNECTION_EVENT_BROKEN;
  SECTION("a peer of another make") { expected = DAT_CONNECTION_EVENT_DISCONNECTED; }
  SECTION("in the middle of a frame") { peer.send(filled(1)); }
  SECTION("after a greeting") {
    peer.send(kGreeting);
    CHECK(peer.frame().header == kGreeting);
    SECTION("alone") {}
    SECTION("and a farewell") {
      peer.send(kFarewell);
      expected = DAT_CONNECTION_EVENT_DISCONNECTED;
    }
  }
  peer.close();
  CHECK(side.connection_event() == expected);
}
