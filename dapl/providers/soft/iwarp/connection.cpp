#include "dapl/providers/soft/iwarp/connection.hpp"

#include <sys/epoll.h>

#include "support/kernel.hpp"

namespace dapl::soft::iwarp {
namespace {

using transport::Ending;

// Starts the data of a program's reject, as on the rdma_cm provider: DAT 2.0, provider 2.0.
constexpr std::array kRejectTag{std::byte{2}, std::byte{0}, std::byte{2}, std::byte{0}};

transport::PrivateData within_limit(Bytes data) {
  return data.first(std::min(data.size(), kPrivateDataLimit));
}

}  // namespace

TcpConnection::TcpConnection(Context& context, QueuePair& pair,
                             const support::SocketAddress& remote, transport::PrivateData data,
                             transport::ConnectionObserver& observer)
    : context_(context),
      state_(State::Dialling),
      remote_(remote),
      socket_(open_socket(remote.family(), context.timeout)),
      request_(make_request(context.revision, context.crc)),
      pair_(&pair),
      observer_(&observer),
      request_data_(data.begin(), data.end()) {
  request_.data = request_data_;
  bind_to_adapter();
  if (::connect(socket_.get(), remote.get(), remote.size()) != 0 && errno != EINPROGRESS) {
    if (errno == EADDRNOTAVAIL) support::throw_errno("no local TCP port is free: connect");
    on_dialled(errno);
    return;
  }
  local_port_ = local_address(socket_.get()).port();
  watch_.emplace(context.loop, socket_.get(), EPOLLOUT,
                 [this](std::uint32_t) { on_socket_ready(); });
}

TcpConnection::TcpConnection(Context& context, support::Descriptor socket,
                             const support::SocketAddress& remote, const Handshake& request)
    : context_(context),
      state_(State::Requested),
      remote_(remote),
      local_port_(local_address(socket.get()).port()),
      socket_(std::move(socket)),
      request_(request) {
  request_.data = {};
}

TcpConnection::~TcpConnection() {
  if (state_ == State::Requested) refuse({});
}

// Where the IA's address cannot reach the peer, the route chooses another.
void TcpConnection::bind_to_adapter() {
  const support::SocketAddress& own = context_.address;
  if (own.family() != remote_.family() || is_loopback(own) != is_loopback(remote_)) return;
  // It only saves ports, and old kernels and emulators lack it.
  const int on = 1;
  setsockopt(socket_.get(), IPPROTO_IP, support::kernel::kIpBindAddressNoPort, &on, sizeof on);
  support::checked(bind(socket_.get(), own.get(), own.size()), "binding to the IA's address");
}

std::string_view TcpConnection::stage() const {
  if (state_ == State::Dialling) return "making the TCP connection";
  return "waiting for the peer to accept";
}

void TcpConnection::on_socket_ready() {
  const support::Joined joined(pair_->strand().lock());
  try {
    if (state_ == State::Dialling) {
      int error = 0;
      socklen_t size = sizeof error;
      getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size);
      // If this process was stopped, the listener may have tired of waiting for the request.
      on_dialled(error == 0 && is_at_end(socket_.get()) ? ECONNRESET : error);
    } else if (reply_.read(socket_.get())) {
      on_reply(reply_.message());
    }
  } catch (const std::exception& error) {
    give_up(Ending::Refused, error.what());
  }
}

void TcpConnection::on_dialled(int error) {
  if (error == ECONNREFUSED || error == ECONNRESET || error == EPIPE) {
    return give_up(Ending::NoListener,
                   support::text("nothing listens on TCP port {}", remote_.port()));
  }
  if (error != 0) return give_up(Ending::Unreachable, support::errno_text(error));
  send_handshake(socket_.get(), Role::Initiator, request_);
  state_ = State::AwaitingReply;
  watch_->modify(EPOLLIN);
}

void TcpConnection::on_reply(const Handshake& reply) {
  if (reply.rejected) {
    if (reply.data.size() < kRejectTag.size()) {
      return give_up(Ending::Refused, "the peer's listener has no room for the request");
    }
    return give_up(Ending::PeerRejected, "the peer's program rejected the request",
                   within_limit(reply.data.subspan(kRejectTag.size())));
  }
  const Terms terms = agree(Role::Initiator, request_, reply, pair_->reads_out());
  watch_.reset();
  link_ = std::make_unique<TcpLink>(context_, socket_, *pair_, terms, *observer_);
  state_ = State::Linked;
  link_->start(within_limit(reply.data));
}

void TcpConnection::give_up(Ending ending, std::string_view cause, transport::PrivateData reply) {
  disconnect(true);
  observer_->on_ended(ending, cause, reply);
}

void TcpConnection::accept(transport::QueuePair& pair, transport::PrivateData reply,
                           transport::ConnectionObserver& observer) {
  QueuePair& own = QueuePair::from(pair);
  Handshake answer = make_reply(request_, context_.crc);
  answer.data = reply;
  const Terms terms = agree(Role::Responder, request_, answer, own.reads_out());
  link_ = std::make_unique<TcpLink>(context_, socket_, own, terms, observer);
  state_ = State::Linked;
  send_handshake(socket_.get(), Role::Responder, answer);
  link_->start({});
}

void TcpConnection::reject(transport::PrivateData reply) {
  std::array<std::byte, kRejectTag.size() + kPrivateDataLimit> data;
  refuse({data.data(), FieldWriter(data.data()).copy(kRejectTag).copy(within_limit(reply)).end()});
}

void TcpConnection::refuse(Bytes data) {
  Handshake answer = make_reply(request_, context_.crc);
  answer.rejected = true;
  answer.data = data;
  send_handshake(socket_.get(), Role::Responder, answer);
  disconnect(false);
}

void TcpConnection::disconnect(bool failed) {
  state_ = State::Closed;
  if (link_) return link_->close(failed);
  watch_.reset();
  // A forked child may hold the socket too.
  if (socket_) shutdown(socket_.get(), SHUT_RDWR);
  socket_.reset();
}

}  // namespace dapl::soft::iwarp
