// Pauses for looking at something that sends no word: short at first, since it is usually quick.
#pragma once

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "support/thread.hpp"

namespace dapl {

class Backoff {
 public:
  std::chrono::microseconds next() { return std::exchange(next_, std::min(2 * next_, kLongest)); }
  // With no lock held.
  void sleep() {
    const support::CancelState uncancellable(PTHREAD_CANCEL_DISABLE);
    std::this_thread::sleep_for(next());
  }

 private:
  static constexpr std::chrono::microseconds kLongest{50'000};
  std::chrono::microseconds next_{100};
};

}  // namespace dapl
