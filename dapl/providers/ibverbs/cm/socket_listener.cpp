#include "dapl/providers/ibverbs/cm/socket_listener.hpp"

#include <netinet/tcp.h>
#include <sys/epoll.h>

#include <cstring>
#include <limits>
#include <list>

#include "dapl/providers/ibverbs/cause.hpp"

namespace dapl::ibverbs::cm {
namespace {

constexpr int kAcceptsPerTurn = 32;
constexpr std::chrono::milliseconds kPauseWithoutDescriptors{100};

class SocketListener final : public transport::Listener {
 public:
  SocketListener(const SocketContext& context, DAT_CONN_QUAL qualifier, RequestHandler handler)
      : context_(context),
        qualifier_(qualifier),
        handler_(std::move(handler)),
        pause_(context.loop, [this] { watch_doors(EPOLLIN); }) {}

  // Returns an errno value.
  int open(std::uint16_t port) {
    support::Descriptor socket = open_stream_socket(context_.address.family());
    // The kernel keeps a connection that has sent nothing, so it costs no descriptor.
    const auto seconds =
        static_cast<int>(std::chrono::ceil<std::chrono::seconds>(context_.patience).count());
    const support::SocketAddress address = context_.address.with_port(port);
    if (setsockopt(socket.get(), IPPROTO_TCP, TCP_DEFER_ACCEPT, &seconds, sizeof seconds) != 0 ||
        bind(socket.get(), address.get(), address.size()) != 0 ||
        listen(socket.get(), std::numeric_limits<int>::max()) != 0) {
      return errno;
    }
    let_answers_acknowledge(socket.get());
    doors_.emplace_back(*this, std::move(socket));
    return 0;
  }

 private:
  struct Door {
    Door(SocketListener& listener, support::Descriptor listening)
        : socket(std::move(listening)),
          watch(listener.context_.loop, socket.get(), EPOLLIN,
                [&listener, fd = socket.get()](std::uint32_t) { listener.admit(fd); }) {}
    // A forked child may hold the socket too, and would keep the port.
    ~Door() { shutdown(socket.get(), SHUT_RDWR); }

    support::Descriptor socket;
    support::Watch watch;
  };

  struct HalfOpen final : LineObserver {
    HalfOpen(SocketListener& listener, std::unique_ptr<SocketLine> accepted)
        : listener(listener), line(std::move(accepted)) {
      line->observe(*this);
    }

    void on_message(const Message& message) override {
      SocketListener& owner = listener;
      std::unique_ptr<HandshakeLine> ready = std::move(line);
      owner.half_open_.erase(place);
      owner.handler_(std::move(ready), message);
    }

    void on_lost(transport::Ending /*ending*/, std::string_view cause) override {
      listener.note_stranger(*line, cause);
      listener.half_open_.erase(place);
    }

    SocketListener& listener;
    std::unique_ptr<SocketLine> line;
    std::list<HalfOpen>::iterator place;
  };

  void admit(int door) {
    support::reserve_standard_descriptors();
    for (int i = 0; i < kAcceptsPerTurn; ++i) {
      support::SocketAddress peer;
      socklen_t size = sizeof(sockaddr_in6);
      support::Descriptor socket(accept4(door, peer.get(), &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (!socket) return on_accept_failed(errno);
      if (half_open_.size() == kMaxHalfOpen) half_open_.pop_front();
      const LineEnds ends{peer.with_port(0), qualifier_, peer.port()};
      HalfOpen& arrival = half_open_.emplace_back(
          *this, std::make_unique<SocketLine>(context_, std::move(socket), ends));
      arrival.place = std::prev(half_open_.end());
      arrival.line->receive();
    }
  }

  void on_accept_failed(int error) {
    if (error != EMFILE && error != ENFILE && error != ENOBUFS && error != ENOMEM) return;
    if (!half_open_.empty()) return half_open_.pop_front();
    support::log_warning(
        "requests for qualifier {} must wait: {}. scm needs a descriptor for each connection: "
        "raise ulimit -n, or use ucm",
        qualifier_, std::strerror(error));
    watch_doors(0);
    pause_.start(kPauseWithoutDescriptors);
  }

  void watch_doors(std::uint32_t events) {
    for (Door& door : doors_) door.watch.modify(events);
  }

  void note_stranger(const HandshakeLine& line, std::string_view cause) {
    context_.counters.count(DCNT_IA_CM_ERR_UNEXPECTED);
    support::log_trace("dropped a socket from {} to qualifier {}: {}",
                       line.ends().remote.digits().data(), qualifier_, cause);
  }

  const SocketContext& context_;
  DAT_CONN_QUAL qualifier_;
  RequestHandler handler_;
  std::list<Door> doors_;
  std::list<HalfOpen> half_open_;  // oldest first
  support::Timer pause_;
};

}  // namespace

std::unique_ptr<transport::Listener> listen_on_socket(const SocketContext& context,
                                                      DAT_CONN_QUAL qualifier,
                                                      RequestHandler handler) {
  auto listener = std::make_unique<SocketListener>(context, qualifier, std::move(handler));
  const QualifierPorts ports = ports_of(qualifier);
  const int error = listener->open(ports.own);
  if (error == EADDRINUSE) return nullptr;
  if (error != 0) {
    throw Error(failure(DAT_CONN_QUAL_UNAVAILABLE), "cannot listen on TCP port {} of {}: {}",
                ports.own, context.address.host(), support::errno_text(error));
  }
  // With the privilege, also be where OpenFabrics DAPL looks.
  if (ports.traditional != ports.own && listener->open(ports.traditional) == EADDRINUSE) {
    return nullptr;
  }
  return listener;
}

}  // namespace dapl::ibverbs::cm
