// Connection setup against peers that are slow, silent or wrong, and a process out of descriptors.
#include <sys/resource.h>
#include <unistd.h>

#include <deque>
#include <thread>

#include "mock_peer.hpp"
#include "tests/catch.hpp"

using namespace iwarp_test;

namespace {

struct Server {
  explicit Server(const char* ia = "tcp") : side(ia) {}

  void expect_service() {
    Side client("tcp");
    client.start_connect(side.adapter.address(), port);
    side.endpoint.accept(listener.next(kLimit));
    CHECK(client.connection_event() == DAT_CONNECTION_EVENT_ESTABLISHED);
  }

  Side side;
  client::Listener listener = client::Listener::from(side.adapter, kFirstQualifier);
  DAT_CONN_QUAL port = listener.qualifier();
};

ByteString request_bytes() { return handshake_bytes(Role::Initiator, make_request(2, false)); }

rlim_t limit_descriptors(rlim_t count) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlim_t before = std::exchange(limit.rlim_cur, std::min(count, limit.rlim_max));
  support::checked(setrlimit(RLIMIT_NOFILE, &limit), "setrlimit");
  return before;
}

}  // namespace

TEST_CASE("a request that is none is dropped, and the listener goes on", "[handshake]") {
  Server server;
  const MockPeer peer(server.port);
  ByteString request = request_bytes();
  SECTION("another protocol") { request = filled(3, 'G'); }
  SECTION("another revision") { request[17] = std::byte{9}; }
  SECTION("oversized private data") { request[18] = std::byte{0xff}; }
  peer.send(request);
  CHECK(peer.ends());
  server.expect_service();
}

TEST_CASE("a request for markers is rejected", "[handshake]") {
  Server server;
  MockPeer peer(server.port);
  peer.send(handshake_bytes(Role::Initiator, {.markers = true}));
  CHECK(peer.handshake(Role::Responder).rejected);
  server.expect_service();
}

TEST_CASE("a request may arrive a byte at a time, with all the data that MPA allows",
          "[handshake]") {
  Server server;
  const MockPeer peer(server.port);
  const ByteString data = filled(512, 'x');
  for (const std::byte byte : handshake_bytes(Role::Initiator, {.revision = 1, .data = data})) {
    peer.send(Bytes(&byte, 1));
  }
  const client::Request request = server.listener.next(kLimit);
  CHECK(request.private_data == std::string(512, 'x'));
  request.reject();
}

TEST_CASE("a peer that does not finish its request is dropped in time", "[handshake]") {
  Server server("impatient");
  const MockPeer silent(server.port);
  const MockPeer halfway(server.port);
  halfway.send(Bytes(request_bytes()).first(10));
  CHECK(silent.ends());
  CHECK(halfway.ends());
}

TEST_CASE("a disconnect waits a little for an earlier accept to be confirmed", "[handshake]") {
  constexpr std::chrono::milliseconds kLongestHold{250};
  Server server;
  const Side& side = server.side;
  MockPeer leaving(server.port);
  leaving.send(request_bytes());
  side.start_accept(server.listener.next(kLimit));
  leaving.handshake(Role::Responder);
  leaving.send({.op = Op::Write});
  REQUIRE(side.connection_event() == DAT_CONNECTION_EVENT_ESTABLISHED);

  const MockPeer never_ready(server.port);
  never_ready.send(request_bytes());
  const client::Endpoint waiting(side.adapter, side.transfers, side.transfers);
  REQUIRE(dat_cr_accept(server.listener.next(kLimit).handle, waiting.get(), 0, nullptr) ==
          DAT_SUCCESS);

  side.endpoint.receive({});
  const auto start = std::chrono::steady_clock::now();
  leaving.close();
  CHECK(side.completion().status == DAT_DTO_ERR_FLUSHED);
  side.endpoint.send({}, 0, client::Endpoint::kSuppress);
  CHECK(side.completion().status == DAT_DTO_ERR_FLUSHED);

  SECTION("and no longer") {
    CHECK(side.connection_event() == DAT_CONNECTION_EVENT_DISCONNECTED);
    CHECK(std::chrono::steady_clock::now() - start >= kLongestHold);
  }
  SECTION("unless a request follows it") {
    const MockPeer again(server.port);
    again.send(request_bytes());
    server.listener.next(kLimit).reject();
    CHECK(side.connection_event({}) == DAT_CONNECTION_EVENT_DISCONNECTED);
  }
  SECTION("unless the program disconnects too") {
    REQUIRE(dat_ep_disconnect(side.endpoint.get(), DAT_CLOSE_GRACEFUL_FLAG) == DAT_SUCCESS);
    CHECK(side.connection_event({}) == DAT_CONNECTION_EVENT_DISCONNECTED);
    CHECK(side.connection_event(2 * kLongestHold) == 0);
  }
  DAT_EP_STATE state{};
  REQUIRE(dat_ep_get_status(waiting.get(), &state, nullptr, nullptr) == DAT_SUCCESS);
  CHECK(state == DAT_EP_STATE_COMPLETION_PENDING);
}

TEST_CASE("past the limit of half-open handshakes, the oldest gives way", "[handshake]") {
  constexpr int kHalfOpenLimit = 1024;
  limit_descriptors(4 * kHalfOpenLimit);
  Server server;
  std::deque<MockPeer> silent;
  while (silent.size() <= kHalfOpenLimit) silent.emplace_back(server.port);
  CHECK(silent[0].ends());
  CHECK(silent[1].stays_quiet());
  server.expect_service();
}

TEST_CASE("a listener out of descriptors rests, and then goes on", "[handshake]") {
  Child caller([](const Line& parent) {
    const MockPeer peer(parent.hear());
    peer.send(request_bytes());
    parent.tell(0);
    parent.hear();
  });
  Server server;
  const rlim_t usual = limit_descriptors(0);
  caller.tell(server.port);
  caller.hear();
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(5 * kMoment);
  const std::clock_t spent = std::clock() - before;
  limit_descriptors(usual);
  CHECK(spent < CLOCKS_PER_SEC / 50);
  server.listener.next(kLimit).reject();
}

TEST_CASE("a connect learns what became of it", "[handshake]") {
  Side side("tcp");
  MockPeer peer = MockPeer::called_by(side);
  Handshake reply = make_reply(make_request(2, false), false);
  const ByteString tagged{std::byte{2}, std::byte{0}, std::byte{2}, std::byte{0}};
  int expected = DAT_CONNECTION_EVENT_NON_PEER_REJECTED;
  SECTION("closed") { peer.close(); }
  SECTION("another protocol") { peer.send(filled(3, 'H')); }
  SECTION("answered") {
    SECTION("with markers") { reply.markers = true; }
    SECTION("by the provider's reject") { reply.rejected = true; }
    SECTION("by the program's reject") {
      reply.rejected = true;
      reply.data = tagged;
      expected = DAT_CONNECTION_EVENT_PEER_REJECTED;
    }
    SECTION("in revision 1") {
      reply = {.revision = 1};
      expected = DAT_CONNECTION_EVENT_ESTABLISHED;
    }
    peer.send(handshake_bytes(Role::Responder, reply));
  }
  CHECK(side.connection_event() == expected);
}

TEST_CASE("an entry listens on its own address alone", "[handshake]") {
  Server server;
  CHECK_NOTHROW(MockPeer(server.port, "127.0.0.1"));
  CHECK_THROWS_AS(MockPeer(server.port, "127.0.0.2"), std::system_error);
}

TEST_CASE("a qualifier maps to its documented port", "[handshake]") {
  const auto [qualifier, port] = GENERATE(table<DAT_CONN_QUAL, DAT_CONN_QUAL>(
      {{1, 64513}, {1023, 65535}, {1024, 1024}, {65535, 65535}, {65536, 35068}}));
  const Side side("tcp");
  const client::Listener listener(side.adapter, qualifier);
  CHECK_NOTHROW(MockPeer(port));
}

TEST_CASE("a forked child keeps no handshake or connection open", "[handshake]") {
  Server server;
  const MockPeer half_open(server.port);
  MockPeer connected(server.port);
  connected.send(handshake_bytes(Role::Initiator, MockPeer::plain_request()));
  server.side.endpoint.accept(server.listener.next(kLimit));
  connected.handshake(Role::Responder);
  const Child holder([](const Line& parent) { parent.hear(); });

  half_open.send(filled(3, 'G'));
  CHECK(half_open.ends());
  dat_ep_disconnect(server.side.endpoint.get(), DAT_CLOSE_ABRUPT_FLAG);
  CHECK(connected.ends());
}
