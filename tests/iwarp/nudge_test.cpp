// Nudges, between the provider and a scripted peer on loopback.
#include <sys/socket.h>

#include "dapl/providers/soft/iwarp/nudge_port.hpp"
#include "dapl/providers/soft/iwarp/socket.hpp"
#include "mock_peer.hpp"
#include "tests/catch.hpp"

using namespace iwarp_test;

namespace {

support::SocketAddress udp_address(const char* host, std::uint16_t port = 0) {
  return support::SocketAddress::parse(host)->with_port(port);
}

void poll_once(const Side& side) {
  DAT_EVENT event;
  side.transfers.poll(event);
}

// The peer of a side that polls, and then stops.
class Nudger {
 public:
  explicit Nudger(Side& side) : side_(side), peer_(side) {
    peer_.greet();
    eventually("an offer", [&] { return earn_lease(), offer_.has_value(); });
  }

  const NudgeOffer& offer() const { return *offer_; }
  const MockPeer& peer() const { return peer_; }

  // Returns whether the side said that it had needed the datagram that `make` gives.
  bool is_needed(const char* host, const std::function<ByteString(Nudge)>& make) {
    const support::Descriptor socket = open_datagram_socket(udp_address(host));
    const support::SocketAddress port = udp_address("127.0.0.1", offer_->udp_port);
    earn_lease();
    const unsigned before = offers_;
    peer_.ask_for_nothing(++sequence_);
    const auto later = client::Clock::now() + std::chrono::microseconds(20);
    while (client::Clock::now() < later) {
    }
    const ByteString datagram = make({offer_->token, sequence_});
    REQUIRE(sendto(socket.get(), datagram.data(), datagram.size(), 0, port.get(), port.size()) >=
            0);
    take_answer();
    return offers_ != before;
  }

 private:
  void earn_lease() {
    for (int round = 0; round < 40; ++round) {
      peer_.ask_for_nothing(++sequence_);
      REQUIRE(client::spin_until([&] { return poll_once(side_), peer_.unread() != 0; }));
      take_answer();
    }
  }
  void take_answer() {
    for (bool answered = false; !answered || peer_.unread() != 0;) {
      const Header header = peer_.frame().header;
      answered |= header.op == Op::ReadResponse;
      if (NudgeOffer::is_in(header)) offer_ = NudgeOffer::decode(header), ++offers_;
    }
  }

  Side& side_;
  MockPeer peer_;
  std::uint32_t sequence_ = 0;
  std::optional<NudgeOffer> offer_;
  unsigned offers_ = 0;
};

ByteString bytes_of(const Nudge& nudge) {
  const Body body = nudge.encode();
  return {body.bytes().begin(), body.bytes().end()};
}

}  // namespace

TEST_CASE("a writer that polls sends one nudge, unless a tunnel hides its peer", "[nudges]") {
  const bool direct = GENERATE(true, false);
  Side side("tcp");
  const MockPeer peer(side);
  peer.greet();
  const support::Descriptor socket = open_datagram_socket(udp_address("127.0.0.1"));
  const auto tcp_port = static_cast<std::uint16_t>(peer.own_address().port() + (direct ? 0 : 1));
  peer.send(NudgeOffer{tcp_port, local_address(socket.get()).port(), 1234}.encode());
  peer.ask_for_nothing(1);
  peer.next(Op::ReadResponse);

  side.endpoint.write(side.memory.segment(0, 8), {0x1000, 8, 7});
  const Frame read = peer.next(Op::ReadRequest);
  ByteString datagram(64);
  const auto receives = [&] {
    poll_once(side);
    return recv(socket.get(), datagram.data(), datagram.size(), 0) == Nudge::kSize;
  };
  if (direct) {
    REQUIRE(client::spin_until(receives));
    datagram.resize(Nudge::kSize);
    CHECK(datagram == bytes_of({1234, read.header.sequence}));
  }
  bool another = false;
  for (const auto end = client::Clock::now() + kMoment / 5; client::Clock::now() < end;) {
    another |= receives();
  }
  CHECK_FALSE(another);
  peer.answer(read);
  CHECK(side.completion().status == DAT_DTO_SUCCESS);
}

TEST_CASE("a nudge has a target answer whose program has stopped polling", "[nudges]") {
  Side side("tcp");
  Nudger nudger(side);
  CHECK(nudger.offer().tcp_port == nudger.peer().caller().port());
  // The lease's timer may be first.
  eventually("a needed nudge", [&] { return nudger.is_needed("127.0.0.1", bytes_of); });
}

TEST_CASE("a wrong datagram is ignored, and the request answered all the same", "[nudges]") {
  Side side("tcp");
  Nudger nudger(side);
  CHECK_FALSE(nudger.is_needed("127.0.0.2", bytes_of));
  CHECK_FALSE(nudger.is_needed("127.0.0.1", [](Nudge nudge) {
    return bytes_of({nudge.token + 1, nudge.sequence});
  }));
  CHECK_FALSE(nudger.is_needed("127.0.0.1", [](Nudge nudge) {
    return bytes_of({nudge.token, nudge.sequence - 1});
  }));
  for (const std::size_t size : {0U, 11U, 13U, 2000U}) {
    CHECK_FALSE(nudger.is_needed("127.0.0.1", [&](Nudge nudge) {
      ByteString bytes = bytes_of(nudge);
      bytes.resize(size);
      return bytes;
    }));
  }
}

TEST_CASE("offers do not pile up behind a send that has no receive", "[nudges]") {
  Side side("tcp");
  const MockPeer peer(side);
  peer.greet();
  side.endpoint.read(side.memory.segment(0, 8), {0x1000, 8, 7});
  const Frame read = peer.next(Op::ReadRequest);
  peer.send({.op = Op::Send, .sequence = 1}, filled(8));
  const ByteString offer = peer.encode(NudgeOffer{}.encode());
  peer.send(repeated(offer, 2 * kUncreditedLimit / offer.size() + 1));
  peer.answer(read);
  CHECK(side.completion().status == DAT_DTO_SUCCESS);
}
