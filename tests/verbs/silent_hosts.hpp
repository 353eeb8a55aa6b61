// Keeps the calls that seek another host's Ethernet address waiting, for as long as a case likes.
#pragma once

#include <infiniband/verbs.h>

namespace rig {

class SilentHosts {
 public:
  // Calls wait if their path leads to `address`.
  explicit SilentHosts(const char* address);
  ~SilentHosts();
  SilentHosts(const SilentHosts&) = delete;
  SilentHosts& operator=(const SilentHosts&) = delete;

  // Returns once a call waits.
  static void await_call();
  // For the hooks.
  static void await_answer(const ibv_ah_attr& path);
};

}  // namespace rig
