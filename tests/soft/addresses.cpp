// Who is reached, and by which path. Each case has a network namespace to itself.
#include <arpa/inet.h>
#include <grp.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "tests/catch.hpp"
#include "tests/soft/party.hpp"

namespace soft_test {
namespace {

constexpr const char* kOwnAddress = "192.0.2.1";

support::SocketAddress numeric(const char* address) {
  return support::SocketAddress::resolve(address).value();
}

void configure(const char* interface, unsigned long command, ifreq request) {
  const support::Descriptor control(support::checked(socket(AF_INET, SOCK_DGRAM, 0), "socket"));
  std::strncpy(request.ifr_name, interface, IFNAMSIZ - 1);
  support::checked(ioctl(control.get(), command, &request), "configuring loopback");
}

// Loopback is its only interface, and has kOwnAddress too. The user's id stays what it was.
void enter_own_network() {
  if (geteuid() == 0) {
    support::checked(unshare(CLONE_NEWNET), "unshare");
  } else {
    const std::string users = support::text("{0} {0} 1", geteuid());
    support::checked(unshare(CLONE_NEWUSER | CLONE_NEWNET), "unshare");
    std::ofstream("/proc/self/uid_map") << users;
  }
  ifreq request{};
  request.ifr_flags = IFF_UP;
  configure("lo", SIOCSIFFLAGS, request);
  request.ifr_addr = *numeric(kOwnAddress).get();
  configure("lo:1", SIOCSIFADDR, request);
  request.ifr_netmask = *numeric("255.255.255.255").get();
  configure("lo:1", SIOCSIFNETMASK, request);
}

bool passes_in_own_network(const std::function<void()>& body) {
  return Child([&](const Line&) {
           enter_own_network();
           body();
         })
      .succeeds();
}

bool uses_shared_memory() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("dapl-session") != std::string::npos) return true;
  }
  return false;
}

void expect_shared_memory_connection(const char* address, DAT_CONN_QUAL qualifier) {
  Party server;
  Party caller;
  const client::Listener listener(server.adapter, qualifier);
  const std::jthread acceptor([&] { server.endpoint.accept(listener.next(kLimit)); });
  caller.endpoint.connect(numeric(address), qualifier);
  expect(uses_shared_memory(), "the connection is through shared memory");
}

void expect_no_connection(const char* address, DAT_CONN_QUAL qualifier) {
  try {
    Party().endpoint.connect(numeric(address), qualifier);
  } catch (const client::ConnectError&) {
    return;
  }
  client::fail("{} was reached", address);
}

// The provider is loaded first, since the user may have no way into the build folder.
void become_user(uid_t user) {
  static_cast<void>(new client::Adapter("soft"));
  support::checked(setresuid(user, user, user), "setresuid");
}

TEST_CASE("a server on loopback is reached by this host's other addresses", "[network]") {
  const char* const address =
      GENERATE(as<const char*>{}, "127.0.0.1", "127.0.1.1", "0.0.0.0", kOwnAddress);
  CAPTURE(address);
  CHECK(passes_in_own_network([=] { expect_shared_memory_connection(address, 5000); }));
}

TEST_CASE("a client that is a moment early still connects", "[network]") {
  CHECK(passes_in_own_network([] {
    const Party server;
    const Party caller;
    support::SocketAddress address = server.adapter.address();
    const auto connect_early = [&](DAT_CONN_QUAL qualifier) {
      client::check(dat_ep_reset(caller.endpoint.get()), "dat_ep_reset");
      client::check(
          dat_ep_connect(caller.endpoint.get(), address.get(), qualifier, DAT_TIMEOUT_INFINITE, 0,
                         nullptr, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
          "dat_ep_connect");
      const client::Listener listener(server.adapter, qualifier);
      try {
        listener.next(std::chrono::seconds(2)).reject();
      } catch (const std::exception&) {
        // This thread was held up for longer than the client tries.
        caller.next_connection_event();
        return false;
      }
      return caller.next_connection_event() == DAT_CONNECTION_EVENT_PEER_REJECTED;
    };
    expect(connect_early(5000) || connect_early(5001) || connect_early(5002),
           "the request arrives");
  }));
}

TEST_CASE("another host's address never reaches the local server", "[network]") {
  CHECK(passes_in_own_network([] {
    const Party server;
    const client::Listener listener(server.adapter, 5000);
    expect_no_connection("192.0.2.2", 5000);
  }));
}

TEST_CASE("a server that has the address is preferred to one on loopback", "[network]") {
  CHECK(passes_in_own_network([] {
    const Party server;
    const client::Listener listener(server.adapter, 5000);
    const support::Descriptor other(support::checked(socket(AF_INET, SOCK_STREAM, 0), "socket"));
    const support::SocketAddress place = numeric(kOwnAddress).with_port(5000);
    support::checked(bind(other.get(), place.get(), place.size()), "bind");
    support::checked(listen(other.get(), 1), "listen");
    const std::jthread hangs_up([&] { close(accept(other.get(), nullptr, nullptr)); });
    expect_no_connection(kOwnAddress, 5000);
  }));
}

TEST_CASE("an ordinary user listens on any qualifier", "[users]") {
  const DAT_CONN_QUAL qualifier = GENERATE(DAT_CONN_QUAL{1}, 1023, 1024, 65535, 0xAFFAB1E);
  CAPTURE(qualifier);
  CHECK(passes_in_own_network([=] {
    become_user(12345);
    expect_shared_memory_connection("127.0.0.1", qualifier);
  }));
}

TEST_CASE("another user of this host gets TCP", "[users]") {
  CHECK(passes_in_own_network([] {
    Child child([](const Line& line) {
      become_user(12345);
      const Party party(line, Role::Server);
      line.meet();
    });
    const Party party(child.line(), Role::Client);
    expect(!uses_shared_memory(), "no memory is shared");
    party.endpoint.write(party.buffer.segment(0, 8), party.remote.segment(0, 8));
    party.requests.complete("a write", kLimit);
    child.line().meet();
  }));
}

}  // namespace
}  // namespace soft_test
