#include "dapl/providers/soft/datagram/exit_delay.hpp"

#include <unistd.h>

#include <atomic>
#include <thread>
#include <utility>

#include "dapl/transport/transport.hpp"

namespace dapl::soft::datagram {
namespace {

// A forked child inherits the count, but none of the datagrams.
constinit std::atomic<int> delaying_hubs{0};
constinit std::atomic<pid_t> counting_process{0};

// The service threads run meanwhile, so this needs no lock.
[[gnu::destructor]] void await_departures() {
  if (counting_process != getpid()) return;
  const auto deadline = support::Clock::now() + transport::DatagramHub::kLongestDeparture;
  while (delaying_hubs > 0 && support::Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

}  // namespace

ExitDelay::ExitDelay() {
  if (counting_process.exchange(getpid()) != getpid()) delaying_hubs = 0;
}

void ExitDelay::set(bool delays) {
  if (std::exchange(delays_, delays) != delays) delaying_hubs += delays ? 1 : -1;
}

}  // namespace dapl::soft::datagram
