// Unreliable datagrams: each client endpoint sends one and gets an answer. Only one is in flight at
// a time, so none is dropped for want of a receive.
#include <array>
#include <deque>
#include <vector>

#include "tests/dtestx/extensions.hpp"
#include "tools/common/pattern.hpp"
#include "tools/common/program.hpp"

namespace dtestx {
namespace {

// A receive starts with room for the routing header.
constexpr std::size_t kRoutingHeader = 40;
constexpr int kDatagramDepth = 2;

class DatagramTest {
 public:
  DatagramTest(client::Meeting& meeting, const Settings& settings)
      : meeting_(meeting),
        adapter_(meeting.adapter()),
        settings_(settings),
        shared_(!meeting.is_client() && !settings.endpoint_each),
        outbox_(adapter_, settings.size),
        inbox_(adapter_, kRoutingHeader + settings.size),
        receives_(adapter_, 2 * kDatagramDepth),
        requests_(adapter_, 2 * kDatagramDepth),
        resolutions_(adapter_, 2 * kDatagramDepth, DAT_EVD_CONNECTION_FLAG) {}

  void run() {
    const std::uint64_t pairs = settings_.datagram_endpoints;
    while (endpoints_.size() < (shared_ ? 1 : pairs)) {
      endpoints_.emplace_back(
          adapter_, receives_, requests_,
          client::EndpointShape{.receives = kDatagramDepth,
                                .requests = kDatagramDepth,
                                .datagram_size = static_cast<std::uint32_t>(settings_.size),
                                .shared_connection_events = &resolutions_});
    }
    meeting_.channel().barrier();
    for (std::size_t pair = 0; pair < pairs; ++pair) {
      peers_.push_back(meeting_.join(endpoint(pair)).extension);
    }
    client::say("Connected! {} endpoints", pairs);
    for (std::size_t pair = 0; pair < pairs; ++pair) ping_pong(pair);
    client::say("datagrams: ok, {} of {} bytes each way, on {} local endpoint(s)", pairs,
                settings_.size, endpoints_.size());

    const std::array<ExpectedCount, 1> expected{
        {{DCNT_EP_POST_SEND_UD, "datagrams sent", shared_ ? pairs : 1}}};
    check_counters(adapter_, endpoint(0), requests_, expected, settings_.print_counters);
    meeting_.channel().barrier();
    for (std::size_t pair = 0; pair < pairs; ++pair) forget_peer(pair);
  }

 private:
  client::Endpoint& endpoint(std::size_t pair) { return endpoints_[shared_ ? 0 : pair]; }

  void ping_pong(std::size_t pair) {
    endpoint(pair).receive(inbox_.segment(0, inbox_.size()), pair);
    meeting_.channel().barrier();
    // No connection breaks when the peer fails, so wait for it on the channel, which does.
    for (const bool sending : {meeting_.is_client(), !meeting_.is_client()}) {
      if (sending) send(pair);
      meeting_.channel().barrier();
      if (!sending) receive(pair);
    }
    if (settings_.verbose) {
      client::say("datagram {} exchanged with queue pair {:#x}", pair, peers_[pair].remote_ah.qpn);
    }
  }

  void send(std::size_t pair) {
    const char* what = "a datagram";
    client::Pattern{meeting_.is_client(), pair}.fill(outbox_.bytes(0, settings_.size));
    endpoint(pair).send_datagram(outbox_.segment(0, settings_.size), peers_[pair].remote_ah, pair);
    expect_extension(requests_.complete(what), DAT_IB_UD_SEND, what);
  }

  void receive(std::size_t pair) {
    const char* what = "the peer's datagram";
    const DAT_EVENT event = receives_.complete(what);
    expect_extension(event, DAT_IB_UD_RECV, what);
    client::expect_transfer(event, what, pair, inbox_.size());
    client::Pattern{!meeting_.is_client(), pair}.verify(
        inbox_.bytes(kRoutingHeader, settings_.size), what);
  }

  void forget_peer(std::size_t pair) {
    const DAT_EP_HANDLE ep = endpoint(pair).get();
    client::check(dat_ib_ud_ah_free(ep, &peers_[pair].remote_ah), "dat_ib_ud_ah_free");
    // Only ucm keeps state for each peer.
    if (adapter_.has_ip_address()) return;
    client::check(dat_ib_ud_cm_free(ep, peers_[pair].context), "dat_ib_ud_cm_free");
  }

  client::Meeting& meeting_;
  const client::Adapter& adapter_;
  const Settings& settings_;
  // One endpoint serves every peer.
  bool shared_;
  client::Buffer outbox_;
  client::Buffer inbox_;
  client::EventQueue receives_;
  client::EventQueue requests_;
  client::EventQueue resolutions_;
  std::deque<client::Endpoint> endpoints_;
  std::vector<DAT_IB_EXTENSION_EVENT_DATA> peers_;
};

}  // namespace

void test_datagrams(client::Meeting& meeting, const Settings& settings) {
  const client::Adapter& adapter = meeting.adapter();
  if (!adapter.supports(DAT_IB_ATTR_UD)) {
    client::fail("{} has no unreliable datagrams; use an IA of scm, ucm or soft", adapter.name());
  }
  const std::string_view mtu = adapter.named("DAT_IB_TRANSPORT_MTU");
  if (settings.size > client::parse_number(mtu, "the IA's MTU", 1, UINT32_MAX)) {
    client::fail("a datagram on {} holds {} bytes, not {}; lower -b", adapter.name(), mtu,
                 settings.size);
  }
  DatagramTest(meeting, settings).run();
}

}  // namespace dtestx
