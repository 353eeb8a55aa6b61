#include "dapl/providers/soft/iwarp/key_mismatch.hpp"

#include <array>

#include "dapl/providers/soft/iwarp/socket.hpp"

namespace dapl::soft::iwarp {
namespace {

constexpr std::byte kMpaStart{'M'};
// Types of TLS records (RFC 8446, 5.1).
constexpr std::byte kAlertRecord{21};
constexpr std::byte kHandshakeRecord{22};
// A record with the fatal alert handshake_failure.
constexpr std::array<std::uint8_t, 7> kFailureAlert{21, 3, 3, 0, 2, 2, 40};

// A socket that is closed with input unread is reset, and sends nothing again.
void answer(int socket, Bytes bytes) {
  discard_input(socket);
  iovec vector = vector_of(bytes);
  send_vectors(socket, {&vector, 1}, 0);
}

}  // namespace

void refuse_plain_peer(int socket, std::byte first) {
  if (first != kMpaStart) return;
  answer(socket, std::as_bytes(std::span(kFailureAlert)));
  throw KeyMismatch("the peer has no shared key: give it the same DAPL_SOFT_KEY_FILE as this end");
}

void refuse_tls_peer(int socket, std::byte first) {
  if (first != kHandshakeRecord && first != kAlertRecord) return;
  if (first == kHandshakeRecord) {
    const HandshakeBytes reject = encode_handshake(Role::Responder, {.rejected = true});
    answer(socket, {reject.data(), reject.size()});
  }
  throw KeyMismatch(
      "the peer speaks TLS, as one with a shared key does, and this end has none: give both ends "
      "the same DAPL_SOFT_KEY_FILE");
}

}  // namespace dapl::soft::iwarp
