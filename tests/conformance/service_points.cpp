// Public, reserved and common service points, and handing a request from one to another.
#include "tests/conformance/check.hpp"

namespace conformance {
namespace {

DAT_RETURN create_psp(const Side& side, DAT_CONN_QUAL qualifier, DAT_PSP_HANDLE* psp) {
  return dat_psp_create(side.ia, qualifier, side.arrivals, DAT_PSP_CONSUMER_FLAG, psp);
}

DAT_CR_PARAM query_cr(DAT_CR_HANDLE cr) {
  DAT_CR_PARAM parameters{};
  OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &parameters));
  return parameters;
}

DAT_CR_ARRIVAL_EVENT_DATA expect_arrival(DAT_EVD_HANDLE evd, Where where = Where()) {
  return expect_event(evd, DAT_CONNECTION_REQUEST_EVENT, where).event_data.cr_arrival_event_data;
}

void expect_refusal(const Side& client, const Destination& to, Where where = Where()) {
  OK(start_connect(client.make_ep(), to));
  expect_event(client.connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED, where);
}

}  // namespace

TEST_CASE_METHOD(Side, "a PSP holds its qualifier until it is freed", "[psp][consumers]") {
  const Listener first = listen(arrivals);
  const DAT_CONN_QUAL qualifier = first.destination.qualifier;
  CHECK(listen(arrivals).destination.qualifier != qualifier);
  DAT_PSP_PARAM got{};
  OK(dat_psp_query(first.psp, DAT_PSP_FIELD_ALL, &got));
  CHECK((got.ia_handle == ia && got.conn_qual == qualifier && got.evd_handle == arrivals));
  CHECK(got.psp_flags == DAT_PSP_CONSUMER_FLAG);

  DAT_HANDLE second = nullptr;
  CHECK(create_psp(*this, qualifier, &second) == DAT_CONN_QUAL_IN_USE);
  CHECK(dat_rsp_create(ia, qualifier, ep, arrivals, &second) == DAT_CONN_QUAL_IN_USE);
  CHECK(state_of(ep) == DAT_EP_STATE_UNCONNECTED);
  OK(dat_psp_free(first.psp));
  OK(create_psp(*this, qualifier, &second));
}

TEST_CASE_METHOD(Side, "the service point calls check their arguments", "[psp][rsp]") {
  DAT_CONN_QUAL qualifier = unused_qualifier();
  DAT_HANDLE made = nullptr;
  const auto consumer = DAT_PSP_CONSUMER_FLAG;
  for (DAT_EVD_HANDLE evd : {DAT_EVD_HANDLE{}, connections}) {
    FAILS(dat_psp_create(ia, qualifier, evd, consumer, &made), DAT_INVALID_HANDLE,
          DAT_INVALID_HANDLE_EVD_CR);
    FAILS(dat_psp_create_any(ia, &qualifier, evd, consumer, &made), DAT_INVALID_HANDLE);
    FAILS(dat_rsp_create(ia, qualifier, ep, evd, &made), DAT_INVALID_HANDLE);
  }
  FAILS(create_psp(*this, qualifier, nullptr), DAT_INVALID_PARAMETER);
  FAILS(dat_psp_create(ia, qualifier, arrivals, static_cast<DAT_PSP_FLAGS>(6), &made),
        DAT_INVALID_PARAMETER);
  FAILS(dat_psp_create_any(ia, nullptr, arrivals, consumer, &made), DAT_INVALID_PARAMETER);
  FAILS(dat_rsp_create(ia, qualifier, pz, arrivals, &made), DAT_INVALID_HANDLE);
  FAILS(dat_rsp_create(ia, qualifier, ep, arrivals, nullptr), DAT_INVALID_PARAMETER);
  OK(dat_rsp_create(ia, qualifier, ep, arrivals, &made));
  FAILS(dat_rsp_query(made, DAT_RSP_FIELD_ALL, nullptr), DAT_INVALID_PARAMETER);
  FAILS(dat_psp_query(listen(arrivals).psp, DAT_PSP_FIELD_ALL, nullptr), DAT_INVALID_PARAMETER);
}

TEST_CASE_METHOD(ConnectedPair, "connections and requests outlive their PSP, which can come back",
                 "[psp]") {
  DAT_EP_HANDLE waiting = client.make_ep();
  DAT_CR_HANDLE cr = request(waiting);
  OK(dat_psp_free(listener.psp));
  exchange();
  establish(cr, waiting, server.make_ep());
  expect_refusal(client, listener.destination);
  OK(create_psp(server, listener.destination.qualifier, &listener.psp));
  connect(client.make_ep(), server.make_ep());
  exchange();
}

TEST_CASE_METHOD(Pair, "a burst of requests is accepted in any order", "[psp]") {
  constexpr int kBurst = 12;
  DAT_EP_HANDLE active[kBurst];
  DAT_CR_HANDLE requests[kBurst] = {};
  for (int i = 0; i < kBurst; ++i) {
    active[i] = client.make_ep();
    OK(start_connect(active[i], listener.destination, std::string(1, static_cast<char>(i))));
  }
  for (int i = 0; i < kBurst; ++i) {
    DAT_CR_HANDLE cr = expect_request(server.arrivals);
    requests[*static_cast<std::uint8_t*>(query_cr(cr).private_data) % kBurst] = cr;
  }
  for (int i = kBurst - 1; i >= 0; --i) {
    DAT_EP_HANDLE passive = server.make_ep();
    establish(requests[i], active[i], passive);
    deliver(client, active[i], server, passive);
  }
}

TEST_CASE_METHOD(Pair, "an endpoint that the provider made is configured and accepted",
                 "[psp][state-table]") {
  listener = server.listen(server.arrivals, DAT_PSP_PROVIDER_FLAG);
  DAT_CR_HANDLE cr = request(client.ep);
  FAILS(accept(cr, server.ep), DAT_INVALID_HANDLE);
  server.ep = query_cr(cr).local_ep_handle;
  DAT_EP_PARAM change = parameters_of(server.ep);
  CHECK((!change.pz_handle && !change.recv_evd_handle && !change.request_evd_handle));
  FAILS(accept(cr, nullptr), DAT_INVALID_STATE);

  change.pz_handle = server.pz;
  change.recv_evd_handle = server.receives;
  change.request_evd_handle = server.requests;
  change.connect_evd_handle = server.connections;
  OK(dat_ep_modify(server.ep,
                   DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE |
                       DAT_EP_FIELD_REQUEST_EVD_HANDLE | DAT_EP_FIELD_CONNECT_EVD_HANDLE,
                   &change));
  establish(cr, client.ep, server.ep);
  exchange();
  OK(dat_ep_free(server.ep));
}

TEST_CASE_METHOD(Pair, "a reject flushes the receives of the endpoint that the provider made",
                 "[psp]") {
  listener = server.listen(server.arrivals, DAT_PSP_PROVIDER_FLAG);
  DAT_CR_HANDLE cr = request(client.ep);
  DAT_EP_HANDLE made = query_cr(cr).local_ep_handle;
  DAT_EP_PARAM change = parameters_of(made);
  change.pz_handle = server.pz;
  change.recv_evd_handle = server.receives;
  OK(dat_ep_modify(made, DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE, &change));
  OK(post_receive(made, server.memory.local(0, 8), 77));
  OK(reject(cr));
  expect_flushed(server.receives, 77);
}

TEST_CASE_METHOD(Pair, "an RSP delivers one request, for its endpoint", "[rsp][state-table]") {
  const Destination to = server.destination(server.unused_qualifier());
  DAT_RSP_HANDLE rsp = nullptr;
  OK(dat_rsp_create(server.ia, to.qualifier, server.ep, server.arrivals, &rsp));
  DAT_RSP_PARAM got{};
  OK(dat_rsp_query(rsp, DAT_RSP_FIELD_ALL, &got));
  CHECK((got.ia_handle == server.ia && got.conn_qual == to.qualifier));
  CHECK((got.evd_handle == server.arrivals && got.ep_handle == server.ep));

  OK(start_connect(client.ep, to));
  const auto arrival = expect_arrival(server.arrivals);
  CHECK(arrival.conn_qual == to.qualifier);
  CHECK(query_cr(arrival.cr_handle).local_ep_handle == server.ep);
  expect_refusal(client, to);
  FAILS(accept(arrival.cr_handle, server.make_ep()), DAT_INVALID_HANDLE);
  establish(arrival.cr_handle, client.ep, server.ep);
  OK(dat_rsp_free(rsp));
  exchange();
}

TEST_CASE_METHOD(Pair, "a request handed off arrives at the other service point", "[psp]") {
  DAT_EVD_HANDLE elsewhere = server.make_evd(DAT_EVD_CR_FLAG);
  const Listener other = server.listen(elsewhere);
  DAT_CR_HANDLE cr = request(client.ep, "hello");
  FAILS(dat_cr_handoff(cr, server.unused_qualifier()), DAT_INVALID_PARAMETER);
  OK(dat_cr_handoff(cr, other.destination.qualifier));
  const auto arrival = expect_arrival(elsewhere);
  CHECK(arrival.sp_handle.psp_handle == other.psp);
  CHECK(arrival.conn_qual == other.destination.qualifier);
  const DAT_CR_PARAM moved = query_cr(arrival.cr_handle);
  CHECK(begins_with(moved.private_data, moved.private_data_size, "hello"));

  const DAT_CONN_QUAL reserved = server.unused_qualifier();
  DAT_RSP_HANDLE rsp = nullptr;
  OK(dat_rsp_create(server.ia, reserved, server.ep, server.arrivals, &rsp));
  OK(dat_cr_handoff(arrival.cr_handle, reserved));
  cr = expect_request(server.arrivals);
  CHECK(query_cr(cr).local_ep_handle == server.ep);
  establish(cr, client.ep, server.ep);
  exchange();
}

TEST_CASE_METHOD(Pair, "a CSP listens on its address's port, for a common connect", "[csp][dat2]") {
  Destination to = server.with_port(server.unused_qualifier());
  const int domain = to.pointer()->sa_family;
  DAT_CSP_HANDLE csp = nullptr;
  const auto create = [&](DAT_COMM comm) {
    return dat_csp_create(server.ia, &comm, to.pointer(), server.arrivals, &csp);
  };
  DAT_COMM stream{domain, SOCK_STREAM, 0};
  FAILS(create({AF_UNIX, SOCK_STREAM, 0}), DAT_COMM_NOT_SUPPORTED);
  FAILS(create({domain, SOCK_DGRAM, 0}), DAT_COMM_NOT_SUPPORTED);
  FAILS(dat_csp_create(server.ia, nullptr, to.pointer(), server.arrivals, &csp),
        DAT_INVALID_PARAMETER);
  FAILS(dat_csp_create(server.ia, &stream, to.pointer(), server.receives, &csp),
        DAT_INVALID_HANDLE);
  OK(create(stream));
  FAILS(create(stream), DAT_PORT_IN_USE);

  DAT_CSP_PARAM got{};
  FAILS(dat_csp_query(csp, DAT_CSP_FIELD_ALL, nullptr), DAT_INVALID_PARAMETER);
  OK(dat_csp_query(csp, DAT_CSP_FIELD_ALL, &got));
  CHECK((got.ia_handle == server.ia && got.evd_handle == server.arrivals));
  CHECK((got.comm->domain == domain && got.comm->type == SOCK_STREAM));
  CHECK(same_host(got.address_ptr, to.pointer()));
  CHECK(reinterpret_cast<sockaddr_in*>(got.address_ptr)->sin_port == to.address.sin6_port);

  char data[] = "common";
  FAILS(dat_ep_common_connect(client.ep, to.pointer(), 0, 6, data), DAT_INVALID_PARAMETER);
  OK(dat_ep_common_connect(client.ep, to.pointer(), kPatience, 6, data));
  const auto arrival = expect_arrival(server.arrivals);
  CHECK(arrival.sp_handle.csp_handle == csp);
  const DAT_CR_PARAM arrived = query_cr(arrival.cr_handle);
  CHECK(begins_with(arrived.private_data, arrived.private_data_size, "common"));
  establish(arrival.cr_handle, client.ep, server.ep);
  FAILS(dat_ep_common_connect(client.ep, to.pointer(), kPatience, 6, data), DAT_INVALID_STATE);
  OK(dat_csp_free(csp));
  exchange();
  expect_refusal(client, to);
}

TEST_CASE_METHOD(Pair, "freeing an EVD refuses its unread requests and releases their endpoints",
                 "[rsp]") {
  DAT_EVD_HANDLE evd = server.make_evd(DAT_EVD_CR_FLAG);
  const Destination to = server.destination(server.unused_qualifier());
  DAT_RSP_HANDLE rsp = nullptr;
  OK(dat_rsp_create(server.ia, to.qualifier, server.ep, evd, &rsp));
  OK(start_connect(client.ep, to));
  eventually([&] { return state_of(server.ep) == DAT_EP_STATE_PASSIVE_CONNECTION_PENDING; });
  OK(dat_rsp_free(rsp));
  OK(dat_evd_free(evd));
  OK(dat_ep_free(server.ep));
  expect_event(client.connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

}  // namespace conformance
