// What a requester learns from how its offers fared.
#include "dapl/providers/soft/shm/router.hpp"

#include "dapl/providers/soft/shm/reply_watch.hpp"
#include "tests/catch.hpp"

namespace dapl::soft::shm {
namespace {

using namespace std::chrono_literals;

int count_shunned(Router& router, std::uint32_t length) {
  int requests = 0;
  for (; router.shuns_offers(); ++requests) router.note_direct(length);
  return requests;
}

TEST_CASE("neglected offers make offers rarer, up to a limit, and successes undo that") {
  const std::uint32_t length = GENERATE(8U, 65536U);
  Router router;
  const auto fail = [&] {
    router.note_offer(length, false);
    router.note_neglect(1, length);
    return count_shunned(router, length);
  };
  CHECK(fail() == 0);
  CHECK(fail() == 4);
  for (int time = 0; time < 20; ++time) fail();
  CHECK(fail() == 1007);
  for (int time = 0; time < 255; ++time) router.note_offer(length, false);
  CHECK(fail() == 0);
}

TEST_CASE("only a long run is expected to come again") {
  Router router;
  for (int request = 0; request < 8; ++request) router.note_offer(8, request != 0);
  CHECK_FALSE(router.expects_run());
  for (int request = 0; request < 64; ++request) router.note_offer(8, request != 0);
  CHECK(router.expects_run());
  router.note_offer(8, false);
  CHECK_FALSE(router.expects_run());
}

TEST_CASE("requests that the program waits for are no run") {
  Router router;
  for (int request = 0; request < 100; ++request) {
    router.note_unattended(1U << 20, true);
    REQUIRE_FALSE(router.expects_run());
    router.note_direct(1U << 20);
  }
}

TEST_CASE("a starved service thread is shunned once it has cost what it gained") {
  Router router;
  for (int request = 0; request < 5000; ++request) router.note_offer(8, true);
  router.note_starvation(4ms);
  CHECK_FALSE(router.shuns_offers());
  router.note_starvation(4ms);
  CHECK(router.shuns_offers());
}

TEST_CASE("a slow stream loses to the kernel at a smaller size, and one slow sample does not") {
  Gauge gauge;
  gauge.note(16384, 700ns);
  gauge.note(16384, 1ms);
  CHECK(gauge.pace().beats_pull(256 * 1024));
  CHECK_FALSE(gauge.pace().beats_pull(kLongestGauged));
  for (int sample = 0; sample < 10; ++sample) gauge.note(16384, 4500ns);
  CHECK_FALSE(gauge.pace().beats_pull(kShortestGauged));
  CHECK_FALSE(gauge.pace().beats_copy(kShortestGauged));
  CHECK(gauge.pace().beats_copy(kShortestGauged - 1));
  gauge.note(16384, 700ns);
  CHECK(gauge.pace().beats_copy(1U << 20));
}

TEST_CASE("a reply is awaited only in a ping-pong, for a while, and seldom where none comes") {
  ReplyWatch watch;
  watch.note_own_write(8);
  CHECK_FALSE(watch.waits());

  int waits = 0;
  for (int write = 0; write < 640; ++write) {
    watch.note_peer_write();
    watch.note_own_write(8);
    if (!watch.waits()) continue;
    ++waits;
    while (watch.spend_poll()) {
    }
    watch.note_miss();
  }
  CHECK(waits > 0);
  CHECK(waits < 20);
}

}  // namespace
}  // namespace dapl::soft::shm
