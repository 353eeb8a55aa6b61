// Failed connects that come from the choice of IA, which the program cannot tell its user.
#pragma once

#include <string_view>

#include "dapl/providers/soft/address.hpp"

namespace dapl::soft {

inline constexpr std::string_view kLoopbackAdvice =
    "this is a loopback IA, which other hosts cannot reach; between hosts, use soft-net";

// Looks into a process's first failure only.
void warn_of_wrong_network(const AdapterAddress& adapter, const support::SocketAddress& remote);

}  // namespace dapl::soft
