// The two ends of a session's socket show each other that they hold the shared key, by a TLS
// handshake. Nothing else on that socket is inside TLS.
#pragma once

#include <memory>

#include "dapl/providers/soft/tls/module.hpp"

namespace dapl::soft::shm {

class KeyCheck final : private tls::Wire {
 public:
  KeyCheck(const tls::Credentials& credentials, int socket, tls::Side side);
  KeyCheck(const KeyCheck&) = delete;
  KeyCheck& operator=(const KeyCheck&) = delete;

  // Returns whether the peer has passed, and reads nothing past the handshake. Throws
  // std::runtime_error if it has failed.
  bool advance();

 private:
  std::size_t pull(std::span<std::byte> room) override;
  bool push(std::span<const std::byte> bytes) override;

  int socket_;
  bool ended_ = false;
  std::unique_ptr<tls::Cipher> cipher_;
};

}  // namespace dapl::soft::shm
