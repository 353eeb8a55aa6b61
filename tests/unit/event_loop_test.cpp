// Who gets the lock, and who runs the handlers, while a program makes a run of calls.
#include "support/event_loop.hpp"

#include <mutex>
#include <optional>
#include <thread>

#include "tests/catch.hpp"

namespace {

using namespace std::chrono_literals;

// Holds the lock of a loop that has started, and can give its thread a Watch to run.
struct KeptWaiting {
  KeptWaiting() {
    support::Task first(loop, [] {});
    for (first.schedule(); first.is_linked();) let_it_run();
  }

  void keep_waiting() {
    bell.ring();
    while (!lock.wanted()) std::this_thread::yield();
  }
  void keep_waiting_patiently() {
    for (keep_waiting(); !lock.may_keep(); std::this_thread::yield()) {
      // Its patience may have run out before this thread looked.
      if (++looks % 1000 != 0) continue;
      let_it_run();
      keep_waiting();
    }
  }
  void let_it_run() { const support::Unlocked released(lock); }
  void call() {
    std::this_thread::sleep_for(200us);
    lock.unlock_to_return();
    lock.lock();
  }

  support::Lock lock;
  support::EventLoop loop{lock};
  std::lock_guard<support::Lock> held{lock};
  support::Doorbell bell;
  int looks = 0, runs = 0, runs_elsewhere = 0;
  support::Watch watch{loop, bell.fd(), EPOLLIN, [this](std::uint32_t) {
                         bell.clear();
                         ++(loop.on_service_thread() ? runs : runs_elsewhere);
                       }};
};

}  // namespace

TEST_CASE_METHOD(KeptWaiting, "a stand-in runs watches, and leaves tasks to the service thread") {
  std::optional<bool> on_service_thread;
  support::Task task(loop, [&] { on_service_thread = loop.on_service_thread(); });
  while (runs_elsewhere == 0) {
    keep_waiting_patiently();
    task.schedule();
    loop.stand_in();
  }
  CHECK(task.is_linked());
  while (task.is_linked()) let_it_run();
  CHECK(on_service_thread == true);
}

TEST_CASE_METHOD(KeptWaiting, "a stand-in does not swallow the wake-up of a loop that sleeps") {
  std::optional<support::EventLoop> other(std::in_place, lock);
  constexpr int kRounds = 200;
  int tasks_run = 0;
  for (int round = 0; round < kRounds; ++round) {
    support::Task task(*other, [&] { ++tasks_run; });
    keep_waiting_patiently();
    task.schedule();
    other->stand_in();
    while (task.is_linked()) let_it_run();
  }
  CHECK(tasks_run == kRounds);
  const support::Unlocked for_the_join(lock);
  other.reset();
}

TEST_CASE_METHOD(KeptWaiting, "urgent work ends a run at once, and has no stand-in") {
  keep_waiting_patiently();
  const int runs_before = runs;
  const support::Urgency urgency(lock);
  loop.stand_in();
  call();
  CHECK((runs == runs_before + 1 && runs_elsewhere == 0));
}

TEST_CASE_METHOD(KeptWaiting, "a short timer ends a run at once") {
  keep_waiting_patiently();
  const int runs_before = runs;
  support::Timer timer(loop, [] {});
  const auto start = support::Clock::now();
  timer.start(3 * support::Lock::kPatience);
  call();
  const bool machine_stalled = support::Clock::now() - start > 3 * support::Lock::kPatience;
  CHECK((runs == runs_before + 1 || machine_stalled));
}

TEST_CASE_METHOD(KeptWaiting, "a timer that is due ends a run at once") {
  support::Timer timer(loop, [] {});
  timer.start(4 * support::Lock::kPatience);
  int calls = 0;
  for (; timer.running(); ++calls) {
    while (!lock.wanted()) std::this_thread::sleep_for(1ms);
    call();
  }
  CHECK(calls <= 2);
}

TEST_CASE_METHOD(KeptWaiting, "the service thread catches up after a run, on one descriptor too") {
  constexpr int kBacklog = 20;
  const support::Doorbell busy;
  int left = kBacklog, calls = 0;
  const support::Watch one_at_a_time(loop, busy.fd(), EPOLLIN, [&](std::uint32_t) {
    if (--left == 0) busy.clear();
  });
  keep_waiting_patiently();
  busy.ring();
  while (lock.may_keep()) std::this_thread::sleep_for(1ms);
  while (left > 0) {
    while (!lock.wanted()) std::this_thread::yield();
    call();
    ++calls;
  }
  CHECK(calls <= kBacklog + 1);
}
