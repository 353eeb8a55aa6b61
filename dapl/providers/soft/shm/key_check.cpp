#include "dapl/providers/soft/shm/key_check.hpp"

#include <sys/socket.h>

#include <cerrno>
#include <stdexcept>

#include "dapl/providers/soft/tls/credentials.hpp"

namespace dapl::soft::shm {

KeyCheck::KeyCheck(const tls::Credentials& credentials, int socket, tls::Side side)
    : socket_(socket), cipher_(tls::make_cipher(credentials, side, *this)) {}

bool KeyCheck::advance() {
  const tls::Outcome outcome = cipher_->shake_hands();
  if (outcome == tls::Outcome::Done) return true;
  if (outcome == tls::Outcome::Starved && !ended_) return false;
  throw std::runtime_error("it did not show that it holds the shared key");
}

std::size_t KeyCheck::pull(std::span<std::byte> room) {
  const ssize_t count = recv(socket_, room.data(), room.size(), 0);
  ended_ = count == 0 || (count < 0 && errno != EAGAIN);
  return count > 0 ? static_cast<std::size_t>(count) : 0;
}

// A new socket has room for all of the handshake.
bool KeyCheck::push(std::span<const std::byte> bytes) {
  return send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

}  // namespace dapl::soft::shm
