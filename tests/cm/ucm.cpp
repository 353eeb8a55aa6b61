// ucm's address, and ucm on a network that loses, repeats and reorders.
#include <dlfcn.h>
#include <unistd.h>

#include <cstring>
#include <set>
#include <string>

#include "tests/cm/cases.hpp"
#include "tests/cm/relay.hpp"

namespace {
ibv_qp* newest_datagram_pair = nullptr;
ibv_qp* newest_reliable_pair = nullptr;
}  // namespace

// Stands in front of libibverbs, to show the cases an IA's own queue pair.
extern "C" [[gnu::visibility("default")]] ibv_qp* ibv_create_qp(ibv_pd* pd,
                                                                ibv_qp_init_attr* qp_init_attr) {
  static const auto real =
      reinterpret_cast<decltype(&ibv_create_qp)>(dlsym(RTLD_NEXT, "ibv_create_qp"));
  ibv_qp* const pair = real(pd, qp_init_attr);
  (qp_init_attr->qp_type == IBV_QPT_UD ? newest_datagram_pair : newest_reliable_pair) = pair;
  return pair;
}

namespace cm_cases {
namespace {

struct QuickResends {
  Setting of_requests{"DAPL_UCM_REP_TIME", "150"}, of_replies{"DAPL_UCM_RTU_TIME", "150"};
};

struct QuickPair : QuickResends, Pair {};

Relay::Judge drop_first(Operation operation, int count = 1) {
  return [=](const cm::Message& message) mutable {
    return message.operation == operation && count-- > 0 ? Fate::Drop : Fate::Deliver;
  };
}

void expect_each(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number,
                 const std::vector<DAT_EP_HANDLE>& endpoints) {
  std::set<DAT_EP_HANDLE> waiting(endpoints.begin(), endpoints.end());
  while (!waiting.empty()) {
    REQUIRE(waiting.erase(expect_event(evd, number).event_data.connect_event_data.ep_handle) == 1);
  }
}

TEST_CASE_METHOD(QuickPair, "ucm connects 500 endpoints while messages go astray", "[ucm]") {
  constexpr int kEndpoints = 500;
  client.connections = client.make_evd(DAT_EVD_CONNECTION_FLAG, kEndpoints);
  server.connections = server.make_evd(DAT_EVD_CONNECTION_FLAG, kEndpoints);
  server.arrivals = server.make_evd(DAT_EVD_CR_FLAG, kEndpoints);
  Destination where = server.listen(server.arrivals).destination;
  // A tenth are dropped, a tenth duplicated and a tenth delayed.
  std::array<std::atomic<int>, 4> fates{};
  const Relay relay(where, [&, random = std::mt19937(1)](const cm::Message&) mutable {
    const auto draw = random() % 10;
    const Fate fate = draw < fates.size() ? static_cast<Fate>(draw) : Fate::Deliver;
    ++fates.at(static_cast<std::size_t>(fate));
    return fate;
  });

  const int descriptors = Usage().descriptors;
  std::vector<DAT_EP_HANDLE> active, passive(kEndpoints);
  for (int i = 0; i < kEndpoints; ++i) active.push_back(client.make_ep(attributes(2)));
  for (int i = 0; i < kEndpoints; ++i) {
    OK(start_connect(active[i], where, std::to_string(i), DAT_TIMEOUT_INFINITE));
  }
  for (int i = 0; i < kEndpoints; ++i) {
    DAT_CR_HANDLE cr = expect_request(server.arrivals);
    DAT_CR_PARAM request{};
    OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &request));
    DAT_EP_HANDLE& ep = passive.at(std::stoul(
        std::string(static_cast<const char*>(request.private_data), request.private_data_size)));
    REQUIRE(ep == nullptr);
    ep = server.make_ep(attributes(2));
    OK(accept(cr, ep));
  }
  expect_each(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED, active);
  expect_each(server.connections, DAT_CONNECTION_EVENT_ESTABLISHED, passive);
  for (int i = 0; i < kEndpoints; ++i) deliver(client, active[i], server, passive[i]);
  // Waiting on an EVD takes a few.
  CHECK(Usage().descriptors < descriptors + 20);

  for (int i = 0; i < kEndpoints; ++i) {
    OK(dat_ep_disconnect(i % 2 == 0 ? active[i] : passive[i], DAT_CLOSE_ABRUPT_FLAG));
  }
  expect_each(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED, active);
  expect_each(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED, passive);
  expect_empty(server.arrivals);
  for (const std::atomic<int>& count : fates) CHECK(count > 150);
}

TEST_CASE_METHOD(QuickPair, "ucm recovers a lost reject, with its data", "[ucm]") {
  const Relay relay(listener.destination, drop_first(Operation::ConsumerReject, 2));
  OK(reject(request(client.ep), "busy"));
  const DAT_CONNECTION_EVENT_DATA got =
      expect_event(client.connections, DAT_CONNECTION_EVENT_PEER_REJECTED)
          .event_data.connect_event_data;
  CHECK(begins_with(got.private_data, got.private_data_size, "busy"));
  expect_empty(server.arrivals);
}

TEST_CASE_METHOD(QuickPair, "a disconnect stands in for a lost confirmation", "[ucm]") {
  const Relay relay(listener.destination, drop_first(Operation::Ready, 1000));
  OK(accept(request(client.ep), server.ep));
  expect_event(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
  OK(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
  expect_event(server.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
  expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
}

TEST_CASE_METHOD(QuickPair, "closing the IA resends a lost disconnect", "[ucm]") {
  const Relay relay(listener.destination, drop_first(Operation::Disconnect, 2));
  connect();
  OK(client.close());
  expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
}

TEST_CASE("ucm gives up on a silent peer after its resends", "[ucm]") {
  const Setting sends("DAPL_UCM_RETRY", "3");
  const QuickResends quickly;
  const Side side;
  DatagramSocket silent;
  Operation resent = Operation::Request;
  SECTION("that it connects to") {
    OK(start_connect(side.ep, silent.destination(7)));
    expect_event(side.connections, DAT_CONNECTION_EVENT_UNREACHABLE);
  }
  SECTION("that it has accepted") {
    const Destination where = side.listen(side.arrivals).destination;
    cm::Message request = offer_from_this_port(Operation::Request);
    request.to.port = static_cast<std::uint32_t>(where.qualifier);
    silent.send(mailbox_of(where), wire_of(request));
    OK(accept(expect_request(side.arrivals), side.ep));
    expect_event(side.connections, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
    resent = Operation::Reply;
  }
  for (int count = 0; count < 3; ++count) {
    const cm::Message message = silent.next_message();
    CHECK((message.operation == resent && message.resends == count));
  }
  CHECK(!silent.poll());
}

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

TEST_CASE_METHOD(Pair, "a port that OpenFabrics DAPL uses again brings a new request", "[ucm]") {
  DatagramSocket peer;
  cm::Message request = offer_from_this_port(Operation::Request);
  request.from.port = 5;
  request.to.port = static_cast<std::uint32_t>(listener.destination.qualifier);
  for (const int resends : {0, 1, 0}) {
    request.resends = static_cast<std::uint8_t>(resends);
    peer.send(mailbox_of(listener.destination), wire_of(request));
    if (resends == 0) OK(reject(expect_request(server.arrivals)));
    const cm::Message answer = peer.next_message();
    CHECK((answer.operation == Operation::ConsumerReject && answer.to.port == 5));
    expect_empty(server.arrivals);
  }
}

TEST_CASE_METHOD(ConnectedPair, "ucm ignores malformed and stray datagrams", "[ucm]") {
  DatagramSocket peer;
  const std::uint32_t mailbox = mailbox_of(listener.destination);
  cm::Message message = offer_from_this_port(Operation::Request);
  message.to.port = static_cast<std::uint32_t>(listener.destination.qualifier);
  for (const std::size_t size : {1, 4, 147, 217, 219, 1024, 4096}) {
    Wire resized = wire_of(message);
    resized.resize(size);
    peer.send(mailbox, resized);
    peer.send(mailbox, noise(size));
  }
  cm::Message from_elsewhere = message;
  ++from_elsewhere.source.gid.back();
  peer.send(mailbox, wire_of(from_elsewhere));

  // With the ports of the live connection, but from another queue pair.
  message.from.port = static_cast<std::uint32_t>(parameters_of(client.ep).local_port_qual);
  for (const Operation operation : {Operation::ConsumerReject, Operation::Ready,
                                    Operation::DisconnectReply, Operation::Disconnect}) {
    message.operation = operation;
    peer.send(mailbox, wire_of(message));
  }
  CHECK(peer.next_message().operation == Operation::DisconnectReply);
  expect_unharmed(*this);
}

TEST_CASE_METHOD(QuickPair, "ucm keeps its address when its own queue pair fails", "[ucm]") {
  connect();
  REQUIRE(newest_datagram_pair->qp_num == mailbox_of(listener.destination));
  ibv_qp_attr failed{};
  failed.qp_state = IBV_QPS_ERR;
  REQUIRE(ibv_modify_qp(newest_datagram_pair, &failed, IBV_QP_STATE) == 0);
  expect_unharmed(*this);
}

TEST_CASE_METHOD(QuickPair, "ucm repeats a request that came just before its listener", "[ucm]") {
  OK(dat_psp_free(listener.psp));
  const Relay relay(listener.destination, [this](const cm::Message& message) {
    if (message.operation == Operation::ProviderReject) {
      create_psp(server, listener.destination.qualifier, listener.psp);
    }
    return Fate::Deliver;
  });
  connect();
}

TEST_CASE_METHOD(Pair, "16 bytes of ucm's address suffice, whatever the port", "[ucm]") {
  sockaddr_in copied{};
  std::memcpy(&copied, listener.destination.pointer(), sizeof copied);
  CHECK(copied.sin_family == AF_INET);
  CHECK(copied.sin_addr.s_addr == htonl(0xc0000201));
  copied.sin_port = 0xffff;
  std::memset(&listener.destination.address, 0xee, sizeof listener.destination.address);
  std::memcpy(listener.destination.pointer(), &copied, sizeof copied);
  connect();
  exchange();

  std::memset(copied.sin_zero, 0, sizeof copied.sin_zero);
  std::memcpy(listener.destination.pointer(), &copied, sizeof copied);
  CHECK(is(start_connect(client.make_ep(), listener.destination), DAT_INVALID_ADDRESS));
}

TEST_CASE("ucm connects by a link-local GID", "[ucm]") {
  const Setting gid("DAPL_GID_INDEX", "0");
  ConnectedPair pair;
  CHECK(pair.listener.destination.address.sin6_family == AF_INET6);
  pair.exchange();
}

}  // namespace
}  // namespace cm_cases
