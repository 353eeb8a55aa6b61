// How ucm, which has no socket to its peers, learns of their deaths.
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <optional>

#include "support/abstract_address.hpp"
#include "support/descriptor.hpp"
#include "tests/cm/cases.hpp"
#include "tests/cm/newest_pair.hpp"
#include "tests/cm/relay.hpp"
#include "tests/seccomp.hpp"

namespace cm_cases {
namespace {

// The peer is as on another host, or as OpenFabrics DAPL.
Fate hide_beacon(cm::Message& message) {
  message.beacon = 0;
  return Fate::Deliver;
}

TEST_CASE("ucm tells an idle peer that is stopped from one that is dead", "[ucm]") {
  const Setting heartbeat("DAPL_UCM_HEARTBEAT_TIME", "20"), ack_timer("DAPL_ACK_TIMER", "14");
  const bool distant = GENERATE(false, true);
  const bool has_request_evd = GENERATE(true, false);
  Child peer([](const Channel& parent) {
    const Side side;
    side.connect_to(parent.hear<Destination>());
    parent.await();
  });
  Side side;
  DAT_EP_ATTR shape = attributes();
  if (!has_request_evd) {
    side.requests = nullptr;
    shape.max_request_dtos = 0;
  }
  side.replace_ep(shape);
  Destination where = side.listen(side.arrivals).destination;
  std::optional<Relay> relay;
  if (distant) relay.emplace(where, hide_beacon);
  peer.tell(where);
  OK(post_receive(side.ep, side.memory.local(0, 8), 1));
  side.accept_next();

  peer.stop();
  usleep(1'200'000);  // longer than a request's retries, and than two looks for the beacon
  expect_empty(side.connections);
  peer.kill();
  expect_event(side.connections, DAT_CONNECTION_EVENT_BROKEN);
  CHECK(expect_completion(side.receives, 1).status == DAT_DTO_ERR_FLUSHED);
  if (has_request_evd) expect_empty(side.requests);
}

TEST_CASE("a heartbeat finds a dead peer whose forked child lives on", "[ucm]") {
  const Setting heartbeat("DAPL_UCM_HEARTBEAT_TIME", "20"), ack_timer("DAPL_ACK_TIMER", "14");
  Child peer([](const Channel& parent) {
    const Side side;
    side.connect_to(parent.hear<Destination>());
    if (fork() == 0) {
      parent.signal();
      parent.await();
      parent.signal();
      _exit(0);
    }
    pause();
  });
  const Side side;
  Destination where = side.listen(side.arrivals).destination;
  const Relay relay(where, hide_beacon);
  peer.tell(where);
  side.accept_next();
  peer.await();
  usleep(700'000);  // longer than a request's retries
  expect_empty(side.connections);
  peer.kill();
  expect_event(side.connections, DAT_CONNECTION_EVENT_BROKEN);
  peer.signal();
  peer.await();
}

TEST_CASE("a heartbeat finds a dead peer whose beacon another process holds", "[ucm]") {
  const Setting heartbeat("DAPL_UCM_HEARTBEAT_TIME", "20"), ack_timer("DAPL_ACK_TIMER", "14");
  Child peer([](const Channel& parent) {
    const Side side;
    side.connect_to(parent.hear<Destination>());
    parent.await();
  });
  const support::Descriptor holder(socket(AF_UNIX, SOCK_DGRAM, 0));
  const support::AbstractAddress name("dapl-ucm/0000000000000007");
  REQUIRE(bind(holder.get(), name.get(), name.size()) == 0);
  const Side side;
  Destination where = side.listen(side.arrivals).destination;
  const Relay relay(where, [](cm::Message& message) {
    message.beacon = 7;
    return Fate::Deliver;
  });
  peer.tell(where);
  side.accept_next();
  peer.kill();
  expect_event(side.connections, DAT_CONNECTION_EVENT_BROKEN);
}

TEST_CASE("a heartbeat finds a peer on this host whose disconnect was lost", "[ucm]") {
  const Setting heartbeat("DAPL_UCM_HEARTBEAT_TIME", "20"), ack_timer("DAPL_ACK_TIMER", "14");
  Pair pair;
  const Relay relay(pair.listener.destination, [](const cm::Message& message) {
    return message.operation == Operation::Disconnect ? Fate::Drop : Fate::Deliver;
  });
  pair.connect();
  OK(dat_ep_free(pair.client.ep));
  expect_event(pair.server.connections, DAT_CONNECTION_EVENT_BROKEN);
}

TEST_CASE("a heartbeat finds a queue pair that failed without an event", "[ucm]") {
  const Setting heartbeat("DAPL_UCM_HEARTBEAT_TIME", "20");
  Pair pair;
  pair.server.replace_ep();
  ibv_qp* const failing = newest_reliable_pair;
  const Relay relay(pair.listener.destination, [](cm::Message& message) {
    return message.operation == Operation::Disconnect ? Fate::Drop : hide_beacon(message);
  });
  pair.connect();
  ibv_qp_attr failed{};
  failed.qp_state = IBV_QPS_ERR;
  REQUIRE(ibv_modify_qp(failing, &failed, IBV_QP_STATE) == 0);
  expect_event(pair.server.connections, DAT_CONNECTION_EVENT_BROKEN);
}

TEST_CASE("a peer that disconnected before it exited has not died, however late we read", "[ucm]") {
  constexpr int kEndpoints = 400;
  Child survivor([](const Channel& parent) {
    Side side;
    side.connections = side.make_evd(DAT_EVD_CONNECTION_FLAG, kEndpoints);
    parent.tell(side.listen(side.arrivals).destination);
    for (int i = 0; i < kEndpoints; ++i) {
      side.ep = side.make_ep();
      side.accept_next();
    }
    parent.signal();
    for (int i = 0; i < kEndpoints; ++i) {
      expect_event(side.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    }
  });
  Side side;
  const auto where = survivor.hear<Destination>();
  for (int i = 0; i < kEndpoints; ++i) {
    side.ep = side.make_ep();
    side.connect_to(where);
  }
  survivor.await();
  survivor.stop();
  OK(side.close());
  survivor.resume();
  CHECK(survivor.succeeded());
}

TEST_CASE("heartbeats take no room from a program's requests", "[ucm]") {
  const Setting heartbeat("DAPL_UCM_HEARTBEAT_TIME", "1");
  Pair pair;
  for (Side* side : {&pair.client, &pair.server}) side->replace_ep(attributes(1));
  const Relay relay(pair.listener.destination, hide_beacon);
  pair.connect();
  for (int round = 0; round < 100; ++round) pair.exchange();
  expect_unharmed(pair);
  expect_empty(pair.client.requests);
}

// As systemd's RestrictAddressFamilies does.
void forbid_unix_sockets() {
  sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 2),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[0])),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AF_UNIX, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EAFNOSUPPORT),
  };
  EXPECT(filter_system_calls(Threads::This, rules));
  EXPECT(socket(AF_UNIX, SOCK_DGRAM, 0) == -1);
}

TEST_CASE("ucm notices a death where a sandbox forbids one end its beacon", "[ucm]") {
  const Setting heartbeat("DAPL_UCM_HEARTBEAT_TIME", "20"), ack_timer("DAPL_ACK_TIMER", "14");
  const bool survivor_is_confined = GENERATE(false, true);
  Child survivor([=](const Channel& parent) {
    if (survivor_is_confined) forbid_unix_sockets();
    const Side side;
    parent.tell(side.listen(side.arrivals).destination);
    side.accept_next();
    parent.signal();
    expect_event(side.connections, DAT_CONNECTION_EVENT_BROKEN);
  });
  Child victim([=](const Channel& parent) {
    if (!survivor_is_confined) forbid_unix_sockets();
    const Side side;
    side.connect_to(parent.hear<Destination>());
    parent.await();
  });
  victim.tell(survivor.hear<Destination>());
  survivor.await();
  victim.kill();
  CHECK(survivor.succeeded());
}

}  // namespace
}  // namespace cm_cases
