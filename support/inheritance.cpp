#include "support/inheritance.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bitset>
#include <mutex>

namespace support {
namespace {

// Linux's default for fs.nr_open. Only the pages in use become resident.
constexpr int kMostDescriptors = 1 << 20;

constinit std::atomic<bool> withholding{false};
// Held across fork, which copies descriptors and memory at different moments.
constinit std::mutex withheld_mutex;
constinit std::bitset<kMostDescriptors> withheld;
constinit int withheld_end = 0;

void set_withheld(int fd, bool value) {
  if (fd < 0 || fd >= kMostDescriptors || !withholding.load(std::memory_order_relaxed)) return;
  const std::lock_guard held(withheld_mutex);
  withheld[fd] = value;
  withheld_end = std::max(withheld_end, fd + 1);
}

void close_withheld() {
  for (int fd = 0; fd < withheld_end; ++fd) {
    if (withheld[fd]) syscall(SYS_close, fd);
    withheld[fd] = false;
  }
  withheld_mutex.unlock();
}

}  // namespace

void withhold_descriptors_from_children() {
  pthread_atfork([] { withheld_mutex.lock(); }, [] { withheld_mutex.unlock(); }, close_withheld);
  withholding = true;
}

void withhold(int fd) { set_withheld(fd, true); }

void stop_withholding(int fd) { set_withheld(fd, false); }

}  // namespace support
