// One process, one pair of IAs and one connection that live for as long as SOAK_SECONDS says.
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "tests/stress/traffic.hpp"

namespace stress {
namespace {

// Beside the busy connection, another comes and goes, with a region of its own.
void visit(BusyPair& busy, const Memory& pages) {
  Side& server = busy.server;
  Side guest;
  const Memory region = server.enroll(pages, server.pz, kAllRights);
  DAT_EP_HANDLE passive = server.make_ep();
  OK(start_connect(guest.ep, busy.listener.destination));
  busy.establish(expect_request(server.arrivals), guest.ep, passive);
  const std::size_t length = 1 + random_below(pages.size);
  guest.memory.fill(0, length, length);
  OK(post_write(guest.ep, guest.memory.local(0, length), region.remote(0, length), 1));
  busy.run(random_below(200));
  expect_done(guest.requests, 1);
  EXPECT(region.holds(0, length, length));
  OK(guest.close());
  expect_ending(server.connections);
  OK(dat_ep_free(passive));
  OK(dat_lmr_free(region.lmr));
}

}  // namespace

TEST_CASE_METHOD(BusyPair, "a long life under traffic leaks and loses nothing", "[.soak]") {
  constexpr int kVisitsToFillPools = 100;
  const char* seconds = std::getenv("SOAK_SECONDS");
  const auto end =
      std::chrono::steady_clock::now() + std::chrono::seconds(std::stol(seconds ? seconds : "1"));
  const Memory pages = server.allocate(4 * kPage);
  for (int i = 0; i < kVisitsToFillPools; ++i) visit(*this, pages);
  const Usage before;
  long visits = 0;
  for (; std::chrono::steady_clock::now() < end; ++visits) {
    visit(*this, pages);
    dawdle(random_below(100) == 0 ? 500'000 : 1000);  // at times long enough for all to go idle
  }
  expect_flat(before, 256 << 10);
  std::printf("%ld connections beside %lu checked rounds each way: the heap grew by %ld bytes\n",
              visits, static_cast<unsigned long>(at_client.received()),
              Usage().heap_bytes - before.heap_bytes);
}

}  // namespace stress
