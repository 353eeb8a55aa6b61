// Waiting out a copy that a peer is making to or from this process.
#pragma once

#include <sys/types.h>

#include "dapl/providers/soft/shm/layout.hpp"

namespace dapl::soft::shm {

// For a pause, which revokes nothing: an access to shared pages may finish, and succeeds.
inline constexpr std::uint64_t kAnyCopy = 0;
inline constexpr std::uint64_t kKeyBits = 0xffffffff;
inline constexpr std::uint64_t kChannelBits = std::uint64_t{kMaxChannels - 1} << 32;

struct PeerProcess {
  pid_t id;
  int session_file;
  Role role;
  // It has shown that it may. Any other can only store to shared pages, and is not waited for long.
  bool copies_by_kernel;
};

// Whether /proc tells what the threads of `process` are doing.
bool can_observe(pid_t process);

// Takes a lock that no child inherits, and that the kernel drops at exit and exec, once no thread
// can be copying. A side that could not take it must not copy.
bool lock_for_life(int session_file, Role role);
// For a peer that has taken that lock. It needs neither /proc nor a descriptor.
bool is_seen_gone(const PeerProcess& process);

// Whether the target of the copy has `value` in `bits`.
inline bool is_copying(const Copier& copier, std::uint64_t bits, std::uint64_t value) {
  const std::uint64_t target = copier.target.load(std::memory_order_acquire);
  return target != 0 && (target & bits) == value;
}

// For such a copy, after its key or gate was revoked. On return the kernel is not making that copy,
// and will not. Returns false if plain stores to shared pages may still follow.
bool cancel_copy(Copier& copier, const PeerProcess& process, std::uint64_t bits,
                 std::uint64_t value);

}  // namespace dapl::soft::shm
