#include "support/lock.hpp"

#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include "tests/catch.hpp"

namespace {

// Long enough for a contender to fall asleep.
void work_slowly() { std::this_thread::sleep_for(std::chrono::microseconds(200)); }

void take(support::Lock& lock, bool briefly) {
  static_cast<void>(briefly ? lock.acquire_brief() : lock.acquire());
}

void release(support::Lock& lock, bool briefly) { briefly ? lock.unlock_brief() : lock.unlock(); }

}  // namespace

TEST_CASE("the lock has one holder, however it is taken and released") {
  constexpr int kThreads = 4, kRounds = 2000;
  support::Lock lock;
  int count = 0;
  {
    std::vector<std::jthread> threads(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) {
      threads[thread] = std::jthread([&, briefly = thread != 0] {
        for (int round = 0; round < kRounds; ++round) {
          take(lock, briefly);
          const int seen = count;
          if (round % 20 == 0) work_slowly();
          if (briefly && round % 3 == 0) lock.end_turn();
          count = seen + 1;
          release(lock, briefly);
        }
      });
    }
  }
  CHECK(count == kThreads * kRounds);
}

TEST_CASE("a contender is next, unless it awaits its turn behind brief calls that find work") {
  const auto [holder_brief, contender_brief, ends_turn] = GENERATE(table<bool, bool, bool>(
      {{false, false, false}, {false, true, false}, {true, false, false}, {true, true, true}}));
  support::Lock lock;
  bool served = false;
  take(lock, holder_brief);
  const std::jthread contender([&, briefly = contender_brief] {
    take(lock, briefly);
    served = true;
    release(lock, briefly);
  });
  while (!lock.wanted()) std::this_thread::yield();
  if (ends_turn) lock.end_turn();
  release(lock, holder_brief);
  take(lock, holder_brief);
  CHECK(served);
  release(lock, holder_brief);
}

// A starved contender shows as a test that never ends.
TEST_CASE("an endless run of brief calls gives a contender each of its turns") {
  constexpr int kTurns = 200;
  support::Lock lock;
  int turns = 0;
  const std::jthread contender([&] {
    for (int turn = 0; turn < kTurns; ++turn) {
      take(lock, true);
      ++turns;
      release(lock, true);
    }
  });
  for (int seen = 0; seen != kTurns;) {
    take(lock, true);
    seen = turns;
    release(lock, true);
  }
  CHECK(turns == kTurns);
}

TEST_CASE("joining a lock twice holds it until the outer scope ends") {
  support::Lock lock;
  {
    const support::Joined outer(lock);
    { const support::Joined inner(lock); }
    CHECK(!lock.is_free());
  }
  CHECK(lock.is_free());
}

// A starved contender shows as a test that never ends.
TEST_CASE("a sleeper that may be overtaken still gets the lock from an endless run of slow calls") {
  constexpr int kTurns = 20;
  support::Lock lock;
  lock.allow_overtaking(true);
  int turns = 0;
  const std::jthread contender([&] {
    for (int turn = 0; turn < kTurns; ++turn) {
      const std::lock_guard held(lock);
      ++turns;
      work_slowly();
    }
  });
  for (int seen = 0; seen != kTurns;) {
    const std::lock_guard held(lock);
    seen = turns;
    work_slowly();
  }
  CHECK(turns == kTurns);
}
