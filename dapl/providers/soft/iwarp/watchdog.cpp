#include "dapl/providers/soft/iwarp/watchdog.hpp"

#include <netinet/tcp.h>

#include "dapl/providers/soft/iwarp/socket.hpp"

namespace dapl::soft::iwarp {
namespace {

// The probes of a closed window grow to two minutes apart, so one that is lost proves nothing.
constexpr unsigned kLostProbes = 3;

}  // namespace

Watchdog::Watchdog(const support::Strand& strand, int socket, std::chrono::milliseconds timeout,
                   std::function<void()> on_silence)
    : socket_(socket),
      timeout_(timeout),
      timer_(strand, [this, on_silence = std::move(on_silence)] {
        if (finds_silence()) on_silence();
      }) {}

// It goes by the kernel's clocks, so time for which this process was stopped does not count.
bool Watchdog::finds_silence() {
  tcp_info state{};
  socklen_t size = sizeof state;
  getsockopt(socket_, IPPROTO_TCP, TCP_INFO, &state, &size);
  if (state.tcpi_state == TCP_CLOSE || unacknowledged_bytes(socket_) == 0) return false;
  start();
  const std::chrono::milliseconds silence(
      std::min(state.tcpi_last_ack_recv, state.tcpi_last_data_recv));
  // The count of resends is not reset while a peer answers them with a closed window. So only
  // those that it has gained within the silence are lost.
  if (const auto now = support::Clock::now(); counted_at_ < now - silence) {
    counted_at_ = now;
    counted_resends_ = state.tcpi_retransmits;
  }
  return silence >= timeout_ &&
         (state.tcpi_retransmits > counted_resends_ || state.tcpi_probes >= kLostProbes);
}

}  // namespace dapl::soft::iwarp
