// What this machine can do with no library in the way, for comparison with datperf.
//
//   machine_limits writev-latency|writev-bandwidth|memcpy-bandwidth BYTES CPU CPU
//
// Prints the one-way median in microseconds, or MB/s.
#include <sched.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>

#include "support/descriptor.hpp"
#include "tools/common/affinity.hpp"
#include "tools/common/buffer.hpp"
#include "tools/common/events.hpp"
#include "tools/common/program.hpp"

namespace {

constexpr double kSeconds = 0.5;
constexpr std::size_t kPingPongs = 100'000;

// Both processes have these at the same addresses, since one is a fork of the other.
struct Buffers {
  explicit Buffers(std::size_t bytes) : size(bytes), source(bytes), sink(bytes) {}

  void write_to(pid_t peer) const {
    const iovec local{source.start(), size};
    const iovec remote{sink.start(), size};
    support::checked(process_vm_writev(peer, &local, 1, &remote, 1, 0), "process_vm_writev");
  }

  std::size_t size;
  client::Pages source;
  client::Pages sink;
};

template <typename Copy>
double megabytes_per_second(std::size_t size, Copy copy) {
  copy();
  const auto start = client::Clock::now();
  double copies = 0;
  for (; client::seconds_since(start) < kSeconds; ++copies) copy();
  return copies * static_cast<double>(size) / client::seconds_since(start) / 1e6;
}

double ping_pong(const Buffers& buffers, pid_t peer, bool starts) {
  const std::atomic_ref<std::byte> incoming(buffers.sink.start()[buffers.size - 1]);
  std::vector<double> samples(kPingPongs);
  for (std::size_t round = 0; round < kPingPongs; ++round) {
    const auto mark = static_cast<std::byte>(round % 255 + 1);
    const auto start = client::Clock::now();
    buffers.source.start()[buffers.size - 1] = mark;
    if (starts) buffers.write_to(peer);
    while (incoming.load(std::memory_order_acquire) != mark) {
    }
    if (!starts) buffers.write_to(peer);
    samples[round] = client::seconds_since(start) / 2 * 1e6;
  }
  std::ranges::nth_element(samples, samples.begin() + kPingPongs / 2);
  return samples[kPingPongs / 2];
}

void measure(int argc, char** argv) {
  if (argc != 5) client::refuse("usage: machine_limits TEST BYTES CPU CPU");
  const std::string test = argv[1];
  client::require_one_of(test, "test", {"writev-latency", "writev-bandwidth", "memcpy-bandwidth"});
  const Buffers buffers(client::parse_number(argv[2], "BYTES", 1, 1U << 30));
  // Where Yama allows a copy only into descendants, the child may then write back.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);

  const pid_t child = support::checked(fork(), "fork");
  client::pin_to_cpu(client::parse_number(argv[child == 0 ? 4 : 3], "CPU", 0, CPU_SETSIZE - 1));
  std::memset(buffers.source.start(), 1, buffers.size);
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (test == "writev-latency") ping_pong(buffers, getppid(), false);
    pause();
  }
  double figure = 0;
  if (test == "writev-latency") {
    figure = ping_pong(buffers, child, true);
  } else if (test == "writev-bandwidth") {
    figure = megabytes_per_second(buffers.size, [&] { buffers.write_to(child); });
  } else {
    figure = megabytes_per_second(buffers.size, [&] {
      std::memcpy(buffers.sink.start(), buffers.source.start(), buffers.size);
      std::atomic_signal_fence(std::memory_order_seq_cst);
    });
  }
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  client::say("{:.3f}", figure);
}

}  // namespace

int main(int argc, char** argv) {
  return client::run_program("machine_limits", argc, argv, measure);
}
