// TLS handshakes while much else goes on.
#include <unistd.h>

#include <atomic>
#include <future>

#include "relay.hpp"
#include "tests/catch.hpp"
#include "tests/skip.hpp"

namespace shared_key_test {
namespace {

constexpr int kCrowd = 3000;

// Endpoints that share their EVDs.
struct Crowd {
  explicit Crowd(const Side& side)
      : side(side), events(side.adapter, 2 * kCrowd, DAT_EVD_CONNECTION_FLAG) {}

  DAT_EP_HANDLE add() {
    client::Handle& endpoint = endpoints.emplace_back(dat_ep_free, "dat_ep_free");
    endpoint.create("dat_ep_create", [&](DAT_HANDLE* made) {
      DAT_EP_ATTR smallest{};
      smallest.max_recv_dtos = smallest.max_request_dtos = 1;
      return dat_ep_create(side.adapter.get(), side.adapter.zone(), side.transfers.get(),
                           side.transfers.get(), events.get(), &smallest, made);
    });
    return endpoint.get();
  }

  int count_established() const {
    int count = 0;
    for (int n = 0; n < kCrowd; ++n) {
      count += events.next("a connection").event_number == DAT_CONNECTION_EVENT_ESTABLISHED;
    }
    return count;
  }

  const Side& side;
  client::EventQueue events;
  std::vector<client::Handle> endpoints;
};

}  // namespace

TEST_CASE("a crowd far over the limit of unfinished requests all gets in", "[crowds]") {
  if (!allow_descriptors(kCrowd + 100)) return cases::skip("too few descriptors");
  Child server([](const Line& parent) {
    const Side side = open_side(kDigits);
    Crowd crowd(side);
    const client::EventQueue requests(side.adapter, kCrowd, DAT_EVD_CR_FLAG);
    client::Handle service_point(dat_psp_free, "dat_psp_free");
    service_point.create("dat_psp_create", [&](DAT_HANDLE* made) {
      return dat_psp_create(side.adapter.get(), kFirstQualifier, requests.get(),
                            DAT_PSP_CONSUMER_FLAG, made);
    });
    parent.tell(0);
    for (int n = 0; n < kCrowd; ++n) {
      const auto arrival = requests.next("a request").event_data.cr_arrival_event_data;
      client::check(dat_cr_accept(arrival.cr_handle, crowd.add(), 0, nullptr), "dat_cr_accept");
    }
    parent.tell(crowd.count_established());
    parent.hear();
  });
  const Side side = open_side(kDigits);
  Crowd crowd(side);
  for (int n = 0; n < kCrowd; ++n) crowd.add();
  server.hear();
  support::SocketAddress address = loopback();
  for (const client::Handle& endpoint : crowd.endpoints) {
    client::check(
        dat_ep_connect(endpoint.get(), address.get(), kFirstQualifier, DAT_TIMEOUT_INFINITE, 0,
                       nullptr, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
        "dat_ep_connect");
  }
  REQUIRE(crowd.count_established() == kCrowd);
  CHECK(server.hear() == kCrowd);
}

TEST_CASE("children that are forked during TLS handshakes open IAs of their own", "[crowds]") {
  if (std::string_view(SANITIZERS).find("thread") != std::string_view::npos) {
    return cases::skip("ThreadSanitizer allows no thread in the child of a threaded process");
  }
  std::atomic<int> count = 0;
  std::atomic<bool> enough = false;
  // The thread that forks has not used TLS yet, so its children need the most of its locks.
  auto handshakes = std::async(std::launch::async, [&] {
    const Side side = open_side(kDigits);
    const auto listener = client::Listener::from(side.adapter, kFirstQualifier);
    for (; !enough; ++count) {
      const client::Endpoint endpoint(side.adapter, side.transfers, side.transfers);
      support::SocketAddress address = loopback();
      client::check(
          dat_ep_connect(endpoint.get(), address.get(), listener.qualifier(), DAT_TIMEOUT_INFINITE,
                         0, nullptr, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
          "dat_ep_connect");
      listener.next(kLimit).reject();
      endpoint.connection_events().next("the reject", kLimit);
    }
  });
  eventually("a handshake", [&] { return count > 0; });
  constexpr int kForks = 3000;
  const auto open_in_time = [](const Line&) {
    alarm(std::chrono::duration_cast<std::chrono::seconds>(kLimit).count());
    open_side(kDigits);
  };
  int opened = 0;
  for (; opened < kForks; ++opened) {
    // Waking up interrupts a handshake at any point.
    std::this_thread::sleep_for(std::chrono::microseconds(opened * 37 % 1000));
    if (!Child(open_in_time).succeeded()) break;
  }
  enough = true;
  CHECK(opened == kForks);
  CHECK_NOTHROW(handshakes.get());
}

}  // namespace shared_key_test
