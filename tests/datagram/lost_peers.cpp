// Peers that close, exit, stop or die.
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "tests/datagram/station.hpp"
#include "tests/skip.hpp"

namespace datagram_tests {
namespace {

// Returns each datagram to its sender, until one has the number 0.
void echo(const Channel& parent) {
  Station station;
  station.post_receives(kQueueDepth);
  const DAT_IB_ADDR_HANDLE to_parent = station.call(parent.hear<Destination>());
  while (const std::uint64_t number = station.receive_and_repost()) station.send(to_parent, number);
}

DAT_IB_ADDR_HANDLE meet(const Station& station, const Child& child) {
  child.tell(station.listen(station.arrivals).destination);
  return station.answer();
}

}  // namespace

TEST_CASE("datagrams whose sends completed outlive their sender") {
  constexpr DAT_COUNT kCount = 2500;
  const bool closes = GENERATE(true, false);
  Child sender([closes](const Channel& parent) {
    Station station;
    const DAT_IB_ADDR_HANDLE to_parent = station.call(parent.hear<Destination>());
    for (std::uint64_t number = 0; number < kCount; ++number) station.post(to_parent, number, 2000);
    station.await_sends();
    if (!closes) std::exit(0);
  });
  Station station(kCount);
  station.post_receives(kCount);
  meet(station, sender);
  CHECK(sender.succeeded());
  for (std::uint64_t number = 0; number < kCount; ++number) EXPECT(station.receive() == number);
}

TEST_CASE("a peer that is stopped or dead keeps no datagram from another") {
  const bool dies = GENERATE(false, true);
  Child lost(echo);
  Child live(echo);
  Station station;
  station.post_receives(kQueueDepth);
  const DAT_IB_ADDR_HANDLE to_lost = meet(station, lost);
  const DAT_IB_ADDR_HANDLE to_live = meet(station, live);
  dies ? lost.kill() : lost.stop();
  for (std::uint64_t round = 1; round <= 100; ++round) {
    for (int count = 0; count < 20; ++count) station.post(to_lost, 1000, 100);
    station.send(to_live, round);
    EXPECT(station.receive_and_repost() == round);
  }
  if (dies) return;

  // It gets what was held for it, which may be more than its receives, and then what follows.
  lost.resume();
  CHECK(station.receive_and_repost() == 1000);
  eventually([&] {
    station.send(to_lost, 1001);
    DAT_EVENT event{};
    while (dat_evd_dequeue(station.receives, &event) == DAT_SUCCESS) {
      const auto offset = event.event_data.dto_completion_event_data.user_cookie.as_64;
      if (station.inbox.word(offset + kRouteHeader) == 1001) return true;
      station.post_receives(1);
    }
    return false;
  });
}

TEST_CASE("an endpoint that is freed behind a stopped peer ends each send once") {
  Child lost(echo);
  Station station;
  const DAT_IB_ADDR_HANDLE to_lost = meet(station, lost);
  lost.stop();
  while (station.sends_posted < 1024 + kQueueDepth / 2) station.post(to_lost, 1);
  OK(dat_ep_free(station.ep));
  DAT_DTO_COMPLETION_STATUS last = DAT_DTO_SUCCESS;
  for (std::uint64_t cookie = station.sends_done; cookie < station.sends_posted; ++cookie) {
    const DAT_DTO_COMPLETION_STATUS status = expect_completion(station.requests, cookie).status;
    EXPECT(status == last || status == DAT_DTO_ERR_FLUSHED);
    last = status;
  }
  expect_empty(station.requests);
  lost.kill();
}

TEST_CASE("an exit waits neither for its own thread nor for one that goes on sending") {
  if (kSanitized) return cases::skip("sanitizers object to exit() beside a running thread");
  const bool from_handler = GENERATE(true, false);
  Child sender([from_handler](const Channel& parent) {
    Station station;
    const DAT_IB_ADDR_HANDLE to_parent = station.call(parent.hear<Destination>());
    std::signal(SIGUSR1, [](int) { std::exit(0); });
    const Thread flood([&] {
      for (std::uint64_t number = 0;; ++number) station.post(to_parent, number);
    });
    pause_a_moment();
    alarm(20);  // less than the longest wait
    if (!from_handler) std::exit(0);
    pthread_kill(flood.native(), SIGUSR1);
  });
  const Station station;
  meet(station, sender);
  CHECK(sender.succeeded());
}

}  // namespace datagram_tests
