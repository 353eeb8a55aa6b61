#include "dapl/core/objects/handle.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <deque>
#include <new>
#include <vector>

#include "dapl/transport/error.hpp"
#include "support/cache_lines.hpp"
#include "support/inheritance.hpp"

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) static_cast<void>(0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) static_cast<void>(0)
#endif

namespace dapl {
namespace {

// A freed handle is not reused before this many other objects of its type were created.
constexpr std::size_t kQuarantine = 64;

struct CountedLock : support::Lock {
  std::size_t shares = 0;
};

// An open may itself be waiting for the fork, in pthread_atfork or under a signal handler.
constexpr std::chrono::seconds kLongestWaitForOpen{5};

struct ProcessState {
  std::timed_mutex opening;
  std::mutex mutex;
  // The process in which this state is whole. Fork skips the handlers that were registered after
  // it began, so the child's handler has to claim it.
  pid_t owner = getpid();
  bool fork_holds_opening = false;
  std::deque<CountedLock> locks;
  std::vector<CountedLock*> free_locks;
  std::vector<void*> chunks;  // keeps them reachable for leak checkers
};

ProcessState& process_state();

void before_fork() {
  ProcessState& state = process_state();
  // ThreadSanitizer does not see a wait by the steady clock.
  const auto deadline = std::chrono::system_clock::now() + kLongestWaitForOpen;
  const bool idle = state.owner == getpid() && state.opening.try_lock_until(deadline);
  state.mutex.lock();
  state.fork_holds_opening = idle;
}

void after_fork() {
  ProcessState& state = process_state();
  if (state.fork_holds_opening) state.opening.unlock();
  state.mutex.unlock();
}

void after_fork_in_child() {
  ProcessState& state = process_state();
  for (CountedLock& lock : state.locks) lock.abandon();
  state.free_locks.clear();
  state.owner = state.fork_holds_opening ? getpid() : 0;
  after_fork();
}

// Never destroyed: other threads may still make calls while the program exits.
ProcessState& process_state() {
  static ProcessState* const state = [] {
    auto* created = new ProcessState;
    support::withhold_descriptors_from_children();
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
    return created;
  }();
  return *state;
}

}  // namespace

const char* name_of(Kind kind) {
  static constexpr std::array<const char*, kKindCount + 1> kNames = {
      "CR", "EP", "EVD", "IA", "LMR", "PSP", "PZ", "RMR", "RSP", "CNO", "SRQ", "CSP", "object"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::mutex& process_mutex() { return process_state().mutex; }

std::timed_mutex& opening_mutex() { return process_state().opening; }

void require_clean_fork() {
  if (process_state().owner == getpid()) return;
  throw Error(failure(DAT_INVALID_STATE), "{}", support::kForkedDuringOpen);
}

Cell& CellPool::take() {
  const std::lock_guard held(process_mutex());
  while (free_count_ <= kQuarantine) add_chunk();
  Cell& cell = *oldest_;
  oldest_ = cell.next_free;
  --free_count_;
  ASAN_UNPOISON_MEMORY_REGION(&cell + 1, object_size_);
  return cell;
}

void CellPool::give_back(Cell& cell) {
  ASAN_POISON_MEMORY_REGION(&cell + 1, object_size_);
  const std::lock_guard held(process_mutex());
  append(cell);
}

void CellPool::append(Cell& cell) {
  cell.next_free = nullptr;
  (free_count_++ == 0 ? oldest_ : newest_->next_free) = &cell;
  newest_ = &cell;
}

// New cells go to the front: they have never been a handle, so they are the oldest.
void CellPool::add_chunk() {
  using support::kCacheLine;
  const std::size_t stride = (sizeof(Cell) + object_size_ + kCacheLine - 1) & ~(kCacheLine - 1);
  void*& chunk = process_state().chunks.emplace_back();
  chunk = operator new (stride* kQuarantine, std::align_val_t{kCacheLine});
  for (std::size_t index = 0; index < kQuarantine; ++index) {
    auto* cell = new (static_cast<std::byte*>(chunk) + index * stride) Cell{};
    cell->withdraw();
    cell->pool = this;
    cell->next_free = oldest_;
    oldest_ = cell;
    if (free_count_++ == 0) newest_ = cell;
  }
}

SharedLock::SharedLock() {
  ProcessState& state = process_state();
  const std::lock_guard held(state.mutex);
  // Whoever gave a lock back may still hold it, and be waiting for one that the caller holds.
  std::vector<CountedLock*>& spare = state.free_locks;
  const auto found = std::find_if(spare.rbegin(), spare.rend(),
                                  [](const CountedLock* lock) { return lock->is_free(); });
  if (found != spare.rend()) {
    std::swap(*found, spare.back());
  } else {
    // Room for every lock, so that the destructor never allocates.
    if (spare.capacity() <= state.locks.size()) spare.reserve(2 * state.locks.size() + 1);
    spare.push_back(&state.locks.emplace_back());
  }
  spare.back()->shares = 1;
  lock_ = spare.back();
  spare.pop_back();
}

SharedLock::SharedLock(support::Lock& held) : lock_(&held) {
  const std::lock_guard guard(process_mutex());
  ++static_cast<CountedLock*>(lock_)->shares;
}

SharedLock::~SharedLock() {
  const std::lock_guard held(process_mutex());
  auto* counted = static_cast<CountedLock*>(lock_);
  if (--counted->shares != 0) return;
  counted->allow_overtaking(false);
  process_state().free_locks.push_back(counted);
}

}  // namespace dapl
