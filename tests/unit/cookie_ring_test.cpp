// The slots of a work queue, against a plain queue of what is outstanding.
#include "dapl/core/events/cookie_ring.hpp"

#include <deque>
#include <random>
#include <set>

#include "tests/catch.hpp"

namespace {

struct Ring final : dapl::WorkOwner {
  explicit Ring(std::uint32_t depth) : ring(*this, nullptr, counters, depth) {}
  dapl::Wakes complete(dapl::Slot&, const dapl::transport::Completion&) override {
    return dapl::Wakes::Nobody;
  }

  // As a post does.
  dapl::Slot& post(std::uint64_t cookie, bool suppressed) {
    dapl::Slot& slot = ring.prepare({.as_64 = cookie}, DAT_DTO_SEND, 0);
    !suppressed || ring.needs_hidden_completion() ? ring.commit_signalled() : ring.commit();
    return slot;
  }

  dapl::EndpointCounters counters;
  dapl::CookieRing ring;
};

}  // namespace

TEST_CASE("a ring keeps each outstanding post until a completion at or after it") {
  const std::uint32_t depth = GENERATE(1U, 2U, 6U, 7U, 64U, 300U);
  std::mt19937 random(depth);
  Ring queue(depth);
  std::deque<std::pair<dapl::transport::WorkId, std::uint64_t>> outstanding;
  bool agrees = true;
  for (std::uint64_t cookie = 0; cookie < 5000 && agrees; ++cookie) {
    if (!queue.ring.full() && random() % 8 != 0) {
      outstanding.emplace_back(queue.post(cookie, random() % 2 == 0).id(), cookie);
    } else if (!outstanding.empty()) {
      const auto done = outstanding.begin() + static_cast<long>(random() % outstanding.size());
      queue.ring.retire_through(dapl::Slot::of(done->first));
      outstanding.erase(outstanding.begin(), done + 1);
    }
    agrees = queue.ring.size() == outstanding.size() &&
             queue.ring.full() == (outstanding.size() == depth);
    for (std::uint32_t age = 0; agrees && age < outstanding.size(); ++age) {
      dapl::Slot& slot = queue.ring.at(age);
      agrees = std::pair(slot.id(), slot.cookie.as_64) == outstanding[age];
    }
  }
  CHECK(agrees);
}

TEST_CASE("a full ring has room for the spare requests, under ids that a transport can tag") {
  const std::uint32_t depth = GENERATE(1U, 2U, 6U, 7U, 8U, 62U, 63U);
  Ring queue(depth);
  std::set<dapl::transport::WorkId> ids;
  for (std::uint32_t i = 0; i < depth + dapl::transport::kSpareRequests; ++i) {
    const dapl::transport::WorkId id = queue.post(i, false).id();
    CHECK((id != 0 && id % 8 == 0));
    ids.insert(id);
  }
  CHECK(ids.size() == depth + dapl::transport::kSpareRequests);
}

TEST_CASE("suppressed requests get a hidden completion after a quarter of the depth, or 64") {
  const auto [depth, interval] = GENERATE(
      table<std::uint32_t, std::uint32_t>({{1, 1}, {7, 1}, {16, 4}, {256, 64}, {4096, 64}}));
  Ring queue(depth);
  for (std::uint32_t posts = 1; posts <= interval; ++posts) {
    queue.post(posts, true);
    CHECK(queue.ring.trailing_unsignalled() == posts % interval);
  }
}

TEST_CASE("a ring takes posts unchecked only while it is open and has room") {
  Ring queue(1);
  CHECK(!queue.ring.open_with_room());
  queue.ring.set_open(true);
  CHECK(queue.ring.open_with_room());
  queue.post(0, false);
  CHECK(!queue.ring.open_with_room());
  queue.ring.retract();
  CHECK(queue.ring.open_with_room());
}
