#include "tests/threads/scene.hpp"

#include <algorithm>
#include <cstdio>

namespace threads {

void Scene::await_round_trips(std::uint64_t count, Where where) {
  apart.await_round_trips(count, where);
  sharing.await_round_trips(count, where);
}

bool Scene::stays_lively(const char* what, const std::function<void()>& slow) {
  // Devices are tested under emulation.
  const Milliseconds unnoticed(side.is_software() ? 100 : 250);
  await_round_trips(2);
  apart.take_longest_pause();
  sharing.take_longest_pause();
  const Clock::time_point start = Clock::now();
  slow();
  const Milliseconds length = Clock::now() - start;
  await_round_trips(2);
  const Milliseconds of_apart = apart.take_longest_pause();
  const Milliseconds of_sharing = sharing.take_longest_pause();
  const bool lively = std::max(of_apart, of_sharing) < std::max(length / 2, unnoticed);
  if (!lively) {
    std::printf(
        "%s took %.0f ms. A connection stood still for %.0f ms on EVDs of its own, and for %.0f ms "
        "on shared ones\n",
        what, length.count(), of_apart.count(), of_sharing.count());
  }
  return lively;
}

void Scene::expect_completions(std::uint64_t count, Where where) {
  eventually([&] { return sharing.strays().size() >= count; }, where);
  sharing.await_round_trips(2, where);
  std::vector<int> completions(count);
  for (const Completion& done : sharing.strays()) ++completions.at(done.user_cookie.as_64);
  expect(completions == std::vector<int>(count, 1), "each post to complete once", where);
}

bool holds_in_some_try(const std::function<bool()>& attempt) {
  constexpr int kTries = 4;
  for (int tried = 0; tried < kTries; ++tried) {
    if (attempt()) return true;
  }
  return false;
}

}  // namespace threads
