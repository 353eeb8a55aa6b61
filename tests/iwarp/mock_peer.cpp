#include "mock_peer.hpp"

#include <netinet/tcp.h>
#include <poll.h>

#include "dapl/providers/soft/iwarp/crc32c.hpp"
#include "dapl/providers/soft/iwarp/socket.hpp"

namespace iwarp_test {
namespace {

support::SocketAddress loopback(const char* host, DAT_CONN_QUAL port) {
  return support::SocketAddress::resolve(host)->with_port(static_cast<std::uint16_t>(port));
}

support::Descriptor patient_socket(sa_family_t family = AF_INET) {
  support::Descriptor fd(support::checked(socket(family, SOCK_STREAM, 0), "socket"));
  const timeval limit{std::chrono::duration_cast<std::chrono::seconds>(kLimit).count(), 0};
  const int on = 1;
  setsockopt(fd.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  setsockopt(fd.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  setsockopt(fd.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  // Or its port, chosen at random, stays closed to the listeners of later cases.
  setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  return fd;
}

}  // namespace

ByteString filled(std::size_t size, int value) { return ByteString(size, std::byte(value)); }

ByteString repeated(const ByteString& bytes, std::size_t times) {
  ByteString all;
  while (times-- > 0) all.insert(all.end(), bytes.begin(), bytes.end());
  return all;
}

ByteString handshake_bytes(Role sender, const Handshake& handshake) {
  const HandshakeBytes bytes = encode_handshake(sender, handshake);
  return {bytes.begin(), bytes.end()};
}

support::Descriptor listen_at(const support::SocketAddress& address) {
  support::Descriptor listener = patient_socket(address.family());
  support::checked(bind(listener.get(), address.get(), address.size()), "bind");
  support::checked(listen(listener.get(), 1), "listen");
  return listener;
}

ByteString Frame::head() const {
  ByteString bytes(header_size(header.op));
  encode_header(header, bytes.data());
  if (info(header.op).max_body != 0) bytes.insert(bytes.end(), content.begin(), content.end());
  return bytes;
}

MockPeer::MockPeer(support::Descriptor socket) : socket_(std::move(socket)) {}

MockPeer::MockPeer(DAT_CONN_QUAL port, const char* host) : socket_(patient_socket()) {
  const auto address = loopback(host, port);
  support::checked(::connect(socket_.get(), address.get(), address.size()), "connect");
}

MockPeer::MockPeer(Side& side, const Handshake& request) {
  const auto listener = client::Listener::from(side.adapter, kFirstQualifier);
  *this = MockPeer(listener.qualifier());
  send(handshake_bytes(Role::Initiator, request));
  side.endpoint.accept(listener.next(kLimit));
  crc_ = handshake(Role::Responder).crc;
}

MockPeer MockPeer::called_by(Side& side) {
  const support::Descriptor listener = listen_at(loopback("127.0.0.1", 0));
  const support::SocketAddress address = local_address(listener.get());
  side.start_connect(address, address.port());
  return called_at(listener);
}

MockPeer MockPeer::called_at(const support::Descriptor& listener) {
  MockPeer peer(
      support::Descriptor(support::checked(accept(listener.get(), nullptr, nullptr), "accept")));
  peer.handshake(Role::Initiator);
  return peer;
}

ByteString MockPeer::encode(Header header, Bytes content) const {
  header.length = static_cast<std::uint32_t>(content.size());
  ByteString bytes(frame_size(header));
  FieldWriter(encode_header(header, bytes.data())).copy(content);
  const std::size_t covered = bytes.size() - kCrcSize;
  if (crc_) {
    FieldWriter(&bytes[covered]).put(boost::endian::endian_reverse(crc32c({&bytes[0], covered})));
  }
  return bytes;
}

bool MockPeer::offer(Bytes bytes) const {
  return ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

void MockPeer::send(Bytes bytes) const {
  if (!offer(bytes)) client::fail("the provider did not take {} bytes", bytes.size());
}

void MockPeer::answer(const Frame& read_request) const {
  if (read_request.header.op != Op::ReadRequest) client::fail("a read request was expected");
  const ReadRequest read = ReadRequest::decode(read_request.content);
  send({.op = Op::ReadResponse, .key = read.sink_key, .offset = read.sink_offset},
       filled(read.length));
}

void MockPeer::greet() const {
  send(kGreeting);
  if (frame().header != kGreeting) client::fail("a greeting was expected");
}

void MockPeer::ask_for_nothing(std::uint32_t sequence, std::uint32_t key) const {
  send({.op = Op::ReadRequest, .sequence = sequence},
       ReadRequest{kUnusedKey, 0, 0, key, 0}.encode().bytes());
}

void MockPeer::shrink_buffer() const {
  set_socket_option(socket_.get(), SOL_SOCKET, SO_RCVBUF, 4096);
}

void MockPeer::read(ByteString& bytes, std::size_t size) const {
  const std::size_t had = bytes.size();
  bytes.resize(size);
  if (size > had && recv(socket_.get(), &bytes[had], size - had, MSG_WAITALL) !=
                        static_cast<ssize_t>(size - had)) {
    client::fail("the provider sent less than expected");
  }
}

Handshake MockPeer::handshake(Role sender) {
  read(handshake_, kHandshakeHeaderSize);
  read(handshake_, handshake_size(sender, handshake_));
  return decode_handshake(sender, handshake_);
}

Frame MockPeer::frame() const {
  ByteString bytes;
  read(bytes, kTaggedHeaderSize);
  read(bytes, announced_header_size(bytes));
  Header header{};
  if (const auto fault = decode_header(bytes, header))
    client::fail("{}", Cause("sent", *fault).text());
  read(bytes, frame_size(header));
  const Bytes content = Bytes(bytes).subspan(header_size(header.op), header.length);
  if (bytes != encode(header, content)) client::fail("wrong padding or CRC");
  return {header, {content.begin(), content.end()}};
}

Frame MockPeer::next(Op op) const {
  Frame found = frame();
  while (found.header.op != op) found = frame();
  return found;
}

Fault MockPeer::terminate() const {
  const Frame last = next(Op::Terminate);
  if (!ends()) client::fail("the stream goes on after a Terminate");
  return Terminate::decode(last.content).fault;
}

bool MockPeer::ends() const {
  char byte = 0;
  const ssize_t got = recv(socket_.get(), &byte, 1, 0);
  return got == 0 || (got < 0 && errno == ECONNRESET);
}

std::size_t MockPeer::unread() const { return unread_bytes(socket_.get()); }

support::SocketAddress MockPeer::caller() const {
  support::SocketAddress address;
  socklen_t size = sizeof address;
  support::checked(getpeername(socket_.get(), address.get(), &size), "getpeername");
  return address;
}

support::SocketAddress MockPeer::own_address() const { return local_address(socket_.get()); }

bool MockPeer::stays_quiet() const {
  pollfd wanted{socket_.get(), POLLIN, 0};
  return poll(&wanted, 1, static_cast<int>(kMoment / std::chrono::milliseconds(1))) == 0;
}

}  // namespace iwarp_test
