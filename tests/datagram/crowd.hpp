// Many processes, each with a station that answers the datagrams of one centre.
#pragma once

#include <sys/resource.h>

#include "tests/datagram/station.hpp"

namespace datagram_tests {

// For good, so call it in a Child.
void limit_descriptors(rlim_t count);

// They all share two pipes, so they cost their parent no descriptors. They die with it.
// CROWD_NETWORK may name the file of a network namespace for them.
class Crowd {
 public:
  // A member exits at a datagram of this number.
  static constexpr std::uint64_t kFarewell = ~std::uint64_t{0};

  // Each calls the centre or is called, and answers a datagram with `burst` that count on from it.
  Crowd(std::size_t size, bool calls, std::uint64_t burst);

  // Returns the members' service points.
  std::vector<Destination> introduce(const Destination& centre) const;
  void stop() const;
  void resume() const;
  void expect_success() const;

 private:
  void run_member(bool calls, std::uint64_t burst) const;

  std::vector<pid_t> members_;
  std::array<int, 2> up_{};
  std::array<int, 2> down_{};
};

}  // namespace datagram_tests
