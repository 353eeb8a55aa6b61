#include "dapl/providers/soft/iwarp/handshake_io.hpp"

#include "dapl/providers/soft/iwarp/key_mismatch.hpp"
#include "support/log.hpp"

namespace dapl::soft::iwarp {
namespace {

std::size_t read_plainly(int socket, std::span<std::byte> room) {
  iovec vector = vector_of(room);
  const Transfer transfer = receive_vectors(socket, {&vector, 1});
  if (transfer.error != 0) throw HandshakeError(support::errno_text(transfer.error));
  if (transfer.ended) throw HandshakeError(kClosedInHandshake);
  return transfer.bytes;
}

}  // namespace

void send_handshake(int socket, Tunnel* tunnel, Role sender, const Handshake& handshake) {
  const HandshakeBytes encoded = encode_handshake(sender, handshake);
  const Bytes bytes{encoded.data(), encoded.size()};
  if (tunnel != nullptr) {
    if (tunnel->seal(bytes)) return tunnel->send_at_once();
  } else if (iovec vector = vector_of(bytes); send_vectors(socket, {&vector, 1}, MSG_EOR).whole) {
    return;
  }
  shutdown(socket, SHUT_RDWR);
}

bool HandshakeReader::read(int socket, Tunnel* tunnel) {
  for (;;) {
    const std::size_t had = bytes_.size();
    bytes_.resize(handshake_size(sender_, bytes_));
    if (bytes_.size() == had) break;
    const std::span<std::byte> rest = std::span(bytes_).subspan(had);
    const std::size_t count = tunnel != nullptr ? tunnel->read(rest) : read_plainly(socket, rest);
    bytes_.resize(had + count);
    if (count == 0) return false;
    if (had == 0 && tunnel == nullptr) refuse_tls_peer(socket, bytes_[0]);
  }
  // Neither side may send a frame before it has the other's answer (RFC 5044, 7.1.2).
  if (tunnel != nullptr && tunnel->is_within_record()) {
    throw HandshakeError("the peer sent a frame in the record of its handshake");
  }
  return true;
}

}  // namespace dapl::soft::iwarp
