// Peers that leave early, or are suspended.
#include "tests/verbs/managers/cases.hpp"

namespace manager_cases {
namespace {

struct ShortTimeouts {
  Setting acknowledgements{"DAPL_ACK_TIMER", "14"};
  Setting scm_handshake{"DAPL_SCM_HANDSHAKE_TIME", "200"};
  Setting ucm_requests{"DAPL_UCM_REP_TIME", "1"}, ucm_replies{"DAPL_UCM_RTU_TIME", "1"};
  Setting ucm_heartbeats{"DAPL_UCM_HEARTBEAT_TIME", "20"};
};

void outlast_the_timeouts() { usleep(1'500'000); }

// In the order that iWARP needs.
void pass_messages(const Side& side, const Channel& peer, bool active) {
  OK(post_receive(side.ep, side.memory.local(kPage, 8), 1));
  peer.signal();
  peer.await();
  if (!active) expect_done(side.receives, 1);
  OK(post_send(side.ep, side.memory.local(0, 8), 2));
  expect_done(side.requests, 2);
  if (active) expect_done(side.receives, 1);
  expect_empty(side.connections);
  peer.signal();
  peer.await();
}

TEST_CASE_METHOD(ConnectedPair, "sends that reported success arrive, whoever disconnects",
                 EVERY_IA) {
  constexpr std::size_t kSends = 10, kLength = 1024;
  for (unsigned round = 0; round < 12; ++round) {
    CAPTURE(round);
    client.memory.fill(0, kLength, round);
    for (std::size_t i = 0; i < kSends; ++i) {
      OK(post_receive(server.ep, server.memory.local(i * kLength, kLength), i));
      OK(post_send(client.ep, client.memory.local(0, kLength), i));
    }
    for (std::size_t i = 0; i < kSends; ++i) expect_done(client.requests, i);
    const Side& leaver = round % 2 == 0 ? client : server;
    // On iWARP a completed send may still be on its way, and a receiver that leaves refuses it.
    if (&leaver == &server && server.is_iwarp_device()) {
      eventually([&] { return server.memory.holds((kSends - 1) * kLength, kLength, round); });
    }
    OK(dat_ep_disconnect(leaver.ep,
                         round % 4 < 2 ? DAT_CLOSE_ABRUPT_FLAG : DAT_CLOSE_GRACEFUL_FLAG));
    expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    for (std::size_t i = 0; i < kSends; ++i) {
      expect_done(server.receives, i);
      CHECK(server.memory.holds(i * kLength, kLength, round));
    }
    reconnect();
  }
}

TEST_CASE("a send reaches a stopped receiver, although its sender is gone by then", EVERY_IA) {
  Child receiver([](const Channel& parent) {
    const Side side;
    OK(post_receive(side.ep, side.memory.local(0, kPage), 1));
    parent.tell(side.listen(side.arrivals).destination);
    side.accept_next();
    parent.signal();
    expect_event(side.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    expect_done(side.receives, 1);
    EXPECT(side.memory.holds(0, kPage, 7));
  });
  Side side;
  side.connect_to(receiver.hear<Destination>());
  receiver.await();
  receiver.stop();
  side.memory.fill(0, kPage, 7);
  OK(post_send(side.ep, side.memory.local(0, kPage), 1));
  expect_done(side.requests, 1);
  OK(side.close());
  receiver.resume();
  CHECK(receiver.succeeded());
}

// The kernel ends a dead process's rdma_cm connections with the message of a disconnect.
TEST_CASE_METHOD(ShortTimeouts, "a killed peer is broken, except to rdma_cm", EVERY_IA) {
  Child peer([](const Channel& parent) {
    const Side side;
    side.connect_to(parent.hear<Destination>());
    parent.signal();
    parent.await();
  });
  const Side side;
  OK(post_receive(side.ep, side.memory.local(0, 8), 1));
  peer.tell(side.listen(side.arrivals).destination);
  side.accept_next();
  peer.await();
  peer.kill();
  const bool can_tell = side.is_provider("SCM") || side.is_provider("UCM");
  expect_event(side.connections,
               can_tell ? DAT_CONNECTION_EVENT_BROKEN : DAT_CONNECTION_EVENT_DISCONNECTED);
  expect_flushed(side.receives, 1);
}

TEST_CASE("a disconnect with sends stuck, and an exit right after, is not broken", "[cma]") {
  Child peer([](const Channel& parent) {
    const Side side;
    side.connect_to(parent.hear<Destination>());
    OK(post_send(side.ep, side.memory.local(0, 8), 1));
    parent.await();
    OK(dat_ep_disconnect(side.ep, DAT_CLOSE_ABRUPT_FLAG));
    _exit(0);
  });
  const Side side;
  peer.tell(side.listen(side.arrivals).destination);
  side.accept_next();
  peer.signal();
  expect_event(side.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  CHECK(peer.succeeded());
}

TEST_CASE_METHOD(ShortTimeouts, "a peer that is stopped before it confirms still connects",
                 EVERY_IA) {
  Child requester([](const Channel& parent) {
    const Side side;
    side.connect_to(parent.hear<Destination>());
    pass_messages(side, parent, true);
  });
  const Side side;
  requester.tell(side.listen(side.arrivals).destination);
  DAT_CR_HANDLE cr = expect_request(side.arrivals);
  requester.stop();
  OK(accept(cr, side.ep));
  outlast_the_timeouts();
  requester.resume();
  expect_event(side.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
  pass_messages(side, requester, false);
  CHECK(requester.succeeded());
}

TEST_CASE_METHOD(ShortTimeouts, "a stopped listener is waited for, until it dies", EVERY_IA) {
  const bool dies = GENERATE(false, true);
  CAPTURE(dies);
  Child listener([](const Channel& parent) {
    const Side side;
    parent.tell(side.listen(side.arrivals).destination);
    side.accept_next();
    pass_messages(side, parent, false);
  });
  const Side side;
  const auto where = listener.hear<Destination>();
  listener.stop();
  OK(start_connect(side.ep, where, {}, DAT_TIMEOUT_INFINITE));
  outlast_the_timeouts();
  expect_empty(side.connections);
  if (dies) {
    listener.kill();
    expect_event(side.connections, side.is_provider("UCM")
                                       ? DAT_CONNECTION_EVENT_UNREACHABLE
                                       : DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    return;
  }
  listener.resume();
  expect_event(side.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
  pass_messages(side, listener, true);
  CHECK(listener.succeeded());
}

TEST_CASE_METHOD(ShortTimeouts, "a peer that dies before it confirms is reported", "[scm][ucm]") {
  Child requester([](const Channel& parent) {
    const Side side;
    side.connect_to(parent.hear<Destination>());
  });
  const Side side;
  requester.tell(side.listen(side.arrivals).destination);
  DAT_CR_HANDLE cr = expect_request(side.arrivals);
  requester.stop();
  OK(accept(cr, side.ep));
  outlast_the_timeouts();
  requester.kill();
  expect_event(side.connections, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
}

TEST_CASE_METHOD(ShortTimeouts, "both ends can be stopped during a long write", EVERY_IA) {
  constexpr std::size_t kLength = 4 << 20;
  struct Invitation {
    Destination destination;
    DAT_RMR_TRIPLET target;
  };
  // Emulation cannot keep up with the short timer under traffic.
  const Setting patient("DAPL_ACK_TIMER", "16");
  Child target([](const Channel& parent) {
    Side side;
    const Memory to = side.make_memory(kLength);
    OK(post_receive(side.ep, side.memory.local(0, 8), 1));
    parent.tell(Invitation{side.listen(side.arrivals).destination, to.remote(0, kLength)});
    side.accept_next();
    parent.signal();
    expect_done(side.receives, 1);
    EXPECT(to.holds(0, kLength, 3));
    expect_event(side.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  });
  const auto invitation = target.hear<Invitation>();
  Child writer([&](const Channel& parent) {
    Side side;
    const Memory from = side.make_memory(kLength);
    from.fill(0, kLength, 3);
    side.connect_to(invitation.destination);
    parent.await();
    OK(post_write(side.ep, from.local(0, kLength), invitation.target, 1));
    OK(post_send(side.ep, side.memory.local(0, 8), 2));
    parent.signal();
    expect_done(side.requests, 1);
    expect_done(side.requests, 2);
    parent.await();
    expect_empty(side.connections);
  });
  target.await();
  target.stop();
  writer.signal();
  writer.await();
  writer.stop();
  outlast_the_timeouts();
  writer.resume();
  target.resume();
  writer.signal();
  CHECK(writer.succeeded());
  CHECK(target.succeeded());
}

}  // namespace
}  // namespace manager_cases
