#include "dapl/providers/soft/connector.hpp"

#include <ifaddrs.h>

#include "dapl/providers/soft/queue_pair.hpp"
#include "dapl/providers/soft/shm/fabric.hpp"

namespace dapl::soft {
namespace {

using support::SocketAddress;

// As the rdma_cm provider maps them, except that privileged ports move to the top of the range,
// above those that the kernel hands out.
std::uint16_t port_for(DAT_CONN_QUAL qualifier) {
  if (qualifier < 1024) return static_cast<std::uint16_t>(qualifier + 64512);
  return static_cast<std::uint16_t>(qualifier <= 65535 ? qualifier : qualifier % 32001 + 33534);
}

bool is_own_address(const SocketAddress& address) {
  if (is_loopback(address)) return true;
  ifaddrs* list = nullptr;
  support::checked(getifaddrs(&list), "getifaddrs");
  bool found = false;
  for (const ifaddrs* entry = list; entry != nullptr && !found; entry = entry->ifa_next) {
    found = entry->ifa_addr != nullptr && SocketAddress(*entry->ifa_addr).same_host(address);
  }
  freeifaddrs(list);
  return found;
}

// With SO_REUSEADDR only a listener is in the way of a bind, which in turn is in nobody's way.
bool nobody_listens_at(const SocketAddress& address) {
  const support::Descriptor probe(socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  return probe && setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
         bind(probe.get(), address.get(), address.size()) == 0;
}

struct BothListeners final : transport::Listener {
  std::unique_ptr<transport::Listener> network;
  std::unique_ptr<transport::Listener> local;
};

}  // namespace

// Programs publish their address before they listen, and count on an adapter being slow to connect.
class Connector::Dialler final : public transport::Connection,
                                 public transport::ConnectionObserver {
 public:
  Dialler(const Connector& connector, QueuePair& pair, const SocketAddress& remote,
          transport::PrivateData data, transport::ConnectionObserver& observer)
      : connector_(connector),
        pair_(pair),
        remote_(remote),
        data_(data.begin(), data.end()),
        observer_(observer),
        pause_(connector.loop_, [this] { redial(); }),
        attempt_(connector.dial(pair, remote, data, *this)) {}

  SocketAddress remote_address() const override { return attempt_->remote_address(); }
  DAT_PORT_QUAL local_port() const override { return attempt_->local_port(); }
  DAT_PORT_QUAL remote_port() const override { return attempt_->remote_port(); }
  std::string_view stage() const override {
    return pause_.running() ? "waiting for the peer to listen" : attempt_->stage();
  }
  void accept(transport::QueuePair& pair, transport::PrivateData reply,
              transport::ConnectionObserver& observer) override {
    attempt_->accept(pair, reply, observer);
  }
  void reject(transport::PrivateData reply) override { attempt_->reject(reply); }
  void disconnect(bool failed) override {
    pause_.cancel();
    attempt_->disconnect(failed);
  }

  void on_established(transport::PrivateData reply) override { observer_.on_established(reply); }
  void on_ended(transport::Ending ending, std::string_view cause,
                transport::PrivateData reply) override {
    if (!cause.starts_with(kNoListener) || next_pause_ > kLongestRedialPause) {
      return observer_.on_ended(ending, cause, reply);
    }
    pause_.start(std::exchange(next_pause_, 4 * next_pause_));
  }

 private:
  static constexpr std::chrono::milliseconds kLongestRedialPause{64};

  void redial() {
    try {
      attempt_ = connector_.dial(pair_, remote_, data_, *this);
    } catch (const std::exception& error) {
      observer_.on_ended(transport::Ending::Refused, error.what(), {});
    }
  }

  const Connector& connector_;
  QueuePair& pair_;
  SocketAddress remote_;
  std::vector<std::byte> data_;
  transport::ConnectionObserver& observer_;
  std::chrono::milliseconds next_pause_{1};
  support::Timer pause_;
  std::unique_ptr<transport::Connection> attempt_;
};

Connector::Connector(const FabricContext& context, Memory& memory)
    : loop_(context.loop),
      address_(context.address),
      network_(iwarp::open_fabric(context)),
      local_(context.settings.text("DAPL_SOFT_TRANSPORT") == "tcp"
                 ? nullptr
                 : shm::open_fabric(context, memory)) {}

// The TCP port decides who has the qualifier. If the socket's name is taken, clients use TCP.
std::unique_ptr<transport::Listener> Connector::listen(DAT_CONN_QUAL qualifier,
                                                       transport::ListenerObserver& observer) {
  auto both = std::make_unique<BothListeners>();
  both->network = network_->listen(port_for(qualifier), observer);
  if (!both->network) return nullptr;
  if (local_) both->local = local_->listen(port_for(qualifier), observer);
  return both;
}

// Programs name this host by its host name, while a server on loopback listens only there.
SocketAddress Connector::destination(const SocketAddress& remote) const {
  const bool means_own_adapter =
      remote.is_wildcard() || (is_loopback(address_) && !remote.same_host(address_) &&
                               is_own_address(remote) && nobody_listens_at(remote));
  return means_own_adapter ? address_.with_port(remote.port()) : remote;
}

std::unique_ptr<transport::Connection> Connector::connect(transport::QueuePair& pair,
                                                          const transport::ConnectSpec& spec,
                                                          transport::ConnectionObserver& observer) {
  if (spec.remote.family() == AF_UNSPEC) {
    throw Error(failure(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED),
                "the remote address is neither IPv4 nor IPv6");
  }
  return std::make_unique<Dialler>(*this, QueuePair::from(pair),
                                   spec.remote.with_port(port_for(spec.qualifier)), spec.data,
                                   observer);
}

std::unique_ptr<transport::Connection> Connector::dial(
    QueuePair& pair, const SocketAddress& given, transport::PrivateData data,
    transport::ConnectionObserver& observer) const {
  const SocketAddress remote = destination(given);
  auto made = local_ ? local_->connect(pair, remote, data, observer) : nullptr;
  return made ? std::move(made) : network_->connect(pair, remote, data, observer);
}

}  // namespace dapl::soft
