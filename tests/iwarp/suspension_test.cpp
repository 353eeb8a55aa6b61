// Processes that are stopped for longer than the timeout, as by Ctrl-Z or a batch system.
#include <thread>

#include "mock_peer.hpp"
#include "tests/catch.hpp"
#include "tools/common/pattern.hpp"

using namespace iwarp_test;

namespace {

constexpr std::size_t kMoreThanSocketsHold = 32 << 20;

// The IA "impatient" has a timeout of 2 s.
void outlast_timeout() { std::this_thread::sleep_for(std::chrono::seconds(3)); }

void expect_event(const Side& side, int event) {
  if (const int got = side.connection_event(); got != event) client::fail("got event {:#x}", got);
}

}  // namespace

TEST_CASE("a long write outlasts the suspension of one end, and of both", "[suspension]") {
  Child target([](const Line& parent) {
    Side side("impatient", kMoreThanSocketsHold);
    parent.serve(side);
    side.endpoint.await_disconnect();
    client::Pattern{1}.verify(side.memory.bytes(0, kMoreThanSocketsHold), "the write");
  });
  Child writer([&](const Line& parent) {
    Side side("impatient", kMoreThanSocketsHold);
    client::Pattern{1}.fill(side.memory.bytes(0, kMoreThanSocketsHold));
    const client::RemoteBuffer remote = target.join(side);
    target.pause();
    side.endpoint.write(side.memory.segment(0, kMoreThanSocketsHold),
                        remote.segment(0, kMoreThanSocketsHold));
    parent.tell(0);
    side.transfers.complete("the write", 2 * kLimit);
    side.endpoint.disconnect();
  });
  writer.hear();
  outlast_timeout();
  writer.pause();
  outlast_timeout();
  writer.resume();
  std::this_thread::sleep_for(5 * kMoment);
  target.resume();
  CHECK(writer.succeeded());
  CHECK(target.succeeded());
}

TEST_CASE("a suspended peer learns of a disconnect that had to wait for room", "[suspension]") {
  Child target([](const Line& parent) {
    Side side("impatient", kMoreThanSocketsHold);
    parent.serve(side);
    expect_event(side, DAT_CONNECTION_EVENT_DISCONNECTED);
  });
  Side side("impatient", kMoreThanSocketsHold);
  const client::RemoteBuffer remote = target.join(side);
  target.pause();
  side.endpoint.write(side.memory.segment(0, kMoreThanSocketsHold),
                      remote.segment(0, kMoreThanSocketsHold));
  REQUIRE(side.stays_quiet());
  dat_ep_disconnect(side.endpoint.get(), DAT_CLOSE_ABRUPT_FLAG);
  outlast_timeout();
  target.resume();
  CHECK(target.succeeded());
}

TEST_CASE("an accept outlasts the suspension of its client", "[suspension]") {
  Child caller([](const Line& parent) {
    Side side("impatient");
    side.start_connect(side.adapter.address(), parent.hear());
    expect_event(side, DAT_CONNECTION_EVENT_ESTABLISHED);
    parent.hear();
  });
  const Side side("impatient");
  const auto listener = client::Listener::from(side.adapter, kFirstQualifier);
  caller.tell(listener.qualifier());
  const client::Request request = listener.next(kLimit);
  caller.pause();
  side.start_accept(request);
  outlast_timeout();
  caller.resume();
  CHECK(side.connection_event() == DAT_CONNECTION_EVENT_ESTABLISHED);
}

TEST_CASE("a request that arrives while its listener is suspended is not late", "[suspension]") {
  Child server([](const Line& parent) {
    const Side side("impatient");
    const auto listener = client::Listener::from(side.adapter, kFirstQualifier);
    parent.tell(listener.qualifier());
    listener.next(kLimit).reject();
  });
  MockPeer peer(server.hear());
  REQUIRE(peer.stays_quiet());
  server.pause();
  outlast_timeout();
  peer.send(handshake_bytes(Role::Initiator, make_request(2, false)));
  server.resume();
  CHECK(peer.handshake(Role::Responder).rejected);
  CHECK(server.succeeded());
}
