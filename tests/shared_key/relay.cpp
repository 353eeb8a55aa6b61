#include "relay.hpp"

#include <netinet/tcp.h>
#include <poll.h>

#include <future>

namespace shared_key_test {

support::SocketAddress loopback() { return *support::SocketAddress::resolve("127.0.0.1"); }

Socket::Socket(int fd) : fd_(support::checked(fd, "making a socket")) {
  const timeval limit{std::chrono::duration_cast<std::chrono::seconds>(kLimit).count(), 0};
  const int on = 1;
  setsockopt(fd_.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  setsockopt(fd_.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  setsockopt(fd_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

Socket Socket::listening() {
  Socket made(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const support::SocketAddress address = loopback();
  support::checked(bind(made.fd_.get(), address.get(), address.size()), "bind");
  support::checked(listen(made.fd_.get(), 1), "listen");
  return made;
}

Socket Socket::calling(DAT_CONN_QUAL port) {
  Socket made(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const support::SocketAddress address = loopback().with_port(static_cast<std::uint16_t>(port));
  support::checked(::connect(made.fd_.get(), address.get(), address.size()), "connect");
  return made;
}

Socket Socket::accept() const { return Socket(accept4(fd_.get(), nullptr, nullptr, SOCK_CLOEXEC)); }

std::uint16_t Socket::port() const {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  getsockname(fd_.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin_port);
}

void Socket::send(std::string_view bytes) const {
  ::send(fd_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

bool Socket::read(std::string& bytes, std::size_t count) const {
  const std::size_t start = bytes.size();
  bytes.resize(start + count);
  return recv(fd_.get(), bytes.data() + start, count, MSG_WAITALL) == static_cast<ssize_t>(count);
}

std::optional<std::string> Socket::next_record() const {
  std::string record;
  if (!read(record, kRecordHeader)) return std::nullopt;
  const std::size_t length =
      static_cast<unsigned char>(record[3]) << 8 | static_cast<unsigned char>(record[4]);
  if (!read(record, length)) return std::nullopt;
  return record;
}

bool Socket::ends() const {
  for (char skipped[4096];;) {
    const ssize_t count = recv(fd_.get(), skipped, sizeof skipped, 0);
    if (count <= 0) return count == 0 || errno == ECONNRESET;
  }
}

bool Socket::stays_open() const {
  pollfd watched{fd_.get(), POLLRDHUP, 0};
  return poll(&watched, 1, static_cast<int>(kMoment.count() / 1000)) == 0;
}

void Socket::shut_down(int how) const { shutdown(fd_.get(), how); }

Relay::Relay(DAT_CONN_QUAL server_port) : server_port_(server_port) {}

void Relay::start() {
  client_ = listener_.accept();
  server_ = Socket::calling(server_port_);
  threads_.emplace_back([this] { pass_on(kToServer, *client_, *server_); });
  threads_.emplace_back([this] { pass_on(kToClient, *server_, *client_); });
}

void Relay::set_filter(Direction direction, Filter filter) {
  filters_[direction] = std::move(filter);
  has_filter_[direction] = true;
}

// The other end learns of a cut only from the end that saw it.
void Relay::pass_on(Direction direction, const Socket& from, const Socket& to) {
  for (bool more = true; more;) {
    std::optional<std::string> record = from.next_record();
    if (!record) break;
    records_[direction].push_back(*record);
    if (has_filter_[direction]) more = filters_[direction](*record);
    to.send(*record);
  }
  to.shut_down(SHUT_WR);
  from.ends();
}

const std::array<std::vector<std::string>, 2>& Relay::stop() {
  if (client_) client_->shut_down(SHUT_RDWR);
  if (server_) server_->shut_down(SHUT_RDWR);
  threads_.clear();
  return records_;
}

RelayedPair::RelayedPair(std::string_view request_data, std::string_view reply_data) {
  auto connecting = std::async(std::launch::async, [&] {
    return client.endpoint.connect(loopback(), relay.port(), request_data).private_data;
  });
  relay.start();
  const client::Request arrived = listener.next(kLimit);
  request = arrived.private_data;
  server.endpoint.accept(arrived, reply_data);
  reply = connecting.get();
}

}  // namespace shared_key_test
