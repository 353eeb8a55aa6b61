// Connections to a host that answers nothing. `on-quiet-network` makes one.
#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "support/descriptor.hpp"
#include "tests/threads/scene.hpp"

namespace threads {
namespace {

// The kernel seeks a RoCE peer's Ethernet address for a second, and TCP tries for minutes. The
// timeout and its allowance end before that second does, and the watch after it.
constexpr std::chrono::milliseconds kTimeout{300}, kAllowance{500}, kWatch{1200};

std::optional<in_addr> silent_host() {
  const char* text = std::getenv("SILENT_HOST");
  in_addr address{};
  if (text && inet_pton(AF_INET, text, &address) == 1) return address;
  skip("it needs the silent host of tests/threads/on-quiet-network");
  return std::nullopt;
}

sockaddr_in& as_ipv4(Destination& destination) {
  EXPECT(destination.pointer()->sa_family == AF_INET);
  return *reinterpret_cast<sockaddr_in*>(destination.pointer());
}

// Connects `side.ep`, which must fail, and frees it. `meanwhile` runs once the connect has begun.
bool fails_alone_and_on_time(
    Scene& scene, const Destination& to, const std::function<void()>& meanwhile = [] {}) {
  const Side& side = scene.side;
  OK(post_receive(side.ep, side.memory.local(0, 8), 0));
  Milliseconds until_failure{};
  const bool lively = scene.stays_lively("a connect to a silent host", [&] {
    const Clock::time_point start = Clock::now();
    OK(start_connect(side.ep, to, {}, std::chrono::microseconds(kTimeout).count()));
    meanwhile();
    const DAT_EVENT_NUMBER ending = next_event(side.connections).event_number;
    until_failure = Clock::now() - start;
    EXPECT(ending == DAT_CONNECTION_EVENT_TIMED_OUT || ending == DAT_CONNECTION_EVENT_UNREACHABLE);
    OK(dat_ep_free(side.ep));
    std::this_thread::sleep_until(start + kWatch);
  });
  scene.expect_completions(1);
  EXPECT(until_failure >= kTimeout);
  const bool on_time = until_failure < kTimeout + kAllowance;
  if (!on_time) std::printf("the connect failed only after %.0f ms\n", until_failure.count());
  return lively && on_time;
}

// Carries one handshake of scm, and in one direction replaces the sender's GID by the silent
// host's. So the peer answers on TCP, and not on the fabric.
class Relay {
 public:
  enum class Alters { Request, Reply };

  Relay(Destination server, in_addr silent, Alters alters) : server_(server), entrance_(server) {
    sockaddr_in address = as_ipv4(entrance_);
    address.sin_port = 0;
    socklen_t length = sizeof address;
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    EXPECT(bind(socket_.get(), generic, length) == 0 && listen(socket_.get(), 1) == 0 &&
           getsockname(socket_.get(), generic, &length) == 0);
    entrance_.qualifier = ntohs(address.sin_port) - kPortOfQualifierZero;
    thread_.emplace([=, this] { carry(silent, alters); });
  }
  ~Relay() { stopping_ = true; }

  const Destination& entrance() const { return entrance_; }
  bool has_altered() const { return has_altered_; }

 private:
  static constexpr int kPortOfQualifierZero = 1000;
  static constexpr int kPollMs = 10;

  static std::string gid_of(in_addr host) {
    return std::string(10, '\0') + "\xff\xff" +
           std::string(reinterpret_cast<const char*>(&host), sizeof host);
  }

  void carry(in_addr silent, Alters alters) {
    for (pollfd caller{socket_.get(), POLLIN, 0}; poll(&caller, 1, kPollMs) != 1;) {
      if (stopping_) return;
    }
    const support::Descriptor client(::accept(socket_.get(), nullptr, nullptr));
    const support::Descriptor server(socket(AF_INET, SOCK_STREAM, 0));
    sockaddr_in address = as_ipv4(server_);
    address.sin_port = htons(static_cast<std::uint16_t>(server_.qualifier + kPortOfQualifierZero));
    EXPECT(connect(server.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);

    const std::string own_gid = gid_of(address.sin_addr);
    std::array<pollfd, 2> ends{{{client.get(), POLLIN, 0}, {server.get(), POLLIN, 0}}};
    while (!stopping_) {
      if (poll(ends.data(), ends.size(), kPollMs) <= 0) continue;
      const bool is_request = ends[0].revents != 0;
      std::string bytes(kPage, '\0');
      const ssize_t size = read(ends[is_request ? 0 : 1].fd, bytes.data(), bytes.size());
      if (size <= 0) return;
      for (std::size_t place = bytes.find(own_gid);
           place != std::string::npos && is_request == (alters == Alters::Request);
           place = bytes.find(own_gid)) {
        bytes.replace(place, own_gid.size(), gid_of(silent));
        has_altered_ = true;
      }
      send(ends[is_request ? 1 : 0].fd, bytes.data(), size, MSG_NOSIGNAL);
    }
  }

  const support::Descriptor socket_{socket(AF_INET, SOCK_STREAM, 0)};
  Destination server_;
  Destination entrance_;
  std::atomic<bool> has_altered_{false};
  std::atomic<bool> stopping_{false};
  std::optional<Thread> thread_;
};

}  // namespace

TEST_CASE("a connect to a silent host keeps its timeout, and holds up nobody", "[silent-host]") {
  const std::optional<in_addr> silent = silent_host();
  if (!silent) return;
  CHECK(holds_in_some_try([&] {
    Scene scene;
    Destination to = scene.listener.destination;
    as_ipv4(to).sin_addr = *silent;
    return fails_alone_and_on_time(scene, to);
  }));
}

TEST_CASE("a reply from a host that is silent on the fabric holds up nobody",
          "[.scm][silent-host]") {
  const std::optional<in_addr> silent = silent_host();
  if (!silent) return;
  CHECK(holds_in_some_try([&] {
    Scene scene;
    const Side server;
    const Relay relay(server.listen(server.arrivals).destination, *silent, Relay::Alters::Reply);
    return fails_alone_and_on_time(
               scene, relay.entrance(),
               [&] { OK(accept(expect_request(server.arrivals), server.ep)); }) &&
           relay.has_altered();
  }));
}

TEST_CASE("accepting a host that is silent on the fabric holds up nobody", "[.scm][silent-host]") {
  const std::optional<in_addr> silent = silent_host();
  if (!silent) return;
  CHECK(holds_in_some_try([&] {
    Scene scene;
    const Side& side = scene.side;
    const Side client;
    const Relay relay(scene.listener.destination, *silent, Relay::Alters::Request);
    OK(start_connect(client.ep, relay.entrance()));
    DAT_CR_HANDLE request = expect_request(side.arrivals);
    EXPECT(relay.has_altered());
    return scene.stays_lively("accepting a silent host", [&] {
      if (accept(request, side.ep) != DAT_SUCCESS) return;
      expect_event(side.connections, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
    });
  }));
}

}  // namespace threads
