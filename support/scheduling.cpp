#include "support/scheduling.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/kernel.hpp"

namespace support {
namespace {

// The least that the kernel takes. From Linux 6.12, a thread that wakes preempts one with a longer
// slice. Its share of the CPU stays the same.
constexpr std::uint64_t kShortSliceNs = 100'000;

// At one real-time priority, a thread that spins keeps its CPU.
bool rise_one_priority() {
  sched_param priority{};
  if (sched_getparam(0, &priority) != 0) return false;
  ++priority.sched_priority;
  return sched_setparam(0, &priority) == 0;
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

OwnScheduling::OwnScheduling()
    : thread_(static_cast<pid_t>(syscall(SYS_gettid))), makers_(cpus_of(thread_)) {
  Cpus all;
  all.fill(~std::uint64_t{0});
  use(all);  // the kernel leaves out what the cpuset does not have
  cpuset_ = cpus_of(thread_);

  const int policy = sched_getscheduler(0);
  const bool is_real_time = policy == SCHED_FIFO || policy == SCHED_RR;
  follows_real_time_ = is_real_time && !rise_one_priority();
  // The kernel keeps a share of each CPU for ordinary threads, and none for an equal of SCHED_FIFO.
  if (policy == SCHED_OTHER || policy == SCHED_BATCH ||
      (policy == SCHED_FIFO && follows_real_time_)) {
    preempt_on_waking();
  }
}

void OwnScheduling::leave_cpus_of(pid_t process) const {
  if (follows_real_time_) return;  // its maker's CPUs may be of no use to it
  const Cpus taken = cpus_of(process);
  const Cpus own = cpus_of(thread_);
  Cpus kept{};
  bool is_pinned = false;
  for (std::size_t word = 0; word < kept.size(); ++word) {
    is_pinned |= (cpuset_[word] & ~taken[word]) != 0;
    kept[word] = own[word] & (makers_[word] | ~taken[word]);
  }
  if (is_pinned && kept != own) use(kept);
}

OwnScheduling::Cpus OwnScheduling::cpus_of(pid_t thread) {
  Cpus cpus{};
  syscall(SYS_sched_getaffinity, thread, sizeof cpus, cpus.data());
  return cpus;
}

void OwnScheduling::use(const Cpus& cpus) const {
  syscall(SYS_sched_setaffinity, thread_, sizeof cpus, cpus.data());
}

}  // namespace support
