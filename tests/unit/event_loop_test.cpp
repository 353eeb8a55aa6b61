// Under which lock the service thread runs a handler, and when it no longer does.
#include "support/event_loop.hpp"

#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>

#include "tests/catch.hpp"

namespace {

using namespace std::chrono_literals;

enum class Way { Watch, Timer, Task };

struct Strands {
  Strands() { loop.start(); }

  // Has `handler` run soon, unless the result is destroyed first. Needs the strand's lock.
  std::shared_ptr<void> soon(Way way, const std::function<void()>& handler) {
    if (way == Way::Watch) {
      bell.ring();
      return std::make_shared<support::Watch>(strand, bell.fd(), EPOLLIN, [this, handler](auto) {
        bell.clear();
        handler();
      });
    }
    if (way == Way::Timer) {
      const auto timer = std::make_shared<support::Timer>(strand, handler);
      timer->start(0s);
      return timer;
    }
    const auto task = std::make_shared<support::Task>(strand, handler);
    task->schedule();
    return task;
  }
  static void await_service_thread_at(const support::Lock& lock) {
    while (!lock.wanted()) std::this_thread::yield();
  }
  void await_a_whole_turn() {
    std::promise<void> ran;
    const std::lock_guard held(of_loop);
    support::Task task(loop, [&] { ran.set_value(); });
    task.schedule();
    const support::Unlocked released(of_loop);
    ran.get_future().wait();
  }

  support::Lock of_loop, first, second;
  support::EventLoop loop{of_loop};
  std::atomic<support::Lock*> named{&first};
  support::Strand strand{loop, named};
  support::Doorbell bell;
};

}  // namespace

TEST_CASE_METHOD(Strands, "a handler holds its strand's lock, and does not need the loop's") {
  const Way way = GENERATE(Way::Watch, Way::Timer, Way::Task);
  const std::lock_guard busy(of_loop);
  std::promise<bool> was_held;
  std::unique_lock held(first);
  const auto owner = soon(way, [&] { was_held.set_value(!first.is_free()); });
  held.unlock();
  CHECK(was_held.get_future().get());
  held.lock();
}

TEST_CASE_METHOD(Strands,
                 "a handler that is destroyed while the thread awaits its lock is not run") {
  const Way way = GENERATE(Way::Watch, Way::Timer, Way::Task);
  bool ran = false;
  {
    const std::lock_guard held(first);
    const auto owner = soon(way, [&] { ran = true; });
    await_service_thread_at(first);
  }
  await_a_whole_turn();
  CHECK(!ran);
}

TEST_CASE_METHOD(Strands, "a handler follows its strand to another lock") {
  const Way way = GENERATE(Way::Watch, Way::Timer, Way::Task);
  std::promise<bool> only_second_held;
  std::unique_lock held(second);
  first.lock();
  const auto owner =
      soon(way, [&] { only_second_held.set_value(first.is_free() && !second.is_free()); });
  await_service_thread_at(first);
  named = &second;
  first.unlock();
  await_service_thread_at(second);
  held.unlock();
  CHECK(only_second_held.get_future().get());
  held.lock();
}

TEST_CASE_METHOD(Strands, "a timer that is put off while the thread awaits its lock is not run") {
  bool ran = false;
  std::unique_lock held(first);
  support::Timer timer(strand, [&] { ran = true; });
  timer.start(0s);
  await_service_thread_at(first);
  timer.start(1h);
  held.unlock();
  await_a_whole_turn();
  held.lock();
  CHECK(!ran);
  CHECK(timer.running());
}

// A lost wake-up shows as a test that never ends.
TEST_CASE_METHOD(Strands, "a task that is scheduled with no lock sees what came before") {
  constexpr int kRounds = 5000;
  std::atomic<int> asked = 0, seen = 0;
  std::unique_lock held(first);
  support::Task task(strand, [&] { seen = asked.load(); });
  held.unlock();
  while (++asked <= kRounds) {
    task.schedule();
    while (asked % 2 == 0 && seen != asked) std::this_thread::yield();
  }
  held.lock();
  CHECK(seen >= kRounds);
}

TEST_CASE_METHOD(Strands, "a timer is postponed without its strand's lock") {
  std::atomic<int> asked{0};
  std::atomic<bool> postpones{true};
  std::promise<void> ran;
  std::unique_lock held(first);
  support::Timer timer(
      strand, [&] { ran.set_value(); },
      [&] {
        ++asked;
        return postpones ? support::Clock::duration(10us) : 0s;
      });
  timer.start(0s);
  while (asked < 3) std::this_thread::yield();
  CHECK_FALSE(first.wanted());
  CHECK(timer.running());
  postpones = false;
  held.unlock();
  ran.get_future().wait();
  held.lock();
}
