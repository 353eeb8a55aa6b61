#include "dapl/providers/soft/iwarp/listener.hpp"

#include <sys/epoll.h>

#include <climits>

#include "dapl/providers/soft/iwarp/connection.hpp"
#include "dapl/providers/soft/iwarp/key_mismatch.hpp"

namespace dapl::soft::iwarp {
namespace {

constexpr int kAcceptsPerTurn = 32;
constexpr std::chrono::milliseconds kRestWhenStarved{100};
// A TLS handshake needs its client to work, and a job's clients all start at once.
constexpr std::chrono::seconds kTimeForHello{1};
constexpr std::chrono::milliseconds kRestWhenFull{5};

}  // namespace

class TcpListener::HalfOpen {
 public:
  HalfOpen(TcpListener& owner, support::Descriptor socket, const support::SocketAddress& remote)
      : owner_(owner),
        socket_(std::move(socket)),
        remote_(remote),
        deadline_(owner.context_.loop, [this] { read(); }) {}
  // A forked child may hold the socket too.
  ~HalfOpen() {
    if (socket_) shutdown(socket_.get(), SHUT_RDWR);
  }

  void start(std::list<HalfOpen>::iterator place) {
    place_ = place;
    if (owner_.context_.credentials != nullptr) kept_until_ = support::Clock::now() + kTimeForHello;
    deadline_.start(owner_.context_.timeout);
    read();
  }

  bool may_give_way() const { return support::Clock::now() >= kept_until_; }

  void drop(std::string_view cause) {
    std::list<HalfOpen> dropped;  // goes with this call, also if there is no memory for the text
    dropped.splice(dropped.end(), owner_.half_open_, place_);
    support::log_trace("dropped a connection request from {}: {}", remote_.host(), cause);
  }

 private:
  void read() {
    try {
      const bool had_spoken = tunnel_ && tunnel_->has_spoken();
      if (has_request()) return hand_over(reader_.message());
      // The client's turn begins only now, however long this process was stopped.
      if (!had_spoken && tunnel_ && tunnel_->has_spoken()) {
        deadline_.start(owner_.context_.timeout);
        kept_until_ = support::Clock::now() + owner_.context_.timeout / 4;
      }
      if (!deadline_.running()) return drop("it did not arrive in time");
      if (watch_) return;
      watch_.emplace(owner_.context_.loop, socket_.get(), EPOLLIN,
                     [this](std::uint32_t) { read(); });
    } catch (const KeyMismatch& mismatch) {
      const support::SocketAddress remote = remote_;
      drop(mismatch.what());
      support::log_warning("refused a connection from {}: {}", remote.digits().data(),
                           mismatch.what());
    } catch (const std::exception& error) {
      drop(error.what());
    }
  }

  bool has_request() {
    if (const tls::Credentials* credentials = owner_.context_.credentials) {
      if (!tunnel_) {
        tunnel_ = std::make_unique<Tunnel>(*credentials, socket_.get(), Role::Responder);
      }
      if (!tunnel_->shake_hands()) return false;
    }
    return reader_.read(socket_.get(), tunnel_.get());
  }

  void hand_over(const Handshake& request) {
    watch_.reset();
    transport::IncomingRequest incoming{
        std::make_unique<TcpConnection>(owner_.context_, std::move(socket_), std::move(tunnel_),
                                        remote_, request),
        request.data, false};
    if (request.markers) throw HandshakeError("it needs MPA markers, which are not supported");
    owner_.observer_.on_request(incoming);
    owner_.half_open_.erase(place_);
  }

  TcpListener& owner_;
  std::list<HalfOpen>::iterator place_;
  support::Descriptor socket_;
  std::unique_ptr<Tunnel> tunnel_;
  support::SocketAddress remote_;
  HandshakeReader reader_{Role::Initiator};
  std::optional<support::Watch> watch_;
  support::Timer deadline_;
  support::Clock::time_point kept_until_{};
};

std::unique_ptr<TcpListener> TcpListener::open(Context& context, std::uint16_t port,
                                               transport::ListenerObserver& observer) {
  const support::SocketAddress address = context.address.with_port(port);
  support::Descriptor socket = open_listening_socket(address.family(), context.socket_options);
  Joins::Hold joins;
  if (bind(socket.get(), address.get(), address.size()) == 0) {
    // A peer's kernel tries a join once, and right after its connect.
    joins = context.joins.hold(port);
    if (::listen(socket.get(), INT_MAX) == 0) {
      return std::make_unique<TcpListener>(context, std::move(socket), std::move(joins), observer);
    }
  }
  const int error = errno;
  if (error == EADDRINUSE) return nullptr;
  throw Error(failure(error == EACCES ? DAT_CONN_QUAL_UNAVAILABLE : DAT_INSUFFICIENT_RESOURCES),
              "cannot listen on TCP port {} of {}: {}", port, address.host(),
              support::errno_text(error));
}

TcpListener::TcpListener(Context& context, support::Descriptor socket, Joins::Hold joins,
                         transport::ListenerObserver& observer)
    : context_(context),
      observer_(observer),
      joins_(std::move(joins)),
      socket_(std::move(socket)),
      watch_(context.loop, socket_.get(), EPOLLIN, [this](std::uint32_t) { accept_waiting(); }),
      wake_(context.loop, [this] { watch_.modify(EPOLLIN); }),
      stand_in_(context.stand_in.lock()) {
  if (stand_in_ || is_loopback(context.address) || context.credentials != nullptr) return;
  context.stand_in = stand_in_ = MapperStandIn::open(context.loop, context.address);
}

// Unlike close(), this frees the port while a forked child holds the socket.
TcpListener::~TcpListener() { shutdown(socket_.get(), SHUT_RDWR); }

void TcpListener::accept_waiting() {
  support::reserve_standard_descriptors();
  for (int count = 0; count < kAcceptsPerTurn && may_accept(); ++count) {
    support::SocketAddress remote;
    socklen_t size = sizeof remote;
    support::Descriptor socket(
        accept4(socket_.get(), remote.get(), &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket) {
      if (errno != EAGAIN && errno != ECONNABORTED) rest(std::strerror(errno));
      return;
    }
    if (half_open_.size() == kHalfOpenLimit) half_open_.front().drop("too many are half open");
    const auto place = half_open_.emplace(half_open_.end(), *this, std::move(socket), remote);
    place->start(place);
    if (const auto pause = observer_.pause_after_call(); pause.count() != 0) {
      watch_.modify(0);
      return wake_.start(pause);
    }
  }
}

// Until the oldest may give way, further calls wait in the kernel.
bool TcpListener::may_accept() {
  if (half_open_.size() < kHalfOpenLimit || half_open_.front().may_give_way()) return true;
  watch_.modify(0);
  wake_.start(kRestWhenFull);
  return false;
}

// The socket stays readable while the process is out of descriptors or memory.
void TcpListener::rest(std::string_view cause) {
  support::log_warning("requests wait on TCP port {}: {} (see ulimit -n)",
                       local_address(socket_.get()).port(), cause);
  watch_.modify(0);
  wake_.start(kRestWhenStarved);
}

}  // namespace dapl::soft::iwarp
