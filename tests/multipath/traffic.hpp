// A thread that sends every kind of request both ways over a connection, and checks every byte.
#pragma once

#include <atomic>
#include <future>

#include "tests/iwarp/side.hpp"

namespace multipath_test {

class Traffic {
 public:
  // Their memory must be as new.
  Traffic(const iwarp_test::Side& one, const iwarp_test::Side& other);
  ~Traffic() { stopping_ = true; }

  // Waits for rounds that begin after this call. Throws what went wrong.
  void goes_on();
  void finish();

 private:
  void run();

  std::array<const iwarp_test::Side*, 2> sides_;
  std::atomic<std::uint64_t> rounds_{0};
  std::atomic<bool> stopping_{false};
  std::future<void> thread_;
};

}  // namespace multipath_test
