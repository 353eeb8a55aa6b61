// Where and when a service thread runs.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>

namespace support {

// A thread inherits the CPUs and the class of its maker, which may be about to spin until the
// thread has done something. What the kernel refuses here stays as it was.
class OwnScheduling {
 public:
  // Lets the calling thread use every CPU of its cpuset, and go before its maker.
  OwnScheduling();

  // From any thread. A thread is often woken on its waker's CPU, where it would be in the way of a
  // process that is pinned there. It keeps its maker's CPUs.
  void leave_cpus_of(pid_t process) const;

 private:
  static constexpr std::size_t kMostCpus = 8192;
  using Cpus = std::array<std::uint64_t, kMostCpus / 64>;

  // Old glibc refuses bits for CPUs that cannot exist, so these are the bare calls.
  static Cpus cpus_of(pid_t thread);
  void use(const Cpus& cpus) const;

  pid_t thread_;
  Cpus makers_;
  Cpus cpuset_{};
  bool follows_real_time_ = false;
};

}  // namespace support
