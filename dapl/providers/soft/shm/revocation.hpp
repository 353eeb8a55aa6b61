// Waiting out a copy that a peer is making to or from this process.
#pragma once

#include <sys/types.h>

#include "dapl/providers/soft/shm/layout.hpp"

namespace dapl::soft::shm {

inline constexpr std::uint64_t kKeyBits = 0xffffffff;
inline constexpr std::uint64_t kChannelBits = ~kKeyBits;

struct PeerProcess {
  pid_t id;
  int exit_descriptor;  // a pidfd, or -1
};

// Whether /proc tells what the threads of `process` are doing, which cancel_copy() relies on.
bool can_observe(pid_t process);

// For a copy whose target has `value` in `bits`, after its key or gate was revoked. On return the
// kernel is not making that copy, and will not. Returns false if the copier is stopped part-way,
// since plain stores to shared pages may then still follow.
bool cancel_copy(Copier& copier, const PeerProcess& process, std::uint64_t bits,
                 std::uint64_t value);

}  // namespace dapl::soft::shm
