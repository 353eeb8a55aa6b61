#include "dapl/providers/soft/iwarp/watchdog.hpp"

#include <netinet/tcp.h>

#include "support/kernel.hpp"

namespace dapl::soft::iwarp {
namespace {

// The probes of a closed window grow to two minutes apart, so one that is lost proves nothing.
constexpr unsigned kLostProbes = 3;
// The most that Linux gives a connection.
constexpr std::size_t kMostSubflows = 65;

}  // namespace

// The start of tcp_info, whose whole size differs between kernels and between C libraries.
struct Watchdog::FlowState {
  std::uint8_t state, congestion_state, resends, probes;
  std::array<std::uint32_t, 12> unused;
  std::uint32_t ms_since_data, ms_since_acknowledgement;
};

Watchdog::Watchdog(const support::Strand& strand, int socket, const SocketOptions& options,
                   std::function<void()> on_silence)
    : socket_(socket),
      options_(options),
      timer_(strand, [this, on_silence = std::move(on_silence)] {
        if (finds_silence()) on_silence();
      }) {}

// It goes by the kernel's clocks, so time for which this process was stopped does not count.
bool Watchdog::finds_silence() {
  static_assert(offsetof(FlowState, ms_since_data) == offsetof(tcp_info, tcpi_last_data_recv));
  if (options_.multipath) {
    struct {
      support::kernel::SubflowTable head{.row_size = sizeof(FlowState)};
      std::array<FlowState, kMostSubflows> rows;
    } table;
    socklen_t size = sizeof table;
    // This fails for a connection that has fallen back to plain TCP.
    if (getsockopt(socket_, support::kernel::kSolMptcp, support::kernel::kMptcpTcpInfo, &table,
                   &size) == 0) {
      return finds_subflows_silent(
          std::span(table.rows).first(std::min<std::size_t>(table.head.subflows, kMostSubflows)));
    }
  }
  FlowState flow{};
  socklen_t size = sizeof flow;
  getsockopt(socket_, IPPROTO_TCP, TCP_INFO, &flow, &size);
  if (flow.state == TCP_CLOSE) return false;
  if (!options_.multipath && unacknowledged_bytes(socket_) == 0) return false;
  start();
  return is_silent(flow, count_);
}

bool Watchdog::finds_subflows_silent(std::span<const FlowState> subflows) {
  // The kernel keeps a connection for a minute after its last subflow has failed.
  if (std::ranges::all_of(subflows, [](auto& flow) { return flow.state == TCP_CLOSE; })) {
    return !has_hung_up(socket_);
  }
  start();
  // Subflows are known only by their places.
  if (subflow_counts_.size() != subflows.size()) subflow_counts_.assign(subflows.size(), {});
  bool silent = true;
  for (std::size_t place = 0; place < subflows.size(); ++place) {
    silent &= is_silent(subflows[place], subflow_counts_[place]);
  }
  return silent;
}

bool Watchdog::is_silent(const FlowState& flow, Count& count) {
  const support::Clock::time_point now = support::Clock::now();
  if (flow.state == TCP_CLOSE) return true;
  if (flow.state == TCP_SYN_SENT) return now - made_ >= options_.timeout;
  const std::chrono::milliseconds silence(
      std::min(flow.ms_since_acknowledgement, flow.ms_since_data));
  // The count of resends is not reset while a peer answers them with a closed window. So only
  // those that it has gained within the silence are lost.
  if (count.taken < now - silence) count = {flow.resends, now};
  if (const auto left = options_.timeout - silence; left.count() > 0) {
    if (left < interval()) timer_.start(left);
    return false;
  }
  return flow.resends > count.resends || flow.probes >= kLostProbes;
}

}  // namespace dapl::soft::iwarp
