// TLS on one connection's socket, from its first byte. The handshake and the frames go inside.
//
// It keeps no whole record unopened, so the socket's readiness still says whether there is work.
#pragma once

#include <memory>
#include <string_view>

#include "dapl/providers/soft/iwarp/buffer.hpp"
#include "dapl/providers/soft/iwarp/fault.hpp"
#include "dapl/providers/soft/iwarp/mpa.hpp"
#include "dapl/providers/soft/iwarp/socket.hpp"
#include "dapl/providers/soft/tls/module.hpp"

namespace dapl::soft::iwarp {

class Tunnel final : private tls::Wire {
 public:
  // The most that seal() takes.
  static constexpr std::size_t kLongestText = 128 * 1024;
  // What receive() needs in a buffer, beside room for what it reads: a record may be part way in.
  static constexpr std::size_t kReserve = tls::kLongestRecord;

  Tunnel(const tls::Credentials& credentials, int socket, Role role);
  Tunnel(const Tunnel&) = delete;
  Tunnel& operator=(const Tunnel&) = delete;

  // Until the link starts. These two take no record too many from the socket, and throw
  // HandshakeError.

  // Returns whether the peer has shown that it holds the shared key.
  bool shake_hands();
  // Returns how much of `room` it filled.
  std::size_t read(std::span<std::byte> room);
  bool is_within_record() const { return cipher_->has_opened_bytes(); }
  // A listener speaks only once the hello has shown the shared key, which a replay does too.
  bool has_spoken() const { return has_spoken_; }

  // Reads the socket once, and adds to `text` what has proved authentic. The result is the
  // socket's.
  Transfer receive(Buffer& text);
  // Whether a record has ended the peer's stream, in order or by failure().
  bool ended() const { return ended_; }
  std::string_view failure() const { return failure_.text(); }

  // Only while nothing is unsent. Returns false once TLS has failed.
  bool seal(Bytes text) { return cipher_->seal(text); }
  // Ends this side's stream, so that the peer can tell that from a cut.
  void close() { cipher_->close(); }
  // Records that are sealed, for the caller to send.
  Buffer& unsent() { return unsent_; }
  // For the handshake, which a new socket has room for.
  void send_at_once();

  std::size_t touched() const { return arrived_.touched() + unsent_.touched(); }
  void trim();

 private:
  std::size_t pull(std::span<std::byte> room) override;
  bool push(Bytes bytes) override;
  std::size_t pull_from_socket(std::span<std::byte> room);
  [[noreturn]] void fail_handshake(tls::Outcome outcome);

  int socket_;
  Role role_;
  Buffer arrived_;  // empty between calls
  Buffer unsent_;
  std::unique_ptr<tls::Cipher> cipher_;
  Transfer last_pull_{};
  std::optional<std::byte> first_byte_;  // the peer's
  bool has_spoken_ = false;
  bool secured_ = false;
  bool linked_ = false;
  bool ended_ = false;
  Cause failure_;
};

}  // namespace dapl::soft::iwarp
