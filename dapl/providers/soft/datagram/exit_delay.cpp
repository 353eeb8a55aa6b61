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
constinit std::atomic<bool> waiting{false};
constinit std::atomic<unsigned> ticks{0};

constexpr std::chrono::microseconds kStep{200};
// About a second. It is counted in steps, since this process may be stopped meanwhile.
constexpr unsigned kMostStepsWithoutTick = 5000;

// The service threads run meanwhile, so this needs no lock.
[[gnu::destructor]] void await_departures() {
  if (counting_process != getpid()) return;
  waiting = true;
  const auto deadline = support::Clock::now() + transport::DatagramHub::kLongestDeparture;
  unsigned seen = ticks;
  for (unsigned steps = 0;
       delaying_hubs > 0 && steps < kMostStepsWithoutTick && support::Clock::now() < deadline;
       ++steps) {
    std::this_thread::sleep_for(kStep);
    if (const unsigned now = ticks; std::exchange(seen, now) != now) steps = 0;
  }
  waiting = false;
}

}  // namespace

ExitDelay::ExitDelay() {
  if (counting_process.exchange(getpid()) == getpid()) return;
  delaying_hubs = 0;
  waiting = false;
}

bool ExitDelay::is_waiting() { return waiting.load(std::memory_order_relaxed); }

void ExitDelay::note_tick() { ++ticks; }

void ExitDelay::set(bool delays) {
  if (std::exchange(delays_, delays) != delays) delaying_hubs += delays ? 1 : -1;
}

}  // namespace dapl::soft::datagram
