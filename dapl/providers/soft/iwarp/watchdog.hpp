// Tells a host that has fallen silent from a peer that is stopped, whose kernel still answers.
// TCP's user timeout cannot: it also ends a connection whose window stays closed.
#pragma once

#include "support/event_loop.hpp"

namespace dapl::soft::iwarp {

// It runs only while bytes are unacknowledged. Keepalive guards an idle connection.
class Watchdog {
 public:
  // `on_silence` may destroy it.
  Watchdog(const support::Strand& strand, int socket, std::chrono::milliseconds timeout,
           std::function<void()> on_silence);

  // The socket has taken bytes.
  void start() {
    if (!timer_.running()) timer_.start(interval());
  }
  void cancel() { timer_.cancel(); }

 private:
  std::chrono::milliseconds interval() const { return timeout_ / 8; }
  bool finds_silence();

  int socket_;
  std::chrono::milliseconds timeout_;
  support::Timer timer_;
  unsigned counted_resends_ = 0;
  support::Clock::time_point counted_at_ = support::Clock::time_point::min();
};

}  // namespace dapl::soft::iwarp
