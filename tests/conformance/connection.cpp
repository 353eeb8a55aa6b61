// Making and ending connections, and each way in which making one fails.
#include <arpa/inet.h>
#include <unistd.h>

#include <cerrno>

#include "tests/conformance/check.hpp"
#include "tests/setting.hpp"

namespace conformance {
namespace {

// Every failure leaves the endpoint disconnected, with its receives flushed.
DAT_CONNECTION_EVENT_DATA expect_failure(const Side& side, DAT_EVENT_NUMBER number,
                                         Where where = Where()) {
  const auto data = expect_event(side.connections, number, where).event_data.connect_event_data;
  CHECK(data.ep_handle == side.ep);
  CHECK(state_of(side.ep) == DAT_EP_STATE_DISCONNECTED);
  expect_flushed(side.receives, 1, where);
  expect_empty(side.connections, where);
  return data;
}

// Connecting a datagram socket only consults the routing table.
bool has_route(const sockaddr_in& address) {
  const int probe = socket(AF_INET, SOCK_DGRAM, 0);
  const bool unreachable =
      ::connect(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
      errno == ENETUNREACH;
  close(probe);
  return !unreachable;
}

std::string text_of(DAT_COUNT size, char first) {
  std::string text;
  for (DAT_COUNT i = 0; i < size; ++i) text += static_cast<char>(first + i);
  return text;
}

// Both endpoints have one receive posted, with the cookie 1.
struct ReceivingPair : Pair {
  ReceivingPair() {
    OK(post_receive(client.ep, client.memory.local(0, 64), 1));
    OK(post_receive(server.ep, server.memory.local(0, 64), 1));
  }
};

}  // namespace

TEST_CASE_METHOD(Pair, "a request and its events say who connects to whom",
                 "[connection][consumers][stock-bug-3]") {
  OK(start_connect(client.ep, listener.destination));
  const auto arrival =
      expect_event(server.arrivals, DAT_CONNECTION_REQUEST_EVENT).event_data.cr_arrival_event_data;
  CHECK(arrival.sp_handle.psp_handle == listener.psp);
  CHECK(arrival.conn_qual == listener.destination.qualifier);
  CHECK(arrival.truncate_flag == DAT_FALSE);
  CHECK(same_host(arrival.local_ia_address_ptr, server.limits.ia_address_ptr));

  DAT_CR_PARAM request{};
  FAILS(dat_cr_query(arrival.cr_handle, DAT_CR_FIELD_ALL, nullptr), DAT_INVALID_PARAMETER);
  // Programs pass the mask of another call here.
  OK(dat_cr_query(arrival.cr_handle, static_cast<DAT_CR_PARAM_MASK>(DAT_CSP_FIELD_ALL), &request));
  CHECK(same_host(request.remote_ia_address_ptr, client.limits.ia_address_ptr));
  CHECK(request.remote_port_qual != 0);
  CHECK(request.local_ep_handle == nullptr);

  establish(arrival.cr_handle, client.ep, server.ep);
  const DAT_EP_PARAM active = parameters_of(client.ep);
  const DAT_EP_PARAM passive = parameters_of(server.ep);
  CHECK(active.ep_state == DAT_EP_STATE_CONNECTED);
  CHECK(passive.ep_state == DAT_EP_STATE_CONNECTED);
  CHECK(same_host(active.remote_ia_address_ptr, passive.local_ia_address_ptr));
  CHECK(same_host(passive.remote_ia_address_ptr, active.local_ia_address_ptr));
  CHECK(active.remote_port_qual == listener.destination.qualifier);
  CHECK(passive.local_port_qual == listener.destination.qualifier);
  CHECK(active.local_port_qual == request.remote_port_qual);
  CHECK(passive.remote_port_qual == request.remote_port_qual);
  FAILS(accept(arrival.cr_handle, server.make_ep()), DAT_INVALID_HANDLE);
}

TEST_CASE_METHOD(Pair, "private data travels both ways, and stays until the reset",
                 "[connection][consumers][stock-bug-15]") {
  const DAT_COUNT most = client.provider.max_private_data_size;
  for (const auto& [asked, answered] : {std::pair{most, 1}, std::pair{1, most}}) {
    const std::string question = text_of(asked, 'a');
    const std::string answer = text_of(answered, 'A');
    DAT_CR_HANDLE cr = request(client.ep, question);
    DAT_CR_PARAM arrived{};
    OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &arrived));
    CHECK(begins_with(arrived.private_data, arrived.private_data_size, question));
    OK(accept(cr, server.ep, answer));
    const auto active = expect_event(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED)
                            .event_data.connect_event_data;
    const auto passive = expect_event(server.connections, DAT_CONNECTION_EVENT_ESTABLISHED)
                             .event_data.connect_event_data;
    CHECK(passive.private_data_size == 0);
    exchange();
    disconnect();
    CHECK(begins_with(active.private_data, active.private_data_size, answer));
    OK(dat_ep_reset(client.ep));
    OK(dat_ep_reset(server.ep));
  }
}

TEST_CASE_METHOD(Pair, "a request's own private data, edited in place, can be the answer",
                 "[connection]") {
  DAT_CR_HANDLE cr = request(client.ep, "ping");
  DAT_CR_PARAM arrived{};
  OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &arrived));
  static_cast<char*>(arrived.private_data)[1] = 'o';
  OK(dat_cr_accept(cr, server.ep, 4, arrived.private_data));
  const auto data = expect_event(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED)
                        .event_data.connect_event_data;
  CHECK(begins_with(data.private_data, data.private_data_size, "pong"));
}

TEST_CASE_METHOD(Pair, "a refused dat_ep_connect leaves the endpoint as it was",
                 "[connection][stock-bug-9]") {
  Destination to = listener.destination;
  const auto call = [&](DAT_IA_ADDRESS_PTR address, DAT_COUNT size, DAT_QOS qos,
                        DAT_CONNECT_FLAGS flags) {
    return dat_ep_connect(client.ep, address, to.qualifier, kPatience, size, nullptr, qos, flags);
  };
  const auto plain = DAT_CONNECT_DEFAULT_FLAG;
  FAILS(start_connect(client.ep, to, text_of(client.provider.max_private_data_size + 1, 0)),
        DAT_INVALID_PARAMETER);
  FAILS(start_connect(client.ep, to, {}, 0), DAT_INVALID_PARAMETER);
  FAILS(call(to.pointer(), -1, DAT_QOS_BEST_EFFORT, plain), DAT_INVALID_PARAMETER);
  FAILS(call(to.pointer(), 4, DAT_QOS_BEST_EFFORT, plain), DAT_INVALID_PARAMETER);
  CHECK(call(nullptr, 0, DAT_QOS_BEST_EFFORT, plain) != DAT_SUCCESS);
  if (!(client.provider.dat_qos_supported & DAT_QOS_PREMIUM)) {
    FAILS(call(to.pointer(), 0, DAT_QOS_PREMIUM, plain), DAT_MODEL_NOT_SUPPORTED);
  }
  if (!client.provider.supports_multipath) {
    FAILS(call(to.pointer(), 0, DAT_QOS_BEST_EFFORT, DAT_CONNECT_MULTIPATH_REQUIRED_FLAG),
          DAT_MODEL_NOT_SUPPORTED);
  }
  to.address.sin6_family = AF_APPLETALK;
  FAILS(start_connect(client.ep, to), DAT_INVALID_ADDRESS);

  DAT_EP_HANDLE without_pz = nullptr;
  OK(dat_ep_create(client.ia, nullptr, client.receives, client.requests, client.connections,
                   nullptr, &without_pz));
  FAILS(start_connect(without_pz, listener.destination), DAT_INVALID_STATE,
        DAT_INVALID_STATE_EP_NOTREADY);
  expect_empty(client.connections);
  connect();
}

TEST_CASE_METHOD(Pair, "a failed accept or reject leaves the request usable",
                 "[connection][consumers]") {
  DAT_CR_HANDLE cr = request(client.ep);
  const std::string oversized(4096, 'x');
  FAILS(accept(cr, nullptr), DAT_INVALID_HANDLE);
  FAILS(accept(cr, server.pz), DAT_INVALID_HANDLE);
  FAILS(accept(cr, client.make_ep()), DAT_INVALID_HANDLE);
  FAILS(accept(cr, server.ep, oversized), DAT_INVALID_PARAMETER);
  FAILS(dat_cr_accept(cr, server.ep, 4, nullptr), DAT_INVALID_PARAMETER);
  FAILS(dat_cr_accept(cr, server.ep, -1, nullptr), DAT_INVALID_PARAMETER);
  if (!dat1_lacks("private data in a reject")) {
    FAILS(reject(cr, oversized), DAT_INVALID_PARAMETER);
    FAILS(dat_cr_reject(cr, 4, nullptr), DAT_INVALID_PARAMETER);
  }
  CHECK(state_of(server.ep) == DAT_EP_STATE_UNCONNECTED);
  establish(cr, client.ep, server.ep);
  exchange();
}

TEST_CASE_METHOD(ReceivingPair, "a reject gives PEER_REJECTED, and a reset endpoint tries again",
                 "[connection][failure-table][consumers][stock-bug-11]") {
  const std::string reason = dat1_lacks("private data in a reject")
                                 ? ""
                                 : text_of(server.provider.max_private_data_size, 'a');
  DAT_CR_HANDLE cr = request(client.ep);
  OK(reject(cr, reason));
  FAILS(reject(cr), DAT_INVALID_HANDLE);
  const auto data = expect_failure(client, DAT_CONNECTION_EVENT_PEER_REJECTED);
  if (!reason.empty()) CHECK(begins_with(data.private_data, data.private_data_size, reason));

  OK(dat_ep_reset(client.ep));
  OK(reject(request(client.ep)));
  expect_event(client.connections, DAT_CONNECTION_EVENT_PEER_REJECTED);
  OK(dat_ep_reset(client.ep));
  connect();
  deliver(server, server.ep, client, client.ep);
}

TEST_CASE_METHOD(ReceivingPair, "no listener gives NON_PEER_REJECTED",
                 "[connection][failure-table][stock-bug-11][stock-bug-15]") {
  const Destination to = server.destination(server.unused_qualifier());
  OK(start_connect(client.ep, to, "data"));
  expect_failure(client, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);

  OK(dat_psp_create(server.ia, to.qualifier, server.arrivals, DAT_PSP_CONSUMER_FLAG,
                    &listener.psp));
  listener.destination = to;
  OK(dat_ep_reset(client.ep));
  connect();
}

TEST_CASE_METHOD(ReceivingPair, "a full backlog gives NON_PEER_REJECTED, until it has room",
                 "[connection][failure-table]") {
  server.arrivals = server.make_evd(DAT_EVD_CR_FLAG, 2);
  listener = server.listen(server.arrivals);
  const DAT_COUNT backlog = length_of(server.arrivals);
  for (DAT_COUNT i = 0; i <= backlog; ++i)
    OK(start_connect(client.make_ep(), listener.destination));
  expect_event(client.connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
  for (DAT_COUNT i = 0; i < backlog; ++i) {
    OK(reject(expect_request(server.arrivals)));
    expect_event(client.connections, DAT_CONNECTION_EVENT_PEER_REJECTED);
  }
  expect_empty(server.arrivals);
  connect();
}

TEST_CASE_METHOD(ReceivingPair, "a listener that closes its IA gives NON_PEER_REJECTED",
                 "[connection][failure-table]") {
  request(client.ep);
  OK(server.close());
  expect_failure(client, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

TEST_CASE("a host with no route gives UNREACHABLE", "[connection][failure-table][stock-bug-11]") {
  const Setting sends("DAPL_UCM_RETRY", "1");  // ucm learns it only by running out of retries
  const ReceivingPair pair;
  Destination to = pair.listener.destination;
  auto& address = *reinterpret_cast<sockaddr_in*>(to.pointer());
  if (address.sin_family != AF_INET) return skip("the IA's address is not IPv4");
  inet_pton(AF_INET, "203.0.113.1", &address.sin_addr);  // reserved for documentation
  if (has_route(address)) return skip("this network has a default route");
  if (pair.client.is_provider("CMA")) return skip("rdma_cm takes such a host to be on its link");
  OK(start_connect(pair.client.ep, to));
  expect_failure(pair.client, DAT_CONNECTION_EVENT_UNREACHABLE);
}

TEST_CASE_METHOD(ReceivingPair, "an unanswered request gives TIMED_OUT",
                 "[connection][failure-table][stock-bug-11]") {
  const auto start = std::chrono::steady_clock::now();
  OK(start_connect(client.ep, listener.destination, {}, 3 * kMoment));
  expect_failure(client, DAT_CONNECTION_EVENT_TIMED_OUT);
  EXPECT(std::chrono::steady_clock::now() - start >= std::chrono::microseconds(3 * kMoment));
}

TEST_CASE_METHOD(ReceivingPair, "accepting an abandoned request gives ACCEPT_COMPLETION_ERROR",
                 "[connection][failure-table][state-table]") {
  if (client.is_iwarp_device()) return skip("an iWARP device cannot withdraw a request");
  DAT_CR_HANDLE cr = request(client.ep);
  OK(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
  expect_failure(client, DAT_CONNECTION_EVENT_DISCONNECTED);
  pause_a_moment();
  OK(accept(cr, server.ep));
  expect_failure(server, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
}

TEST_CASE_METHOD(ConnectedPair, "dat_ep_dup_connect reaches the service point of a connection",
                 "[connection][state-table]") {
  DAT_EP_HANDLE active = client.make_ep();
  char data[] = "again";
  const auto duplicate = [&](DAT_EP_HANDLE source, DAT_TIMEOUT timeout) {
    return dat_ep_dup_connect(active, source, timeout, 5, data, DAT_QOS_BEST_EFFORT);
  };
  FAILS(duplicate(client.make_ep(), kPatience), DAT_INVALID_STATE);
  FAILS(duplicate(client.pz, kPatience), DAT_INVALID_HANDLE);
  FAILS(duplicate(client.ep, 0), DAT_INVALID_PARAMETER);
  OK(duplicate(client.ep, kPatience));
  CHECK(state_of(active) == DAT_EP_STATE_ACTIVE_CONNECTION_PENDING);
  DAT_CR_HANDLE cr = expect_request(server.arrivals);
  DAT_CR_PARAM arrived{};
  OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &arrived));
  CHECK(begins_with(arrived.private_data, arrived.private_data_size, "again"));
  DAT_EP_HANDLE passive = server.make_ep();
  establish(cr, active, passive);
  deliver(client, active, server, passive);
  exchange();
}

}  // namespace conformance
