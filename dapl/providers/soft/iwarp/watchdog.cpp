#include "dapl/providers/soft/iwarp/watchdog.hpp"

#include <netinet/tcp.h>

#include "support/kernel.hpp"
#include "support/log.hpp"

namespace dapl::soft::iwarp {
namespace {

// The probes of a closed window grow to two minutes apart, so one that is lost proves nothing.
constexpr unsigned kLostProbes = 3;
// The most that Linux gives a connection.
constexpr std::size_t kMostSubflows = 65;

template <typename Row>
class SubflowRows {
 public:
  // Fails for a connection that has fallen back to plain TCP.
  bool read(int socket, int option) {
    socklen_t size = sizeof *this;
    return getsockopt(socket, support::kernel::kSolMptcp, option, this, &size) == 0;
  }
  std::span<const Row> rows() const {
    return std::span(rows_).first(std::min<std::size_t>(head_.subflows, kMostSubflows));
  }

 private:
  support::kernel::SubflowTable head_{.row_size = sizeof(Row)};
  std::array<Row, kMostSubflows> rows_{};
};

struct SubflowAddresses {
  std::array<char, sizeof(sockaddr_in6)> own;
  std::array<char, sizeof(sockaddr_storage) - sizeof(sockaddr_in6)> unused;
  std::array<char, sizeof(sockaddr_in6)> peers;
};

// Else the user would learn of it only when that link fails.
void warn_of_single_link(int socket) {
  support::SocketAddress peer;
  socklen_t size = sizeof peer;
  if (getpeername(socket, peer.get(), &size) != 0 || peer.same_host(local_address(socket))) return;
  support::log_warning(
      "DAPL_SOFT_MULTIPATH is 1, but the connection with {} has one link: see that the others are "
      "up, and on both hosts run the commands that datinfo prints",
      peer.digits().data());
}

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
    SubflowRows<FlowState> subflows;
    if (subflows.read(socket_, support::kernel::kMptcpTcpInfo)) {
      return finds_subflows_silent(subflows.rows());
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
  SubflowRows<SubflowAddresses> addresses;
  if (!addresses.read(socket_, support::kernel::kMptcpSubflowAddresses) ||
      addresses.rows().size() != subflows.size()) {
    return false;  // one has just come or gone
  }
  if (subflow_counts_.empty() && subflows.size() == 1 && subflows[0].state == TCP_ESTABLISHED) {
    warn_of_single_link(socket_);
  }
  std::vector<SubflowCount> counts;
  counts.reserve(subflows.size());
  bool silent = true;
  for (const SubflowAddresses& row : addresses.rows()) {
    const Ends ends{row.own, row.peers};
    const auto known = std::ranges::find(subflow_counts_, ends, &SubflowCount::first);
    Count count = known == subflow_counts_.end() ? Count{} : known->second;
    silent &= is_silent(subflows[counts.size()], count);
    counts.emplace_back(ends, count);
  }
  subflow_counts_ = std::move(counts);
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
