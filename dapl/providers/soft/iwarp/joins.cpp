#include "dapl/providers/soft/iwarp/joins.hpp"

#include <climits>
#include <list>
#include <system_error>

#include "dapl/providers/soft/iwarp/join_sign.hpp"
#include "dapl/providers/soft/link.hpp"
#include "support/mptcp.hpp"

namespace dapl::soft::iwarp {
namespace {

using support::SocketAddress;

// Only root hears of new endpoints from the kernel, and nobody of a port that has become free.
constexpr std::chrono::seconds kReviewInterval{1};

void require_multipath(const SocketAddress& own) {
  if (const auto obstacle = support::mptcp::find_obstacle()) {
    throw Error(failure(DAT_INVALID_PARAMETER),
                "DAPL_SOFT_MULTIPATH is 1, but {}: {}, or unset DAPL_SOFT_MULTIPATH",
                obstacle->problem, obstacle->remedy);
  }
  if (!is_loopback(own) && support::mptcp::find_path_endpoints().empty() &&
      support::mptcp::find_limits().accepted_addresses == 0) {
    support::log_warning(
        "DAPL_SOFT_MULTIPATH is 1, but this host has no MPTCP endpoints, so connections have one "
        "link: as root, run the commands that datinfo prints");
  }
}

}  // namespace

// An address keeps its listener when its endpoint goes. One that comes back, as after a link's
// repair, draws joins at once.
class Joins::Port {
 public:
  Port(Joins& joins, std::uint16_t number) : joins_(joins), number_(number) {}

  void listen_on(const std::vector<SocketAddress>& addresses);
  void end_rests();

 private:
  friend Listener;

  Joins& joins_;
  std::uint16_t number_;
  std::list<Listener> listeners_;
  support::Clock::time_point left_to_claimant_until_{};
  bool reviewed_ = false;
};

class Joins::Listener {
 public:
  // The sign is up whenever the socket listens, and never while a service point has the address.
  Listener(Port& port, const SocketAddress& address)
      : port_(port),
        address_(address),
        socket_(bind_socket(address, port.joins_.options_)),
        sign_(put_up_join_sign(address)),
        socket_watch_(port.joins_.loop_, socket_.get(), EPOLLIN,
                      [this](std::uint32_t) { serve(&Listener::turn_away); }),
        sign_watch_(port.joins_.loop_, sign_.get(), EPOLLIN,
                    [this](std::uint32_t) { serve(&Listener::heed_claim); }) {
    support::checked(listen(socket_.get(), INT_MAX), "listen");
  }
  ~Listener() { shutdown(socket_.get(), SHUT_RDWR); }

  const SocketAddress& address() const { return address_; }
  void watch_for(std::uint32_t events) {
    if (std::exchange(events_, events) == events) return;
    socket_watch_.modify(events);
    sign_watch_.modify(events);
  }

 private:
  static support::Descriptor bind_socket(const SocketAddress& address,
                                         const SocketOptions& options) {
    support::Descriptor socket = open_listening_socket(address.family(), options);
    support::checked(bind(socket.get(), address.get(), address.size()), "bind");
    return socket;
  }

  // In a shortage its sockets stay readable, so it rests until the next review. Joins go on.
  void serve(void (Listener::*step)()) {
    try {
      (this->*step)();
    } catch (const std::system_error&) {
      watch_for(0);
    }
  }

  // The kernel keeps the joins, so this is a new connection. A reset says that nothing listens.
  void turn_away() {
    const support::Descriptor caller(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!caller) return support::throw_if_shortage("accept");
    const linger none{1, 0};
    setsockopt(caller.get(), SOL_SOCKET, SO_LINGER, &none, sizeof none);
  }

  void heed_claim() {
    const support::Descriptor claim = next_claim(sign_.get());
    if (!claim) return;
    port_.left_to_claimant_until_ = support::Clock::now() + kReviewInterval;
    port_.listeners_.remove_if([this](const Listener& each) { return &each == this; });
  }

  Port& port_;
  SocketAddress address_;
  support::Descriptor socket_;
  support::Descriptor sign_;
  support::Watch socket_watch_;
  support::Watch sign_watch_;
  std::uint32_t events_ = EPOLLIN;
};

void Joins::Port::end_rests() {
  for (Listener& each : listeners_) each.watch_for(EPOLLIN);
}

void Joins::Port::listen_on(const std::vector<SocketAddress>& addresses) {
  if (support::Clock::now() < left_to_claimant_until_) return;
  const bool first = !std::exchange(reviewed_, true);
  for (const SocketAddress& address : addresses) {
    const auto has_it = [&](const Listener& each) { return each.address().same_host(address); };
    if (std::ranges::any_of(listeners_, has_it)) continue;
    try {
      listeners_.emplace_back(*this, address.with_port(number_));
    } catch (const std::system_error& error) {
      // Any listener of Multipath TCP that has the port takes these joins too.
      const int cause = error.code().value();
      if (cause == EADDRINUSE || cause == EADDRNOTAVAIL) {
        if (first)
          support::log_trace("no joins yet on TCP port {} of {}: {}", number_, address.host(),
                             error.what());
        continue;
      }
      support::log_warning("connections to TCP port {} cannot use {}: {}{}", number_,
                           address.host(), error.what(), cause == EMFILE ? " (see ulimit -n)" : "");
    }
  }
}

Joins::Joins(support::EventLoop& loop, const SocketAddress& own, const SocketOptions& options)
    : loop_(loop), own_(own), options_(options) {
  if (!options.multipath) return;
  require_multipath(own);
  if (!is_loopback(own)) review_.emplace(loop, [this] { review(); });
}

Joins::Hold Joins::hold(std::uint16_t port) {
  if (!review_) return nullptr;
  std::weak_ptr<Port>& known = ports_[port];
  Hold held = known.lock();
  if (held) return held;
  if (!review_->running()) review_->start(kReviewInterval);
  known = held = std::make_shared<Port>(*this, port);
  held->listen_on(announced_addresses());
  return held;
}

// A connection's subflows are of one family.
std::vector<SocketAddress> Joins::announced_addresses() const {
  std::vector<SocketAddress> addresses;
  for (const support::mptcp::PathEndpoint& endpoint : support::mptcp::find_path_endpoints()) {
    const SocketAddress& address = endpoint.address;
    if (endpoint.is_announced() && address.port() == 0 && address.family() == own_.family() &&
        !address.same_host(own_)) {
      addresses.push_back(address);
    }
  }
  return addresses;
}

void Joins::review() try {
  std::erase_if(ports_, [](const auto& entry) { return entry.second.expired(); });
  if (ports_.empty()) return;
  review_->start(kReviewInterval);
  for (const auto& [number, port] : ports_) port.lock()->end_rests();
  const std::vector<SocketAddress> addresses = announced_addresses();
  for (const auto& [number, port] : ports_) port.lock()->listen_on(addresses);
} catch (const std::system_error& shortage) {
  support::log_trace("not looking for new MPTCP endpoints: {}", shortage.what());
}

}  // namespace dapl::soft::iwarp
