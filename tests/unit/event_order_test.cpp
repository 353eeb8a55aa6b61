// When a peer's disconnect gets its turn. The lock is held, so no time runs out unasked.
#include "dapl/core/endpoints/event_order.hpp"

#include <mutex>
#include <thread>
#include <vector>

#include "tests/catch.hpp"

namespace {

using Numbers = std::vector<int>;

struct Numbered final : dapl::EventOrder::Member {
  Numbered(Numbers& ended, int number) : ended(ended), number(number) {}
  void on_turn_to_end() override { ended.push_back(number); }

  Numbers& ended;
  int number;
};

struct Ordered {
  support::Lock lock;
  support::EventLoop loop{lock};
  std::lock_guard<support::Lock> held{lock};
  dapl::EventOrder order{loop};
  Numbers ended;
  Numbered first{ended, 1}, second{ended, 2}, third{ended, 3}, fourth{ended, 4};
};

}  // namespace

TEST_CASE_METHOD(Ordered, "an end waits for earlier accepts, and for no later one") {
  order.add_accept(first);
  order.add_end(second);
  order.add_accept(third);
  order.add_end(fourth);
  CHECK(ended.empty());
  order.remove(first);
  CHECK(ended == Numbers{2});
  order.remove(third);
  CHECK(ended == Numbers{2, 4});
}

TEST_CASE_METHOD(Ordered, "an end does not wait for its own accept") {
  order.add_accept(first);
  order.add_end(first);
  CHECK(ended == Numbers{1});
}

TEST_CASE_METHOD(Ordered, "an end that was removed gets no turn") {
  order.add_accept(first);
  order.add_end(second);
  order.add_end(third);
  order.remove(second);
  order.remove(first);
  CHECK(ended == Numbers{3});
}

TEST_CASE_METHOD(Ordered, "hurried ends leave a later accept its place") {
  order.add_accept(first);
  order.add_end(second);
  order.add_accept(third);
  order.hurry_ends();
  order.add_end(fourth);
  CHECK(ended == Numbers{2});
}

TEST_CASE_METHOD(Ordered, "an accept that is never confirmed delays ends only once") {
  order.add_accept(first);
  order.add_end(second);
  order.add_accept(fourth);
  while (ended.empty()) {
    const support::Unlocked released(lock);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  order.add_end(third);
  CHECK(ended == Numbers{2});
  order.remove(fourth);
  CHECK(ended == Numbers{2, 3});
}
