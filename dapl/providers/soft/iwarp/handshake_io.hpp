// An MPA request or reply on a socket, inside its tunnel if that is not null.
#pragma once

#include <vector>

#include "dapl/providers/soft/iwarp/mpa.hpp"
#include "dapl/providers/soft/iwarp/tunnel.hpp"

namespace dapl::soft::iwarp {

// A new socket has room for all of it. If the peer has gone, the next read says so.
void send_handshake(int socket, Tunnel* tunnel, Role sender, const Handshake& handshake);

class HandshakeReader {
 public:
  explicit HandshakeReader(Role sender) : sender_(sender) {}

  // Returns whether the message is whole, and reads nothing past it. Throws HandshakeError.
  bool read(int socket, Tunnel* tunnel);
  // Its data lives as long as this reader.
  Handshake message() const { return decode_handshake(sender_, bytes_); }

 private:
  Role sender_;
  std::vector<std::byte> bytes_;
};

}  // namespace dapl::soft::iwarp
