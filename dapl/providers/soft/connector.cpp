#include "dapl/providers/soft/connector.hpp"

#include <system_error>

#include "dapl/providers/soft/destination.hpp"
#include "dapl/providers/soft/queue_pair.hpp"
#include "dapl/providers/soft/shm/fabric.hpp"
#include "dapl/providers/soft/wrong_network.hpp"

namespace dapl::soft {
namespace {

using support::SocketAddress;

// As the rdma_cm provider maps them, except that privileged ports move to the top of the range,
// above those that the kernel hands out.
std::uint16_t port_for(DAT_CONN_QUAL qualifier) {
  if (qualifier < 1024) return static_cast<std::uint16_t>(qualifier + 64512);
  return static_cast<std::uint16_t>(qualifier <= 65535 ? qualifier : qualifier % 32001 + 33534);
}

// It ends when servers get round to their sockets.
bool is_passing(const std::exception& shortage) {
  const auto* error = dynamic_cast<const std::system_error*>(&shortage);
  return error != nullptr &&
         (error->code().value() == ETOOMANYREFS || error->code().value() == EAGAIN);
}

struct BothListeners final : transport::Listener {
  std::unique_ptr<transport::Listener> network;
  std::unique_ptr<transport::Listener> local;
};

}  // namespace

// Pauses of 1, 4, 16, and then 64 ms each.
class Patience {
 public:
  explicit Patience(std::chrono::milliseconds in_all) : left_(in_all) {}

  // Returns false once it has run out.
  bool pause(support::Timer& timer) {
    if (next_ > left_) return false;
    left_ -= next_;
    timer.start(std::exchange(next_, std::min(4 * next_, kLongestPause)));
    return true;
  }

 private:
  static constexpr std::chrono::milliseconds kLongestPause{64};

  std::chrono::milliseconds next_{1};
  std::chrono::milliseconds left_;
};

// Makes attempts until a request reaches a listener's program, or cannot.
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
        pause_(connector.loop_, [this] { redial(); }) {
    dial();
  }

  SocketAddress remote_address() const override {
    return attempt_ ? attempt_->remote_address() : remote_;
  }
  DAT_PORT_QUAL local_port() const override { return attempt_ ? attempt_->local_port() : 0; }
  DAT_PORT_QUAL remote_port() const override { return remote_.port(); }
  std::string_view stage() const override {
    return pause_.running() || !attempt_ ? "waiting for the peer to listen" : attempt_->stage();
  }
  // Only a listener's connections are answered.
  void accept(transport::QueuePair& /*pair*/, transport::PrivateData /*reply*/,
              transport::ConnectionObserver& /*observer*/) override {}
  void reject(transport::PrivateData /*reply*/) override {}
  void disconnect(bool failed) override {
    pause_.cancel();
    if (attempt_) attempt_->disconnect(failed);
  }

  void on_established(transport::PrivateData reply) override { observer_.on_established(reply); }
  void on_ended(transport::Ending ending, std::string_view cause,
                transport::PrivateData reply) override {
    not_taken_ = cause == kNotTaken;
    if (not_taken_) return pause_.start({});
    const bool no_listener = cause.starts_with(kNoListener);
    if (no_listener && for_listener_.pause(pause_)) return;
    if (no_listener || ending == transport::Ending::Unreachable) {
      warn_of_wrong_network(connector_.adapter_, remote_);
    }
    if (no_listener && is_loopback(connector_.adapter_.address)) return end_on_loopback(cause);
    observer_.on_ended(ending, cause, reply);
  }

 private:
  void end_on_loopback(std::string_view cause) {
    std::array<char, 200> text{};
    const std::size_t length =
        support::vformat_into(text, "{}; {}", fmt::make_format_args(cause, kLoopbackAdvice));
    observer_.on_ended(transport::Ending::Refused, {text.data(), length}, {});
  }

  void dial() {
    attempt_.reset();
    const Destination to = own_listener_ ? Destination{*own_listener_, false}
                                         : choose_destination(connector_.adapter_, remote_);
    if (to.doubtful && for_listener_.pause(pause_)) return;
    if (connector_.local_ && !not_taken_ && dial_locally(to.address)) return;
    if (own_listener_ && owner_of_listener(to.address) == ListenerOwner::AnotherUser) {
      return observer_.on_ended(transport::Ending::Refused,
                                "the service point is gone, and another user has its port", {});
    }
    attempt_ = connector_.network_->connect(pair_, to.address, data_, *this);
  }

  // Returns false to have TCP tried.
  bool dial_locally(const SocketAddress& address) {
    try {
      attempt_ = connector_.local_->connect(pair_, address, data_, *this);
      if (attempt_) own_listener_ = address;
      return attempt_ != nullptr;
    } catch (const std::exception& shortage) {
      if (is_passing(shortage) && for_shared_memory_.pause(pause_)) return true;
      support::log_trace("calling port {} over TCP: {}", address.port(), shortage.what());
      return false;
    }
  }

  void redial() {
    try {
      dial();
    } catch (const std::exception& error) {
      observer_.on_ended(transport::Ending::Refused, error.what(), {});
    }
  }

  const Connector& connector_;
  QueuePair& pair_;
  SocketAddress remote_;
  std::vector<std::byte> data_;
  transport::ConnectionObserver& observer_;
  // Programs publish their address before they listen, and count on an adapter being slow.
  Patience for_listener_{std::chrono::milliseconds(85)};
  // TCP would be for the connection's life, but the program's timeout runs meanwhile.
  Patience for_shared_memory_{std::chrono::milliseconds(750)};
  std::optional<SocketAddress> own_listener_;  // where an attempt has met this user's
  bool not_taken_ = false;                     // the last attempt, through shared memory
  support::Timer pause_;
  std::unique_ptr<transport::Connection> attempt_;  // null during some pauses
};

Connector::Connector(const FabricContext& context, Memory& memory, bool stands_for_host)
    : loop_(context.loop),
      adapter_{context.address, stands_for_host},
      network_(iwarp::open_fabric(context)),
      local_(context.settings.text("DAPL_SOFT_TRANSPORT") == "tcp"
                 ? nullptr
                 : shm::open_fabric(context, memory)) {}

// The TCP port decides who has the qualifier. Without the other listener, clients use TCP.
std::unique_ptr<transport::Listener> Connector::listen(DAT_CONN_QUAL qualifier,
                                                       transport::ListenerObserver& observer) {
  auto both = std::make_unique<BothListeners>();
  both->network = network_->listen(port_for(qualifier), observer);
  if (!both->network) return nullptr;
  try {
    if (local_) both->local = local_->listen(port_for(qualifier), observer);
  } catch (const std::system_error& error) {
    support::log_trace("qualifier {} listens over TCP only: {}", qualifier, error.what());
  }
  return both;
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

}  // namespace dapl::soft
