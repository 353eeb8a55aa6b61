#include "support/helper_threads.hpp"

#include <filesystem>
#include <list>
#include <semaphore>

#include "tests/catch.hpp"

namespace {

using support::Errand;
using support::HelperThreads;

template <typename Condition>
bool comes_true(Condition condition) {
  const auto deadline = support::Clock::now() + std::chrono::seconds(20);
  while (!condition() && support::Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return condition();
}

// What the calls share, since they may outlive a case's other objects.
struct Calls {
  std::counting_semaphore<> answers{0};
  std::atomic<std::size_t> started{0};
};

struct Helpers {
  Helpers() { loop.start(); }
  ~Helpers() {
    close();
    calls->answers.release(static_cast<std::ptrdiff_t>(2 * HelperThreads::kMostThreads));
  }

  // Its result is `peer`.
  Errand& start(int peer, bool silent) {
    const std::lock_guard held(lock);
    const auto call = [calls = calls, peer, silent] {
      ++calls->started;
      if (silent) calls->answers.acquire();
      return peer;
    };
    return errands.emplace_back(*threads, std::as_bytes(std::span(&peer, 1)), call,
                                [this](int result) { results += result; });
  }
  void close() {
    const std::lock_guard held(lock);
    errands.clear();
    threads.reset();
  }

  support::Lock lock;
  support::EventLoop loop{lock};
  std::unique_ptr<HelperThreads> threads = std::make_unique<HelperThreads>(loop);
  std::list<Errand> errands;
  std::shared_ptr<Calls> calls = std::make_shared<Calls>();
  std::atomic<int> results{0};
};

TEST_CASE_METHOD(Helpers, "calls for a silent peer queue behind each other, and no other peer's") {
  constexpr std::size_t kAtOnce = HelperThreads::kMostCallsForOnePeer;
  for (std::size_t i = 0; i < kAtOnce + 2; ++i) start(1, true);
  start(100, false);
  REQUIRE(comes_true([&] { return results == 100 && calls->started == kAtOnce + 1; }));
  CHECK(!errands.front().withdraw_if_waiting());
  CHECK(std::next(errands.begin(), kAtOnce)->withdraw_if_waiting());
  calls->answers.release(kAtOnce + 2);
  CHECK(comes_true([&] { return results == 100 + kAtOnce + 1 && calls.use_count() == 1; }));
  CHECK(calls->started == kAtOnce + 2);
}

TEST_CASE_METHOD(Helpers, "helper threads have a limit, and end when idle") {
  const auto count_threads = [] {
    return static_cast<std::size_t>(
        std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}));
  };
  constexpr int kPeers = HelperThreads::kMostThreads + 10;
  const std::size_t before = count_threads();
  for (int peer = 1; peer <= kPeers; ++peer) start(peer, true);
  REQUIRE(comes_true([&] { return calls->started == HelperThreads::kMostThreads; }));
  CHECK(count_threads() <= before + HelperThreads::kMostThreads);
  calls->answers.release(kPeers);
  CHECK(comes_true([&] { return results == kPeers * (kPeers + 1) / 2; }));
  CHECK(comes_true([&] { return count_threads() <= before; }));
}

TEST_CASE_METHOD(Helpers, "a call outlives its errand and its threads' owner, and tells nobody") {
  start(1, true);
  REQUIRE(comes_true([&] { return calls->started == 1; }));
  close();
  CHECK(calls.use_count() == 2);
  calls->answers.release();
  CHECK(comes_true([&] { return calls.use_count() == 1; }));
  CHECK(results == 0);
}

}  // namespace
