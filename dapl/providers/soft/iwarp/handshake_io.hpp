// An MPA request or reply on a socket.
#pragma once

#include <vector>

#include "dapl/providers/soft/iwarp/mpa.hpp"

namespace dapl::soft::iwarp {

// A new socket has room for all of it. If the peer has gone, the next read says so.
void send_handshake(int socket, Role sender, const Handshake& handshake);

class HandshakeReader {
 public:
  explicit HandshakeReader(Role sender) : sender_(sender) {}

  // Returns whether the message is whole, and reads nothing past it. Throws HandshakeError.
  bool read(int socket);
  // Its data lives as long as this reader.
  Handshake message() const { return decode_handshake(sender_, bytes_); }

 private:
  Role sender_;
  std::vector<std::byte> bytes_;
};

}  // namespace dapl::soft::iwarp
