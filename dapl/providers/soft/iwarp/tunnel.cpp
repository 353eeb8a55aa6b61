#include "dapl/providers/soft/iwarp/tunnel.hpp"

#include "dapl/providers/soft/iwarp/key_mismatch.hpp"
#include "dapl/providers/soft/tls/credentials.hpp"
#include "support/log.hpp"

namespace dapl::soft::iwarp {
namespace {

using tls::Outcome;

constexpr std::size_t kLongestRead = 128 * 1024;
// For the records' headers and tags, a key update and an alert.
constexpr std::size_t kSealingMargin = 1024;

Cause describe_failure(const char* reason) {
  std::array<char, 160> text{};
  const std::size_t length = support::vformat_into(
      text, "TLS found that the stream was changed on its way: {}", fmt::make_format_args(reason));
  return Cause({text.data(), length});
}

}  // namespace

Tunnel::Tunnel(const tls::Credentials& credentials, int socket, Role role)
    : socket_(socket),
      role_(role),
      arrived_(kLongestRead),
      unsent_(kLongestText + kSealingMargin),
      cipher_(tls::make_cipher(
          credentials, role == Role::Initiator ? tls::Side::Client : tls::Side::Server, *this)) {}

bool Tunnel::shake_hands() {
  if (secured_) return true;
  const Outcome outcome = cipher_->shake_hands();
  secured_ = outcome == Outcome::Done;
  if (secured_) return true;  // a client's last record leaves with its request
  if (outcome != Outcome::Starved || last_pull_.ended) fail_handshake(outcome);
  send_at_once();
  return false;
}

std::size_t Tunnel::read(std::span<std::byte> room) {
  std::size_t count = 0;
  const Outcome outcome = cipher_->open(room, count);
  if (outcome == Outcome::Done || (outcome == Outcome::Starved && !last_pull_.ended)) return count;
  fail_handshake(outcome);
}

void Tunnel::fail_handshake(Outcome outcome) {
  if (first_byte_) refuse_plain_peer(socket_, *first_byte_);
  send_at_once();  // the alert
  if (outcome == Outcome::OtherKey) throw KeyMismatch(kPeerHasOtherKey);
  if (outcome == Outcome::Failed) {
    const std::string cause =
        support::text("TLS with the shared key failed: {}", cipher_->reason());
    // A listener hears from all sorts, and a caller only from the one that the user named.
    if (role_ == Role::Initiator) throw KeyMismatch(cause);
    throw HandshakeError(cause);
  }
  if (last_pull_.error != 0) throw HandshakeError(support::errno_text(last_pull_.error));
  throw HandshakeError(kClosedInHandshake);
}

// If the peer has gone, the next read says so.
void Tunnel::send_at_once() {
  if (unsent_.empty()) return;
  has_spoken_ = true;
  iovec vector = vector_of(unsent_.bytes());
  if (!send_vectors(socket_, {&vector, 1}, 0).whole) shutdown(socket_, SHUT_RDWR);
  unsent_.consume(unsent_.size());
}

// A record is longer than its text, so `text` has room for all that this completes.
Transfer Tunnel::receive(Buffer& text) {
  linked_ = true;
  iovec room{arrived_.tail(), std::min(text.room() - kReserve, arrived_.room())};
  const Transfer transfer = receive_vectors(socket_, {&room, 1});
  arrived_.commit(transfer.bytes);
  while (!arrived_.empty() && !ended_) {
    std::size_t count = 0;
    const Outcome outcome = cipher_->open({text.tail(), text.room()}, count);
    text.commit(count);
    ended_ = outcome != Outcome::Done && outcome != Outcome::Starved;
    if (outcome == Outcome::Failed) {
      failure_ = describe_failure(cipher_->reason());
    }
  }
  arrived_.consume(arrived_.size());
  return transfer;
}

std::size_t Tunnel::pull(std::span<std::byte> room) {
  if (!linked_) return pull_from_socket(room);
  const Bytes bytes = arrived_.bytes().first(std::min(room.size(), arrived_.size()));
  FieldWriter(room.data()).copy(bytes);
  arrived_.consume(bytes.size());
  return bytes.size();
}

std::size_t Tunnel::pull_from_socket(std::span<std::byte> room) {
  iovec vector = vector_of(room);
  last_pull_ = receive_vectors(socket_, {&vector, 1});
  if (!first_byte_ && last_pull_.bytes != 0) first_byte_ = room[0];
  return last_pull_.bytes;
}

bool Tunnel::push(Bytes bytes) {
  if (bytes.size() > unsent_.room()) return false;
  unsent_.append(bytes);
  return true;
}

void Tunnel::trim() {
  arrived_.trim();
  unsent_.trim();
}

}  // namespace dapl::soft::iwarp
