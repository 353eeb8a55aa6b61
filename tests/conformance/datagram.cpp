// Unreliable datagram endpoints.
#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <cstdlib>

#include "tests/conformance/check.hpp"

namespace conformance {
namespace {

constexpr std::size_t kRoutingHeader = 40;

// With CONFORMANCE_SERVER_NETWORK, the file of a network namespace, the server's IA makes its
// sockets there.
template <typename Action>
auto on_servers_host(Action action) {
  const char* const network = std::getenv("CONFORMANCE_SERVER_NETWORK");
  if (network == nullptr) return action();
  struct Visit {
    static void enter(int fd) {
      if (setns(fd, CLONE_NEWNET) != 0 || close(fd) != 0) std::abort();
    }
    ~Visit() { enter(home); }
    int home = open("/proc/thread-self/ns/net", O_RDONLY);
  } const visit;
  Visit::enter(open(network, O_RDONLY));
  return action();
}

struct Datagrams {
  // False, and reported, if the IA has no datagram endpoints.
  bool use_datagrams() {
    attr.service_type = static_cast<DAT_SERVICE_TYPE>(DAT_IB_SERVICE_TYPE_UD);
    attr.max_message_size = std::stoi(client.named("DAT_IB_TRANSPORT_MTU"));
    attr.max_rdma_size = 0;
    attr.max_rdma_read_in = attr.max_rdma_read_out = 0;
    if (!client.has(DAT_IB_ATTR_UD)) {
      FAILS(create_ep(), DAT_MODEL_NOT_SUPPORTED);
      skip("the IA has no datagram endpoints");
      return false;
    }
    client.replace_ep(attr);
    server.replace_ep(attr);
    return true;
  }

  DAT_RETURN create_ep() const {
    DAT_EP_HANDLE ep = nullptr;
    return dat_ep_create(client.ia, client.pz, client.receives, client.requests, client.connections,
                         &attr, &ep);
  }

  DAT_CR_HANDLE request_from(DAT_EP_HANDLE active) const {
    OK(start_connect(active, listener.destination, "question"));
    const DAT_EVENT event = expect_event(server.arrivals, DAT_IB_UD_CONNECTION_REQUEST_EVENT);
    CHECK(extension_of(event).type == DAT_IB_UD_CONNECT_REQUEST);
    return event.event_data.cr_arrival_event_data.cr_handle;
  }

  static DAT_IB_EXTENSION_EVENT_DATA expect_resolved(const Side& side, DAT_EP_HANDLE ep,
                                                     DAT_IB_EXT_TYPE type, std::string_view data) {
    const DAT_EVENT event = expect_event(side.connections, DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED);
    const DAT_CONNECTION_EVENT_DATA& got = event.event_data.connect_event_data;
    const DAT_IB_EXTENSION_EVENT_DATA extension = extension_of(event);
    CHECK((got.ep_handle == ep && begins_with(got.private_data, got.private_data_size, data)));
    CHECK((extension.type == type && extension.status == DAT_OP_SUCCESS));
    CHECK((extension.remote_ah.ah != nullptr && extension.remote_ah.qpn != 0));
    return extension;
  }

  // Sets `to_server` and `to_client`.
  void resolve(DAT_EP_HANDLE active) {
    DAT_CR_HANDLE cr = request_from(active);
    OK(on_servers_host([&] { return accept(cr, server.ep, "answer"); }));
    to_server = expect_resolved(client, active, DAT_IB_UD_REMOTE_AH, "answer");
    to_client = expect_resolved(server, server.ep, DAT_IB_UD_PASSIVE_REMOTE_AH, "question");
  }

  Side client;
  Side server = on_servers_host([] { return Side(); });
  Listener listener = on_servers_host([this] { return server.listen(server.arrivals); });
  DAT_EP_ATTR attr = attributes();
  DAT_IB_EXTENSION_EVENT_DATA to_server{};
  DAT_IB_EXTENSION_EVENT_DATA to_client{};
};

DAT_RETURN post_datagram(DAT_EP_HANDLE ep, DAT_LMR_TRIPLET from, DAT_IB_ADDR_HANDLE to) {
  return dat_ib_post_send_ud(ep, 1, &from, &to, cookie_of(2), DAT_COMPLETION_DEFAULT_FLAG);
}

// A receive with the cookie 1 is posted on `receiver`, or on its SRQ, at the second page.
void check_arrival(const Side& from, DAT_EP_HANDLE sender, const DAT_IB_ADDR_HANDLE& address,
                   const Side& to, DAT_EP_HANDLE receiver, std::size_t length) {
  from.memory.fill(0, length, length + address.qpn);
  OK(post_datagram(sender, from.memory.local(0, length), address));
  const DAT_EVENT sent = expect_event(from.requests, DAT_IB_DTO_EVENT);
  const Completion& request = sent.event_data.dto_completion_event_data;
  CHECK((request.status == DAT_DTO_SUCCESS && request.transfered_length == length));
  CHECK(static_cast<int>(request.operation) == DAT_IB_DTO_SEND_UD);
  CHECK(extension_of(sent).type == DAT_IB_UD_SEND);

  const DAT_EVENT arrived = expect_event(to.receives, DAT_IB_DTO_EVENT);
  const Completion& receive = arrived.event_data.dto_completion_event_data;
  CHECK((receive.status == DAT_DTO_SUCCESS && receive.ep_handle == receiver));
  CHECK(static_cast<int>(receive.operation) == DAT_IB_DTO_RECV_UD);
  CHECK(extension_of(arrived).type == DAT_IB_UD_RECV);
  CHECK(receive.transfered_length == kRoutingHeader + length);
  CHECK(to.memory.holds(kPage + kRoutingHeader, length, length + address.qpn));
}

void check_datagram(const Side& from, DAT_EP_HANDLE sender, const DAT_IB_ADDR_HANDLE& address,
                    const Side& to, DAT_EP_HANDLE receiver, std::size_t length = 100) {
  OK(post_receive(receiver, to.memory.local(kPage, kRoutingHeader + length), 1));
  check_arrival(from, sender, address, to, receiver, length);
}

}  // namespace

TEST_CASE_METHOD(Datagrams, "datagrams up to the MTU travel both ways",
                 "[datagram][consumers][stock-bug-10]") {
  if (!use_datagrams()) return;
  resolve(client.ep);
  for (const std::size_t length : {0U, 1U, 300U, attr.max_message_size}) {
    CAPTURE(length);
    check_datagram(client, client.ep, to_server.remote_ah, server, server.ep, length);
    check_datagram(server, server.ep, to_client.remote_ah, client, client.ep, length);
  }
  FAILS(post_datagram(client.ep, client.memory.local(0, attr.max_message_size + 1),
                      to_server.remote_ah),
        DAT_LENGTH_ERROR);
  ++attr.max_message_size;
  FAILS(create_ep(), DAT_INVALID_PARAMETER);
}

TEST_CASE_METHOD(Datagrams, "a datagram endpoint has many peers and is never connected",
                 "[datagram][state-table]") {
  if (!use_datagrams()) return;
  resolve(client.ep);
  const DAT_IB_ADDR_HANDLE to_first = to_client.remote_ah;
  DAT_EP_HANDLE second = client.make_ep(attr);
  resolve(second);
  resolve(second);
  CHECK(state_of(server.ep) != DAT_EP_STATE_CONNECTED);
  CHECK(state_of(second) != DAT_EP_STATE_CONNECTED);
  OK(dat_ep_disconnect(server.ep, DAT_CLOSE_ABRUPT_FLAG));
  check_datagram(server, server.ep, to_first, client, client.ep);
  check_datagram(server, server.ep, to_client.remote_ah, client, second);
  check_datagram(client, client.ep, to_server.remote_ah, server, server.ep);

  CHECK(post_send(second, client.memory.local(0, 8), 1) != DAT_SUCCESS);
  CHECK(post_write(second, client.memory.local(0, 8), server.memory.remote(0, 8), 1) !=
        DAT_SUCCESS);
  OK(post_receive(second, client.memory.local(0, 100), 1));
  OK(dat_ep_free(second));
  expect_flushed(client.receives, 1);
}

TEST_CASE_METHOD(Datagrams, "a datagram request that fails has its own events", "[datagram]") {
  if (!use_datagrams()) return;
  DAT_CR_HANDLE cr = request_from(client.ep);
  CHECK(accept(cr, server.make_ep()) != DAT_SUCCESS);  // a reliable endpoint
  OK(reject(cr, "no"));
  const DAT_EVENT rejected = expect_event(client.connections, DAT_IB_UD_CONNECTION_REJECT_EVENT);
  const DAT_CONNECTION_EVENT_DATA& data = rejected.event_data.connect_event_data;
  CHECK(extension_of(rejected).type == DAT_IB_UD_CONNECT_REJECT);
  CHECK(begins_with(data.private_data, data.private_data_size, "no"));

  const DAT_CONN_QUAL unused = on_servers_host([this] { return server.unused_qualifier(); });
  OK(start_connect(client.ep, server.destination(unused)));
  CHECK(extension_of(expect_event(client.connections, DAT_IB_UD_CONNECTION_ERROR_EVENT)).type ==
        DAT_IB_UD_CONNECT_ERROR);
  resolve(client.ep);
  check_datagram(client, client.ep, to_server.remote_ah, server, server.ep);
}

TEST_CASE_METHOD(Datagrams, "a connection object and an address handle are each freed once",
                 "[datagram]") {
  if (!use_datagrams()) return;
  resolve(client.ep);
  OK(dat_ib_ud_cm_free(client.ep, to_server.context));
  CHECK(dat_ib_ud_cm_free(client.ep, to_server.context) != DAT_SUCCESS);
  check_datagram(client, client.ep, to_server.remote_ah, server, server.ep);
  DAT_IB_ADDR_HANDLE stale = to_server.remote_ah;
  OK(dat_ib_ud_ah_free(client.ep, &to_server.remote_ah));
  CHECK(dat_ib_ud_ah_free(client.ep, &stale) != DAT_SUCCESS);
  CHECK(post_datagram(client.ep, client.memory.local(0, 8), stale) != DAT_SUCCESS);
  // In the other order, as some programs do.
  OK(dat_ib_ud_ah_free(server.ep, &to_client.remote_ah));
  OK(dat_ib_ud_cm_free(server.ep, to_client.context));
}

TEST_CASE_METHOD(Datagrams, "a datagram received through an SRQ is still one",
                 "[datagram][stock-bug-4]") {
  if (!use_datagrams() || lacks_srqs(server)) return;
  DAT_SRQ_HANDLE srq = server.make_srq();
  OK(dat_ep_create_with_srq(server.ia, server.pz, server.receives, server.requests,
                            server.connections, srq, &attr, &server.ep));
  resolve(client.ep);
  OK(post_shared(srq, server.memory.local(kPage, kPage), 1));
  check_arrival(client, client.ep, to_server.remote_ah, server, server.ep, 100);
}

}  // namespace conformance
