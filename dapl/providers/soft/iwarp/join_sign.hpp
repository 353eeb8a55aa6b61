// A listener that only takes joins must stand in no service point's way, of whatever process or
// user. So it has a sign: a Unix socket that is named for its address. Whoever connects to that
// learns whose it is, and a caller that has a name of its own claims the port.
#pragma once

#include <sys/types.h>

#include <optional>

#include "support/descriptor.hpp"
#include "support/socket_address.hpp"

namespace dapl::soft::iwarp {

// It listens. Throws std::system_error.
support::Descriptor put_up_join_sign(const support::SocketAddress& address);

// Takes one caller of `sign`. Returns its connection if it claims the port: close that once the
// port is free. Throws std::system_error in a shortage.
support::Descriptor next_claim(int sign);

// Anyone can put one up, so it counts only if this user has the listener too.
std::optional<uid_t> owner_of_join_sign(const support::SocketAddress& address);

// Returns whether there was a sign, and its owner gave way within a second. The owner needs its
// IA's lock for that, so hold none.
bool claim_from_joins(const support::SocketAddress& address);

}  // namespace dapl::soft::iwarp
