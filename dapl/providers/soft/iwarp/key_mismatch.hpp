// Peers that disagree about the shared key. A side with one and a side without tell each other by
// their first byte, and each answers in its own protocol, so that both can say why.
#pragma once

#include "dapl/providers/soft/iwarp/mpa.hpp"

namespace dapl::soft::iwarp {

// The user must act on it, so it draws a warning.
struct KeyMismatch : HandshakeError {
  using HandshakeError::HandshakeError;
};

inline constexpr const char* kPeerHasOtherKey =
    "the peer holds another shared key: give both ends the same DAPL_SOFT_KEY_FILE";

// Each throws KeyMismatch if `first` is how such a peer begins.
void refuse_plain_peer(int socket, std::byte first);
void refuse_tls_peer(int socket, std::byte first);

}  // namespace dapl::soft::iwarp
