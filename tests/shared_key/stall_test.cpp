// TLS handshakes that never end fall under the limits of any other.
#include <sys/resource.h>

#include "relay.hpp"
#include "tests/catch.hpp"
#include "tests/setting.hpp"
#include "tests/skip.hpp"

namespace shared_key_test {
namespace {

// A server answers it, and then waits in vain.
std::string recorded_hello() { return RelayedPair().relay.stop()[kToServer].at(0); }

void expect_service(Side& server, const client::Listener& listener) {
  CHECK(has_no_request(listener));
  const Side caller = open_side(kDigits);
  caller.start_connect(loopback(), listener.qualifier());
  server.endpoint.accept(listener.next(kLimit));
  CHECK(caller.connection_event() == DAT_CONNECTION_EVENT_ESTABLISHED);
}

}  // namespace

TEST_CASE("a client that stalls in its TLS handshake is dropped after the timeout", "[stalls]") {
  const std::string hello = recorded_hello();
  const Setting timeout("DAPL_SOFT_TCP_TIMEOUT_MS", "2000");
  Side server = open_side(kDigits);
  const auto listener = client::Listener::from(server.adapter, kFirstQualifier);

  const auto start = client::Clock::now();
  std::vector<Socket> stalled;
  for (const std::size_t sent : {std::size_t{0}, std::size_t{3}, hello.size() - 1, hello.size()}) {
    stalled.push_back(Socket::calling(listener.qualifier()));
    stalled.back().send(hello.substr(0, sent));
  }
  CHECK(stalled.back().next_record());
  // A byte now and then earns no more time.
  const Socket trickling = Socket::calling(listener.qualifier());
  std::size_t sent = 0;
  while (sent < hello.size() / 2 && trickling.stays_open()) trickling.send(hello.substr(sent++, 1));
  CHECK(sent < hello.size() / 2);
  CHECK(client::seconds_since(start) > 1.9);
  for (const Socket& socket : stalled) CHECK(socket.ends());
  expect_service(server, listener);
}

TEST_CASE("one TLS handshake over the limit closes the oldest", "[stalls]") {
  constexpr std::size_t kUnfinishedLimit = 1024;
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = 3 * kUnfinishedLimit;
  if (setrlimit(RLIMIT_NOFILE, &descriptors) != 0) return cases::skip("too few descriptors");

  const std::string hello = recorded_hello();
  const Setting timeout("DAPL_SOFT_TCP_TIMEOUT_MS", "3600000");
  Side server = open_side(kDigits);
  const auto listener = client::Listener::from(server.adapter, kFirstQualifier);
  std::vector<Socket> stalled;
  while (stalled.size() <= kUnfinishedLimit) {
    if (stalled.size() == kUnfinishedLimit) CHECK(stalled[0].stays_open());
    stalled.push_back(Socket::calling(listener.qualifier()));
    stalled.back().send(hello);
    if (!stalled.back().next_record()) FAIL("no answer to hello " << stalled.size());
  }
  CHECK(stalled[0].ends());
  CHECK(stalled[1].stays_open());
  expect_service(server, listener);
}

TEST_CASE("a connect to a server that never answers its hello keeps its timeout", "[stalls]") {
  const Socket listener = Socket::listening();
  const Side caller = open_side(kDigits);
  support::SocketAddress address = loopback();
  REQUIRE(dat_ep_connect(caller.endpoint.get(), address.get(), listener.port(), 300'000, 0, nullptr,
                         DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG) == DAT_SUCCESS);
  CHECK(caller.connection_event() == DAT_CONNECTION_EVENT_TIMED_OUT);
  CHECK(listener.accept().ends());
}

}  // namespace shared_key_test
