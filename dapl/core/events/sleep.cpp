#include "dapl/core/events/sleep.hpp"

#include <poll.h>

#include <algorithm>
#include <array>

#include "support/thread.hpp"

namespace dapl {

bool sleep_on(const support::Strand& strand, int doorbell, int other, const Deadline& deadline,
              int cancel_state) {
  std::array<pollfd, 2> watched{{{doorbell, POLLIN, 0}, {other, POLLIN, 0}}};
  timespec left{};
  if (!deadline.infinite()) {
    left = support::to_timespec(
        std::max(deadline.time() - support::Clock::now(), support::Clock::duration::zero()));
  }
  const support::OutsideStrand released(strand);
  const support::CancelState as_the_program_had_it(cancel_state);
  ppoll(watched.data(), watched.size(), deadline.infinite() ? nullptr : &left, nullptr);
  return watched[0].revents != 0;
}

}  // namespace dapl
