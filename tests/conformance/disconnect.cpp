// What the end of a connection does to posted work.
#include "tests/conformance/check.hpp"

namespace conformance {

TEST_CASE_METHOD(ConnectedPair, "either side's disconnect flushes the receives of both",
                 "[disconnect][state-table]") {
  for (const auto flags : {DAT_CLOSE_ABRUPT_FLAG, DAT_CLOSE_GRACEFUL_FLAG}) {
    for (const Side* closer : {&client, &server}) {
      for (const Side* side : {&client, &server}) {
        for (int i = 0; i < 3; ++i) OK(post_receive(side->ep, side->memory.local(0, 8), i));
      }
      OK(dat_ep_disconnect(closer->ep, flags));
      CHECK(state_of(closer->ep) == DAT_EP_STATE_DISCONNECTED);
      for (const Side* side : {&client, &server}) {
        const DAT_EVENT event = expect_event(side->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
        CHECK(event.event_data.connect_event_data.ep_handle == side->ep);
        for (int i = 0; i < 3; ++i) {
          const Completion flushed = expect_flushed(side->receives, i);
          CHECK((flushed.ep_handle == side->ep && completes(flushed, DAT_DTO_RECEIVE)));
        }
        OK(dat_ep_disconnect(side->ep, flags));
        expect_empty(side->connections);
        expect_empty(side->receives);
      }
      reconnect();
    }
  }
  exchange();
}

TEST_CASE_METHOD(ConnectedPair, "work posted after a disconnect is flushed at once",
                 "[disconnect]") {
  disconnect();
  const DAT_LMR_TRIPLET local = client.memory.local(0, 8);
  for (int i = 0; i < 3 * kDepth; ++i) {
    OK(post_receive(client.ep, local, 1));
    OK(post_send(client.ep, local, 2, DAT_COMPLETION_SUPPRESS_FLAG));
    OK(post_write(client.ep, local, server.memory.remote(0, 8), 3));
    OK(post_read(client.ep, local, server.memory.remote(0, 8), 4));
    expect_flushed(client.receives, 1);
    for (int cookie = 2; cookie <= 4; ++cookie) expect_flushed(client.requests, cookie);
  }
  CHECK(state_of(client.ep) == DAT_EP_STATE_DISCONNECTED);
  expect_empty(client.connections);
}

TEST_CASE_METHOD(ConnectedPair, "an abrupt disconnect flushes outstanding requests",
                 "[disconnect]") {
  if (lacks_receiver_retry(client)) return;
  client.memory.fill(0, 8, 1);
  stall(*this);
  OK(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
  expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  expect_completion(client.requests, kStalledWrite - 1);
  expect_flushed(client.requests, kStalledWrite);
  expect_ending(server.connections);  // although a send still waits for a receive
  CHECK(server.memory.untouched());
}

TEST_CASE_METHOD(ConnectedPair, "a graceful disconnect waits for posted requests",
                 "[disconnect][state-table]") {
  if (lacks_receiver_retry(client)) return;
  client.memory.fill(0, 8, 1);
  stall(*this);
  for (int i = 0; i < 2; ++i) {
    OK(dat_ep_disconnect(client.ep, DAT_CLOSE_GRACEFUL_FLAG));
    CHECK(state_of(client.ep) == DAT_EP_STATE_DISCONNECT_PENDING);
  }
  expect_empty(client.connections);
  OK(post_receive(server.ep, server.memory.local(0, 8), 1));
  expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  expect_done(client.requests, kStalledWrite - 1);
  expect_done(client.requests, kStalledWrite);
  expect_done(server.receives, 1);
  CHECK(server.memory.holds(2 * kPage, 8, 1));
}

TEST_CASE_METHOD(ConnectedPair, "an abrupt disconnect cuts a graceful one short, with one event",
                 "[disconnect][state-table]") {
  if (lacks_receiver_retry(client)) return;
  stall(*this);
  OK(dat_ep_disconnect(client.ep, DAT_CLOSE_GRACEFUL_FLAG));
  OK(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
  expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  expect_completion(client.requests, kStalledWrite - 1);
  expect_flushed(client.requests, kStalledWrite);
  expect_ending(server.connections);
  expect_empty(client.connections);
}

TEST_CASE_METHOD(ConnectedPair, "a graceful disconnect delivers suppressed sends too",
                 "[disconnect]") {
  constexpr std::size_t kLength = 16 * kPage;
  constexpr std::size_t kCount = 5;
  const Memory from = client.make_memory(kLength);
  const Memory to = server.make_memory(kCount * kLength);
  from.fill(0, kLength, 1);
  for (std::size_t i = 0; i < kCount; ++i) {
    OK(post_receive(server.ep, to.local(i * kLength, kLength), i));
    OK(post_send(client.ep, from.local(0, kLength), i, DAT_COMPLETION_SUPPRESS_FLAG));
  }
  OK(dat_ep_disconnect(client.ep, DAT_CLOSE_GRACEFUL_FLAG));
  expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  expect_empty(client.requests);
  for (std::size_t i = 0; i < kCount; ++i) {
    expect_done(server.receives, i);
    CHECK(to.holds(i * kLength, kLength, 1));
  }
}

TEST_CASE_METHOD(Pair, "on a shared EVD, successful completions come before DISCONNECTED",
                 "[disconnect]") {
  for (Side* side : {&client, &server}) {
    side->receives = side->requests = side->connections =
        side->make_evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG);
    side->replace_ep();
  }
  connect();
  for (int i = 0; i < 8; ++i) {
    OK(post_receive(server.ep, server.memory.local(0, 8), i));
    OK(post_send(client.ep, client.memory.local(0, 8), i));
  }
  OK(dat_ep_disconnect(client.ep, DAT_CLOSE_GRACEFUL_FLAG));
  for (const Side* side : {&client, &server}) {
    eventually([side] { return state_of(side->ep) == DAT_EP_STATE_DISCONNECTED; });
    for (int i = 0; i < 8; ++i) expect_done(side->connections, i);
    expect_event(side->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  }
}

TEST_CASE_METHOD(ConnectedPair, "sides that disconnect at once each get one DISCONNECTED",
                 "[disconnect][consumers]") {
  for (int round = 0; round < 6; ++round) {
    const auto flags = round % 2 ? DAT_CLOSE_ABRUPT_FLAG : DAT_CLOSE_GRACEFUL_FLAG;
    exchange();
    Thread other([&] { OK(dat_ep_disconnect(server.ep, flags)); });
    OK(dat_ep_disconnect(client.ep, flags));
    other.join();
    expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    reconnect();
  }
}

TEST_CASE_METHOD(ConnectedPair, "freeing a connected endpoint flushes it and tells only the peer",
                 "[disconnect][state-table]") {
  OK(post_receive(client.ep, client.memory.local(0, 8), 1));
  OK(dat_ep_free(client.ep));
  expect_flushed(client.receives, 1);
  expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  expect_empty(client.connections);
}

TEST_CASE_METHOD(ConnectedPair, "a completion outlives its endpoint", "[disconnect]") {
  OK(post_receive(server.ep, server.memory.local(0, 8), 1));
  OK(post_send(client.ep, client.memory.local(0, 8), 2));
  expect_done(client.requests, 2);
  disconnect();
  server.replace_ep();
  expect_done(server.receives, 1);
  expect_empty(server.receives);
}

TEST_CASE_METHOD(ConnectedPair, "a short EVD loses no flushed receive",
                 "[disconnect][stock-bug-7]") {
  for (const bool by_freeing : {false, true}) {
    client.receives = client.make_evd(DAT_EVD_DTO_FLAG, 1);
    DAT_EP_HANDLE ep = client.make_ep();
    connect(ep, server.make_ep());
    for (int i = 0; i < kDepth; ++i) OK(post_receive(ep, client.memory.local(0, 8), i));
    OK(by_freeing ? dat_ep_free(ep) : dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
    for (int i = 0; i < kDepth; ++i) expect_flushed(client.receives, i);
    if (!by_freeing) expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  }
  expect_empty(client.async);
}

}  // namespace conformance
