// Tells a host that has fallen silent from a peer that is stopped, whose kernel still answers.
// TCP's user timeout cannot: it also ends a connection whose window stays closed.
#pragma once

#include <array>
#include <vector>

#include "dapl/providers/soft/iwarp/socket.hpp"
#include "support/event_loop.hpp"

namespace dapl::soft::iwarp {

// It runs while bytes are unacknowledged, and keepalive guards an idle connection. With multipath
// no timeout of the kernel's fits, so it runs from the connect on, and waits for every subflow to
// fall silent.
class Watchdog {
 public:
  // `on_silence` may destroy it.
  Watchdog(const support::Strand& strand, int socket, const SocketOptions& options,
           std::function<void()> on_silence);

  // The socket has taken bytes, or has begun to connect.
  void start() {
    if (!timer_.running()) timer_.start(interval());
  }
  void cancel() { timer_.cancel(); }

 private:
  struct FlowState;
  // A flow's resends, at the first look in its present silence.
  struct Count {
    unsigned resends = 0;
    support::Clock::time_point taken = support::Clock::time_point::min();
  };

  // Its own sockaddr and the peer's, which tell it from the others.
  using Ends = std::array<std::array<char, sizeof(sockaddr_in6)>, 2>;
  using SubflowCount = std::pair<Ends, Count>;

  std::chrono::milliseconds interval() const { return options_.timeout / 8; }
  bool finds_silence();
  bool finds_subflows_silent(std::span<const FlowState> subflows);
  bool is_silent(const FlowState& flow, Count& count);

  int socket_;
  SocketOptions options_;
  support::Clock::time_point made_ = support::Clock::now();
  support::Timer timer_;
  Count count_;
  std::vector<SubflowCount> subflow_counts_;
};

}  // namespace dapl::soft::iwarp
