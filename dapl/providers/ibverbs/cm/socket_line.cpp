#include "dapl/providers/ibverbs/cm/socket_line.hpp"

#include <netinet/tcp.h>
#include <sys/epoll.h>

#include <algorithm>
#include <cstring>

#include "dapl/providers/ibverbs/cause.hpp"

namespace dapl::ibverbs::cm {
namespace {

using transport::Ending;

constexpr unsigned kPortOffset = 1000;
constexpr unsigned kFirstUnprivilegedPort = 1024;
// No listener gives up a socket sooner: its kernel keeps a silent one for at least a second.
constexpr std::chrono::milliseconds kLate{500};

// What a request says of its sender's IA, where that is an IP address.
std::optional<support::SocketAddress> announced_address(const Message& message) {
  sockaddr_in6 field{};
  std::memcpy(&field, message.destination.data(), sizeof field);
  const support::SocketAddress address(reinterpret_cast<const sockaddr&>(field));
  if (address.family() == AF_UNSPEC) return std::nullopt;
  return address.with_port(0);
}

}  // namespace

QualifierPorts ports_of(DAT_CONN_QUAL qualifier) {
  const auto port = static_cast<std::uint16_t>(qualifier + kPortOffset);
  // Wraps to the last 1,024 ports, which are above those that the kernel hands out.
  const auto moved = static_cast<std::uint16_t>(port - kFirstUnprivilegedPort);
  return {.own = port < kFirstUnprivilegedPort ? moved : port,
          .traditional = port == 0 ? moved : port};
}

support::Descriptor open_stream_socket(sa_family_t family) {
  support::Descriptor opened(
      support::checked(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "socket"));
  const int on = 1;
  support::checked(setsockopt(opened.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on),
                   "SO_REUSEADDR");
  return opened;
}

void let_answers_acknowledge(int socket) {
  const int off = 0;
  support::checked(setsockopt(socket, IPPROTO_TCP, TCP_QUICKACK, &off, sizeof off), "TCP_QUICKACK");
}

SocketLine::SocketLine(const SocketContext& context, const support::SocketAddress& remote,
                       DAT_CONN_QUAL qualifier)
    : context_(context),
      socket_(open_stream_socket(remote.family())),
      timer_(context.loop, [this] { on_timer(); }) {
  ends_ = {.remote = remote.with_port(0), .remote_port = qualifier};
}

SocketLine::SocketLine(const SocketContext& context, support::Descriptor socket,
                       const LineEnds& ends)
    : context_(context), socket_(std::move(socket)), timer_(context.loop, [this] { on_timer(); }) {
  ends_ = ends;
  awaits_request_ = true;
  watch(EPOLLIN);
  timer_.start(context_.patience);
}

void SocketLine::send(Message message) {
  std::memcpy(message.destination.data(), context_.address.get(), context_.address.size());
  if (message.operation == Operation::Request) {
    request_ = message;
    dialling_ = true;
    // The caller holds its group's lock too, and would take turns with the replies for the IA's.
    return timer_.start({});
  }
  // A socket that closes without a word tells the peer of a failure.
  if (dialling_ || (message.flags & kFailed) != 0) return;
  // Three short messages never fill a socket. If a write fails even so, both ends must read that.
  if (write(message) != 0) shutdown(socket_.get(), SHUT_RDWR);
  if (message.operation == Operation::Reply) timer_.start(context_.patience);
}

void SocketLine::close() {
  timer_.cancel();
  watch_.reset();
  // A forked child may hold the socket too.
  if (socket_) shutdown(socket_.get(), SHUT_WR);
  socket_.reset();
}

std::string_view SocketLine::stage() const {
  return dialling_ ? "opening the TCP connection" : HandshakeLine::stage();
}

void SocketLine::dial(std::uint16_t port) try {
  if (std::exchange(dialled_port_, port) != 0) context_.counters.count(DCNT_IA_CM_ERR_REQ_RETRY);
  if (!socket_) socket_ = open_stream_socket(ends_.remote.family());
  let_answers_acknowledge(socket_.get());
  dialled_at_ = support::Clock::now();
  const support::SocketAddress target = ends_.remote.with_port(dialled_port_);
  if (connect(socket_.get(), target.get(), target.size()) != 0 && errno != EINPROGRESS) {
    return on_dial_failed(errno);
  }
  support::SocketAddress local;
  socklen_t size = sizeof(sockaddr_in6);
  getsockname(socket_.get(), local.get(), &size);
  ends_.local_port = local.port();
  send_request();
} catch (const std::exception& error) {
  lose(Ending::Refused, error.what());
}

// Writing is also how to learn whether the socket has connected.
void SocketLine::send_request() {
  const int error = write(request_);
  if (error == EAGAIN) return watch(EPOLLOUT);
  if (error != 0) return on_dial_failed(error);
  dialling_ = false;
  request_was_late_ = support::Clock::now() - dialled_at_ > kLate;
  watch(EPOLLIN);
}

void SocketLine::on_dial_failed(int error) {
  close();
  dial_error_ = error;
  timer_.start({});
}

void SocketLine::on_timer() {
  if (!dialling_) return on_silence();
  const QualifierPorts ports = ports_of(ends_.remote_port);
  if (dial_error_ == 0) return dial(ports.own);
  if (dial_error_ == ECONNREFUSED) {
    if (dialled_port_ != ports.traditional) return dial(ports.traditional);
    context_.counters.count(DCNT_IA_CM_ERR_REFUSED);
    return lose(Ending::NoListener,
                Cause("opening TCP port {}: {}", ports.own, std::strerror(ECONNREFUSED)));
  }
  const bool unreachable = dial_error_ == EHOSTUNREACH || dial_error_ == ENETUNREACH ||
                           dial_error_ == EHOSTDOWN || dial_error_ == ETIMEDOUT;
  lose(unreachable ? Ending::Unreachable : Ending::Refused,
       Cause("opening TCP port {}: {}", dialled_port_, std::strerror(dial_error_)));
}

void SocketLine::on_silence() {
  if (!awaits_request_) return probe_host();
  context_.counters.count(DCNT_IA_CM_ERR_TIMEOUT);
  lose(Ending::Refused,
       Cause("the peer was silent for {} ms (DAPL_SCM_HANDSHAKE_TIME)", context_.patience.count()));
}

// The peer may be stopped, so the socket fails only if its kernel is silent for as long again.
void SocketLine::probe_host() {
  constexpr int kProbes = 6;
  const auto patience = static_cast<int>(context_.patience.count());
  const int seconds = std::max(1, patience / 1000 / kProbes);
  set_option(IPPROTO_TCP, TCP_USER_TIMEOUT, patience + kProbes * seconds * 1000);
  set_option(IPPROTO_TCP, TCP_KEEPIDLE, seconds);
  set_option(IPPROTO_TCP, TCP_KEEPINTVL, seconds);
  set_option(SOL_SOCKET, SO_KEEPALIVE, 1);
  probing_ = true;
}

void SocketLine::set_option(int level, int name, int value) const {
  setsockopt(socket_.get(), level, name, &value, sizeof value);
}

// Returns an errno value. OpenFabrics DAPL needs a whole message in one write.
int SocketLine::write(const Message& message) {
  std::array<std::byte, kMaxMessageSize> buffer{};
  Bytes wire = Bytes(buffer).first(encode(message, buffer));
  if (message.operation == Operation::Ready) wire = wire.first(kPrefixSize);
  if (message.operation == Operation::Disconnect) wire = kDisconnectWord;
  const ssize_t written = ::send(socket_.get(), wire.data(), wire.size(), MSG_NOSIGNAL);
  if (written < 0) return errno;
  return static_cast<std::size_t>(written) == wire.size() ? 0 : ENOBUFS;
}

void SocketLine::watch(std::uint32_t events) {
  if (watch_) return watch_->modify(events);
  watch_.emplace(context_.loop, socket_.get(), events,
                 [this](std::uint32_t) { dialling_ ? send_request() : receive(); });
}

void SocketLine::receive() {
  const ssize_t got = recv(socket_.get(), &input_[input_size_], input_.size() - input_size_, 0);
  if (got > 0) {
    input_size_ += static_cast<std::size_t>(got);
    request_was_late_ = false;
    deliver();
  } else if (got == 0) {
    on_closed("the peer closed its socket without disconnecting: it failed or exited");
  } else if (const int error = errno; error != EAGAIN) {
    context_.counters.count(DCNT_IA_CM_ERR_RESET);
    on_closed(Cause("the socket to the peer failed: {}", std::strerror(error)));
  }
}

// A listener closes a socket whose request is late, as it is if this process was stopped.
// A punctual request may have reached the program, which must not get it twice.
void SocketLine::on_closed(std::string_view cause) {
  if (!std::exchange(request_was_late_, false)) return lose(Ending::Refused, cause);
  dialling_ = true;
  dial_error_ = 0;
  close();
  timer_.start({});
}

void SocketLine::deliver() {
  while (socket_) {
    const Decoded decoded = decode_stream(Bytes(input_).first(input_size_));
    if (!decoded.fault.empty()) {
      return lose(Ending::Refused, Cause("the peer sent {}", decoded.fault));
    }
    if (!decoded.message) return;
    std::shift_left(input_.begin(), input_.begin() + input_size_,
                    static_cast<std::ptrdiff_t>(decoded.size));
    input_size_ -= decoded.size;
    timer_.cancel();
    if (std::exchange(probing_, false)) set_option(SOL_SOCKET, SO_KEEPALIVE, 0);
    if (std::exchange(awaits_request_, false)) return deliver_request(*decoded.message);
    observer_->on_message(*decoded.message);
  }
}

void SocketLine::deliver_request(const Message& request) {
  if (request.operation != Operation::Request || input_size_ != 0) {
    return lose(Ending::Refused, "the peer did not start with a request alone");
  }
  ends_.remote = announced_address(request).value_or(ends_.remote);
  observer_->on_message(request);
}

void SocketLine::lose(Ending ending, std::string_view cause) {
  close();
  observer_->on_lost(ending, cause);
}

}  // namespace dapl::ibverbs::cm
