// Ending a copy that a peer is making to or from this process.
#pragma once

#include <sys/types.h>

#include "dapl/providers/soft/memory.hpp"
#include "dapl/providers/soft/shm/layout.hpp"

namespace dapl::soft::shm {

// Which copies are to end. What would let another such copy start has been revoked or paused.
struct Revocation {
  static Revocation of_key(std::uint32_t key) { return {.key = key}; }
  static Revocation of_connection() { return {}; }
  // It revokes nothing: an access to shared pages may finish, and succeeds.
  static Revocation pause(const PageRange& pages) { return {.pages = pages, .cuts_off = false}; }

  bool concerns(const Copier& copier) const;

  std::uint32_t key = 0;  // 0 for any
  PageRange pages = kAllPages;
  bool cuts_off = true;
};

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

// For a copy that `revocation` concerns: if the kernel has not begun it, it will not.
void cancel_copy(Copier& copier, const Revocation& revocation);
// What has become of it, `waited` after it was first cancelled. It reads /proc, and does not wait.
Copies look_at_copy(const Copier& copier, const Revocation& revocation, const PeerProcess& process,
                    support::Clock::duration waited);

}  // namespace dapl::soft::shm
