#pragma once

#include <atomic>
#include <cstddef>
#include <functional>

namespace dapltest {

class Threads {
 public:
  using Task = std::function<void(std::size_t thread)>;

  // Calls `body(0)` to `body(count - 1)` at once, waits for all, and throws the first failure.
  // A thread that ends after a failure calls `abandon`, whose effects then cannot hide the cause.
  void run(std::size_t count, const Task& body, const Task& abandon = {});
  // Whether another thread has failed, so that this one may as well stop.
  bool failed() const { return failed_.load(std::memory_order_relaxed); }

 private:
  std::atomic<bool> failed_ = false;
};

}  // namespace dapltest
