// Who gets the lock on loan, and how the others get it back.
#include <cerrno>
#include <mutex>
#include <thread>
#include <vector>

#include "support/lock.hpp"
#include "tests/catch.hpp"
#include "tests/seccomp.hpp"

namespace {

using namespace std::chrono_literals;

constexpr int kCallsForALoan = 3;

struct Lending {
  Lending() {
    REQUIRE(support::Lock::prepare_for_loans());
    lock.allow_loans(kCallsForALoan);
  }

  void call(int times = 1) {
    for (; times > 0; --times) {
      static_cast<void>(lock.acquire_brief());
      ++count;
      lock.unlock_brief();
    }
  }
  void call_plainly() {
    const std::lock_guard held(lock);
    ++count;
  }
  // While nobody is inside.
  bool lent() {
    if (!lock.try_lock()) return true;
    lock.unlock();
    return false;
  }

  support::Lock lock;
  int count = 0;
};

}  // namespace

TEST_CASE_METHOD(Lending, "a run of brief calls earns a loan, and any other call ends it") {
  call(kCallsForALoan - 1);
  CHECK(!lent());
  call();
  CHECK(lent());
  call_plainly();
  call(kCallsForALoan - 1);
  CHECK(!lent());
}

TEST_CASE_METHOD(Lending, "without leave there is no loan") {
  lock.reset();
  call(100);
  CHECK(!lent());
}

TEST_CASE_METHOD(Lending, "a contender takes the lock from a borrower that makes no further call") {
  const bool confined = GENERATE(false, true);
  call(kCallsForALoan);
  bool ready = false;
  std::thread([&] {
    ready = !confined || forbid_system_calls(Threads::This, {SYS_membarrier}, EPERM);
    call_plainly();
  }).join();
  CHECK(ready);
  CHECK(!lent());
  CHECK(count == kCallsForALoan + 1);
  call(kCallsForALoan);
  CHECK(lent() == !confined);
}

TEST_CASE_METHOD(Lending, "a loan that served few calls is not renewed after a recall") {
  lock.allow_loans(800);
  call(800 + 10);
  std::thread contender([this] { call_plainly(); });
  while (lent() && !lock.wanted()) std::this_thread::yield();
  call();
  contender.join();
  call(10);
  CHECK(!lent());
}

TEST_CASE_METHOD(Lending, "a contender waits for a borrower that is inside a call") {
  call(kCallsForALoan);
  REQUIRE(lock.try_lock_brief());
  std::thread contender([this] { call_plainly(); });
  while (!lock.wanted()) std::this_thread::yield();
  std::this_thread::sleep_for(20ms);
  CHECK(count == kCallsForALoan);
  lock.unlock_brief();
  contender.join();
  CHECK(count == kCallsForALoan + 1);
}

TEST_CASE_METHOD(Lending, "another thread gets a loan once the first knows that it lost its own") {
  const auto run_elsewhere = [this] { std::thread([this] { call(2 * kCallsForALoan); }).join(); };
  call(kCallsForALoan);
  run_elsewhere();
  CHECK(!lent());
  call();
  run_elsewhere();
  CHECK(lent());
}

TEST_CASE_METHOD(Lending, "a forked child cannot use its parent's loan") {
  call(kCallsForALoan);
  lock.abandon();
  CHECK(!lock.acquire_brief());
}

TEST_CASE_METHOD(Lending, "the lock has one holder while loans come and go") {
  constexpr int kThreads = 3, kRounds = 1500, kRun = 200;
  {
    std::vector<std::jthread> threads(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) {
      threads[thread] = std::jthread([this, thread] {
        for (int round = 0; round < kRounds; ++round) {
          call(kRun);
          if (thread == 0) call_plainly();
          if (round % (thread + 1) == 0) std::this_thread::sleep_for(20us);
        }
      });
    }
  }
  CHECK(count == kRounds * (kThreads * kRun + 1));
}
