// The endpoint state table: in each state, every call that the state does not allow.
#include "tests/conformance/check.hpp"

namespace conformance {
namespace {

enum Call {
  kConnect = 1 << 0,  // also dup_connect, rsp_create and being named in an accept
  kDisconnect = 1 << 1,
  kReset = 1 << 2,
  kFree = 1 << 3,
  kRequest = 1 << 4,
  kModifyPz = 1 << 5,
  kModifyAttributes = 1 << 6,
};

// `ep` belongs to the server, which gets a spare request and a spare connection for the calls.
void check_state(Pair& pair, DAT_EP_HANDLE ep, DAT_EP_STATE state, DAT_RETURN_SUBTYPE subtype,
                 int allowed) {
  Side& server = pair.server;
  REQUIRE(state_of(ep) == state);
  if (!(allowed & kConnect)) {
    FAILS(start_connect(ep, pair.listener.destination), DAT_INVALID_STATE, subtype);
    DAT_RSP_HANDLE rsp = nullptr;
    FAILS(dat_rsp_create(server.ia, server.unused_qualifier(), ep, server.arrivals, &rsp),
          DAT_INVALID_STATE);
    DAT_EP_HANDLE active = pair.client.make_ep();
    DAT_EP_HANDLE passive = server.make_ep();
    DAT_CR_HANDLE cr = pair.request(active);
    FAILS(accept(cr, ep), DAT_INVALID_STATE);
    pair.establish(cr, active, passive);
    FAILS(dat_ep_dup_connect(ep, passive, kPatience, 0, nullptr, DAT_QOS_BEST_EFFORT),
          DAT_INVALID_STATE);
  }
  if (!(allowed & kDisconnect)) {
    FAILS(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG), DAT_INVALID_STATE, subtype);
  }
  if (!(allowed & kReset)) FAILS(dat_ep_reset(ep), DAT_INVALID_STATE, subtype);
  if (!(allowed & kFree)) FAILS(dat_ep_free(ep), DAT_INVALID_STATE, subtype);
  const DAT_LMR_TRIPLET local = server.memory.local(0, 8);
  const DAT_RMR_TRIPLET remote = pair.client.memory.remote(0, 8);
  if (!(allowed & kRequest)) {
    FAILS(post_send(ep, local, 1), DAT_INVALID_STATE);
    FAILS(post_write(ep, local, remote, 1), DAT_INVALID_STATE);
    FAILS(post_read(ep, local, remote, 1), DAT_INVALID_STATE);
  }

  DAT_EP_PARAM change = parameters_of(ep);
  change.pz_handle = server.pz;
  change.ep_attr.max_message_size = 1024;
  for (const auto& [call, mask] :
       {std::pair{kModifyPz, DAT_EP_FIELD_PZ_HANDLE},
        std::pair{kModifyAttributes, DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE}}) {
    const DAT_RETURN code = dat_ep_modify(ep, mask, &change);
    if (allowed & call) {
      OK(code);
    } else {
      FAILS(code, DAT_INVALID_STATE);
    }
  }
  if (state != DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING) OK(post_receive(ep, local, 77));
  CHECK(state_of(ep) == state);
}

DAT_RSP_HANDLE reserve(const Side& side, DAT_CONN_QUAL qualifier) {
  DAT_RSP_HANDLE rsp = nullptr;
  OK(dat_rsp_create(side.ia, qualifier, side.ep, side.arrivals, &rsp));
  return rsp;
}

}  // namespace

TEST_CASE_METHOD(Pair, "state UNCONNECTED", "[state-table]") {
  check_state(*this, server.ep, DAT_EP_STATE_UNCONNECTED, DAT_INVALID_STATE_EP_UNCONNECTED,
              kConnect | kReset | kFree | kModifyPz | kModifyAttributes);
  FAILS(post_send(server.ep, server.memory.local(0, 8), 1), DAT_INVALID_STATE,
        DAT_INVALID_STATE_EP_UNCONNECTED);
  // A reset here changes nothing, so the receive stays.
  OK(dat_ep_reset(server.ep));
  connect();
  OK(post_send(client.ep, client.memory.local(0, 8), 1));
  expect_done(server.receives, 77);
}

TEST_CASE_METHOD(Pair, "state RESERVED", "[state-table]") {
  DAT_RSP_HANDLE rsp = reserve(server, server.unused_qualifier());
  check_state(*this, server.ep, DAT_EP_STATE_RESERVED, DAT_INVALID_STATE_EP_RESERVED,
              kModifyAttributes);
  OK(dat_rsp_free(rsp));
  CHECK(state_of(server.ep) == DAT_EP_STATE_UNCONNECTED);
}

TEST_CASE_METHOD(Pair, "state PASSIVE_CONNECTION_PENDING", "[state-table]") {
  const DAT_CONN_QUAL qualifier = server.unused_qualifier();
  reserve(server, qualifier);
  OK(start_connect(client.ep, server.destination(qualifier)));
  DAT_CR_HANDLE cr = expect_request(server.arrivals);
  check_state(*this, server.ep, DAT_EP_STATE_PASSIVE_CONNECTION_PENDING,
              DAT_INVALID_STATE_EP_PASSCONNPENDING, kModifyAttributes);
  OK(reject(cr));
  CHECK(state_of(server.ep) == DAT_EP_STATE_UNCONNECTED);
  expect_event(client.connections, DAT_CONNECTION_EVENT_PEER_REJECTED);
}

TEST_CASE_METHOD(Pair, "state TENTATIVE_CONNECTION_PENDING", "[state-table]") {
  OK(start_connect(client.ep, server.listen(server.arrivals, DAT_PSP_PROVIDER_FLAG).destination));
  DAT_CR_HANDLE cr = expect_request(server.arrivals);
  DAT_CR_PARAM arrived{};
  OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &arrived));
  check_state(*this, arrived.local_ep_handle, DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING,
              DAT_INVALID_STATE_EP_TENTCONNPENDING, kModifyPz | kModifyAttributes);
  OK(reject(cr));
  FAILS(dat_ep_free(arrived.local_ep_handle), DAT_INVALID_HANDLE);
  expect_event(client.connections, DAT_CONNECTION_EVENT_PEER_REJECTED);
}

TEST_CASE_METHOD(Pair, "state ACTIVE_CONNECTION_PENDING", "[state-table]") {
  const Destination to = client.listen(client.arrivals).destination;
  OK(start_connect(server.ep, to, {}, DAT_TIMEOUT_INFINITE));
  check_state(*this, server.ep, DAT_EP_STATE_ACTIVE_CONNECTION_PENDING,
              DAT_INVALID_STATE_EP_ACTCONNPENDING, kDisconnect | kFree);
  OK(dat_ep_disconnect(server.ep, DAT_CLOSE_GRACEFUL_FLAG));
  expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  expect_flushed(server.receives, 77);

  if (server.is_iwarp_device()) return skip("an iWARP device cannot withdraw a request");
  OK(dat_ep_reset(server.ep));
  OK(start_connect(server.ep, to));
  OK(dat_ep_free(server.ep));
  expect_empty(server.connections);
}

TEST_CASE("state COMPLETION_PENDING", "[state-table]") {
  Child peer([](const Channel& parent) {
    const Side side;
    OK(start_connect(side.ep, parent.hear<Destination>()));
    parent.await();
  });
  Pair pair;
  const Side& server = pair.server;
  peer.tell(pair.listener.destination);
  DAT_CR_HANDLE cr = expect_request(server.arrivals);
  peer.stop();
  OK(accept(cr, server.ep));
  pause_a_moment();
  if (state_of(server.ep) == DAT_EP_STATE_CONNECTED) {
    return skip("this handshake ends without the active side's process");
  }
  check_state(pair, server.ep, DAT_EP_STATE_COMPLETION_PENDING, DAT_INVALID_STATE_EP_COMPLPENDING,
              kDisconnect | kFree);
  OK(dat_ep_disconnect(server.ep, DAT_CLOSE_ABRUPT_FLAG));
  expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  expect_flushed(server.receives, 77);
}

TEST_CASE_METHOD(ConnectedPair, "state CONNECTED", "[state-table]") {
  check_state(*this, server.ep, DAT_EP_STATE_CONNECTED, DAT_INVALID_STATE_EP_CONNECTED,
              kDisconnect | kFree | kRequest);
}

TEST_CASE_METHOD(ConnectedPair, "state DISCONNECT_PENDING", "[state-table]") {
  if (lacks_receiver_retry(server)) return;
  OK(post_send(server.ep, server.memory.local(0, 8), 1));
  OK(post_write(server.ep, server.memory.local(0, 8), client.memory.remote(0, 8), 2));
  OK(dat_ep_disconnect(server.ep, DAT_CLOSE_GRACEFUL_FLAG));
  check_state(*this, server.ep, DAT_EP_STATE_DISCONNECT_PENDING, DAT_INVALID_STATE_EP_DISCPENDING,
              kDisconnect | kFree);
  OK(dat_ep_free(server.ep));
  expect_completion(server.requests, 1);
  expect_flushed(server.requests, 2);
  expect_flushed(server.receives, 77);
}

TEST_CASE_METHOD(ConnectedPair, "state DISCONNECTED", "[state-table]") {
  disconnect();
  check_state(*this, server.ep, DAT_EP_STATE_DISCONNECTED, DAT_INVALID_STATE_EP_DISCONNECTED,
              kDisconnect | kReset | kFree | kRequest);
  expect_flushed(server.receives, 77);
  OK(dat_ep_reset(server.ep));
  CHECK(state_of(server.ep) == DAT_EP_STATE_UNCONNECTED);
  expect_empty(server.connections);
}

}  // namespace conformance
