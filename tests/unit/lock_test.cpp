#include "support/lock.hpp"

#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include "tests/catch.hpp"

namespace {

// Long enough for a contender to fall asleep.
void work_slowly() { std::this_thread::sleep_for(std::chrono::microseconds(200)); }

}  // namespace

TEST_CASE("the lock has one holder, however it is taken and released") {
  constexpr int kThreads = 4, kRounds = 2000;
  support::Lock lock;
  int count = 0;
  {
    std::vector<std::jthread> threads(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) {
      threads[thread] = std::jthread([&, thread] {
        for (int round = 0; round < kRounds; ++round) {
          thread == 0 ? void(lock.lock_patiently()) : lock.lock();
          const int seen = count;
          if (round % 20 == 0) work_slowly();
          count = seen + 1;
          thread % 2 == 1 ? lock.unlock_to_return() : lock.unlock();
        }
      });
    }
  }
  CHECK(count == kThreads * kRounds);
}

TEST_CASE("an endless run of calls starves no contender") {
  const bool patient = GENERATE(true, false);
  support::Lock lock;
  std::atomic<bool> served{false};
  lock.lock();
  const std::jthread contender([&] {
    patient ? void(lock.lock_patiently()) : lock.lock();
    served = true;
    lock.unlock();
  });
  while (!lock.wanted()) std::this_thread::yield();
  int calls = 0;
  for (; !served; ++calls) {
    work_slowly();
    lock.unlock_to_return();
    lock.lock();
  }
  lock.unlock();
  CHECK((patient || calls == 1));
}
