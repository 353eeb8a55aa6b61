#include "support/scheduling.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdint>

#include "support/kernel.hpp"

namespace support {
namespace {

// The least that the kernel takes. From Linux 6.12, a thread that wakes preempts one with a longer
// slice. Its share of the CPU stays the same.
constexpr std::uint64_t kShortSliceNs = 100'000;

// The kernel leaves out what the cpuset does not have. Old glibc refuses bits for CPUs that cannot
// exist, so this is the bare call.
void use_whole_cpuset() {
  constexpr std::size_t kMostCpus = 8192;
  std::array<std::uint64_t, kMostCpus / 64> all;
  all.fill(~std::uint64_t{0});
  syscall(SYS_sched_setaffinity, 0, sizeof all, all.data());
}

// At one real-time priority, a thread that spins keeps its CPU.
void rise_one_priority() {
  sched_param priority{};
  if (sched_getparam(0, &priority) != 0) return;
  ++priority.sched_priority;
  sched_setparam(0, &priority);
}

// A thread of SCHED_BATCH preempts nobody when it wakes.
void preempt_on_waking() {
  const sched_param none{};
  sched_setscheduler(0, SCHED_OTHER, &none);
  kernel::SchedulingAttributes attributes{};
  if (kernel::sched_getattr(attributes) != 0) return;
  attributes.runtime = kShortSliceNs;
  kernel::sched_setattr(attributes);
}

}  // namespace

void get_out_of_makers_way() {
  use_whole_cpuset();
  const int policy = sched_getscheduler(0);
  if (policy == SCHED_FIFO || policy == SCHED_RR) rise_one_priority();
  if (policy == SCHED_OTHER || policy == SCHED_BATCH) preempt_on_waking();
}

}  // namespace support
