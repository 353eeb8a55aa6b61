// scm against peers that do not keep to the handshake, played by plain sockets.
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <list>

#include "dapl/providers/ibverbs/cm/socket_listener.hpp"
#include "tests/cm/cases.hpp"
#include "tests/cm/relay.hpp"

namespace cm_cases {
namespace {

support::SocketAddress tcp_address(Destination destination) {
  return support::SocketAddress(*destination.pointer())
      .with_port(cm::ports_of(destination.qualifier).own);
}

class Socket {
 public:
  explicit Socket(int fd) : fd_(support::checked(fd, "socket")) {
    const int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  }
  Socket() : Socket(socket(AF_INET, SOCK_STREAM, 0)) {}
  explicit Socket(const Destination& to) : Socket() { connect_to(to); }

  void connect_to(const Destination& to) const {
    const support::SocketAddress address = tcp_address(to);
    EXPECT(connect(fd_.get(), address.get(), address.size()) == 0);
  }

  void listen_at(const Destination& at) const {
    const support::SocketAddress address = tcp_address(at);
    EXPECT(bind(fd_.get(), address.get(), address.size()) == 0 && listen(fd_.get(), 1) == 0);
  }

  Socket next_caller() const {
    await_input();
    return Socket(::accept(fd_.get(), nullptr, nullptr));
  }

  void write(cm::Bytes bytes) const { send(fd_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL); }

  // Empty once the other end has closed.
  Wire read() const {
    await_input();
    Wire wire(cm::kMaxMessageSize);
    wire.resize(static_cast<std::size_t>(
        std::max<ssize_t>(0, recv(fd_.get(), wire.data(), wire.size(), 0))));
    return wire;
  }

  cm::Message read_message() const { return cm::decode_stream(read()).message.value(); }
  void close() { fd_.reset(); }

  // Closes without telling the other end, as a host does that restarts.
  void vanish() {
    const int on = 1;
    EXPECT(setsockopt(fd_.get(), IPPROTO_TCP, TCP_REPAIR, &on, sizeof on) == 0);
    close();
  }

 private:
  void await_input() const {
    pollfd input{fd_.get(), POLLIN, 0};
    EXPECT(poll(&input, 1, kPatience / 1000) == 1);
  }

  support::Descriptor fd_;
};

Wire valid(Operation operation) { return wire_of(offer_from_this_port(operation)); }

Wire malformed(Operation operation, int kind) {
  Wire wire = valid(operation);
  switch (kind) {
    case 0: return noise(300);
    case 1: return noise(100'000);
    case 2: wire[16] = wire[17] = std::byte{0xff}; return wire;  // the data's length
    case 3: wire[1] = std::byte{5}; return wire;                 // the version
    case 4: wire[32] = std::byte{9}; return wire;                // the MTU
    default: return valid(operation == Operation::Request ? Operation::Reply : Operation::Request);
  }
}

TEST_CASE_METHOD(ConnectedPair, "scm closes a socket that brings a malformed request", "[scm]") {
  for (int kind = 0; kind < 6; ++kind) {
    const Socket peer(listener.destination);
    peer.write(malformed(Operation::Request, kind));
    CHECK(peer.read().empty());
  }
  for (const std::size_t size : {1, 4, 147, 149}) {
    Socket(listener.destination).write(cm::Bytes(valid(Operation::Request)).first(size));
  }
  expect_unharmed(*this);
}

TEST_CASE_METHOD(ConnectedPair, "scm fails a connect that gets a malformed reply", "[scm]") {
  const Destination where = server.destination(server.unused_qualifier());
  const Socket impostor;
  impostor.listen_at(where);
  for (int kind = 0; kind < 7; ++kind) {
    OK(start_connect(client.make_ep(), where));
    Socket caller = impostor.next_caller();
    CHECK(caller.read_message().operation == Operation::Request);
    if (kind < 6) {
      caller.write(malformed(Operation::Reply, kind));
    } else {
      caller.write(cm::Bytes(valid(Operation::Reply)).first(100));
      caller.close();
    }
    expect_event(client.connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
  }
  expect_unharmed(*this);
}

TEST_CASE_METHOD(Pair, "scm takes a handshake that comes a byte at a time", "[scm]") {
  Socket peer(listener.destination);
  const auto trickle = [&](cm::Bytes bytes) {
    for (const std::byte& byte : bytes) {
      peer.write({&byte, 1});
      usleep(500);
    }
  };
  trickle(valid(Operation::Request));
  DAT_CR_HANDLE cr = expect_request(server.arrivals);
  DAT_CR_PARAM arrived{};
  OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &arrived));
  CHECK(begins_with(arrived.private_data, arrived.private_data_size, kOfferData));
  OK(accept(cr, server.ep));
  CHECK(peer.read_message().operation == Operation::Reply);
  trickle(cm::Bytes(valid(Operation::Ready)).first(cm::kPrefixSize));
  expect_event(server.connections, DAT_CONNECTION_EVENT_ESTABLISHED);

  SECTION("and its disconnect") {
    trickle(cm::kDisconnectWord);
    expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  }
  SECTION("and a close without a disconnect breaks it") {
    peer.close();
    expect_event(server.connections, DAT_CONNECTION_EVENT_BROKEN);
  }
  SECTION("and garbage breaks it") {
    peer.write(noise(40));
    expect_event(server.connections, DAT_CONNECTION_EVENT_BROKEN);
  }
}

TEST_CASE_METHOD(ConnectedPair, "silent sockets hold few descriptors and block nobody", "[scm]") {
  constexpr int kEach = cm::kMaxHalfOpen + 50;
  const int before = Usage().descriptors;
  std::list<Socket> silent, stalled;
  for (int i = 0; i < kEach; ++i) {
    silent.emplace_back(listener.destination);
    stalled.emplace_back(listener.destination).write(cm::Bytes(valid(Operation::Request)).first(9));
  }
  CHECK(stalled.front().read().empty());
  expect_unharmed(*this);
  // Waiting on an EVD takes a few.
  CHECK(Usage().descriptors < before + 2 * kEach + static_cast<int>(cm::kMaxHalfOpen) + 20);
}

TEST_CASE("scm closes a socket whose request does not come", "[scm]") {
  const Setting patience("DAPL_SCM_HANDSHAKE_TIME", "500");
  const Side server;
  const Destination where = server.listen(server.arrivals).destination;
  const Socket silent(where), stalled(where);
  stalled.write(cm::Bytes(valid(Operation::Request)).first(100));
  CHECK(stalled.read().empty());
  CHECK(silent.read().empty());
}

TEST_CASE("scm repeats a request that was too late for its listener", "[scm]") {
  const Side client;
  const Destination where = client.destination(client.unused_qualifier());
  const Socket impatient;
  impatient.listen_at(where);
  // These fill the backlog, so the request waits a second for TCP's resend.
  const std::array<Socket, 2> earlier{Socket(where), Socket(where)};
  OK(start_connect(client.ep, where, "again"));
  eventually([&] { return parameters_of(client.ep).local_port_qual != 0; });  // it has dialled
  for (std::size_t i = 0; i < earlier.size() + 1; ++i) impatient.next_caller().close();
  const Socket second = impatient.next_caller();
  const cm::Message request = second.read_message();
  CHECK(begins_with(request.data().data(), request.data_size, "again"));
  second.write(valid(Operation::ConsumerReject));
  expect_event(client.connections, DAT_CONNECTION_EVENT_PEER_REJECTED);
}

TEST_CASE("scm waits for a confirmation only while the peer's host has the socket", "[scm]") {
  const Setting patience("DAPL_SCM_HANDSHAKE_TIME", "200");
  const Side server;
  Socket peer(server.listen(server.arrivals).destination);
  peer.write(valid(Operation::Request));
  OK(accept(expect_request(server.arrivals), server.ep));
  CHECK(peer.read_message().operation == Operation::Reply);
  usleep(500'000);
  expect_empty(server.connections);
  peer.vanish();
  expect_event(server.connections, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
}

TEST_CASE_METHOD(ConnectedPair, "a connect to a silent listener ends at its timeout", "[scm]") {
  const Destination where = server.destination(server.unused_qualifier());
  const Socket silent;
  silent.listen_at(where);
  OK(start_connect(client.make_ep(), where, {}, 200'000));
  expect_event(client.connections, DAT_CONNECTION_EVENT_TIMED_OUT);
  expect_unharmed(*this);
}

TEST_CASE_METHOD(Pair, "a request waits while there are no descriptors", "[scm]") {
  const Socket peer;
  const Wire request = valid(Operation::Request);
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit none{0, limit.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  peer.connect_to(listener.destination);
  peer.write(request);
  usleep(300'000);
  DAT_EVENT event{};
  const DAT_RETURN meanwhile = dat_evd_dequeue(server.arrivals, &event);
  setrlimit(RLIMIT_NOFILE, &limit);
  CHECK(is(meanwhile, DAT_QUEUE_EMPTY));
  OK(reject(expect_request(server.arrivals)));
  CHECK(peer.read_message().operation == Operation::ConsumerReject);
}

TEST_CASE("scm connects over IPv6", "[scm]") {
  const Setting address("DAPL_SCM_NETDEV", "::1");
  ConnectedPair pair;
  CHECK(pair.listener.destination.address.sin6_family == AF_INET6);
  pair.exchange();
}

}  // namespace
}  // namespace cm_cases
