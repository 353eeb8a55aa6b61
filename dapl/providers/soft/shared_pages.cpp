#include "dapl/providers/soft/shared_pages.hpp"

#include <pthread.h>

#include <algorithm>
#include <mutex>

#include "dapl/providers/soft/memory.hpp"
#include "support/log.hpp"
#include "support/thread.hpp"

namespace dapl::soft {

struct SharedPages::Process {
  std::mutex mutex;                  // guards every SharedPages; taken before any IA's lock
  std::vector<SharedPages*> in_use;  // those that have regions
  std::vector<AreaCopy> for_child;   // during a fork
  pid_t id = getpid();

  // A child starts afresh, even if its fork began before the handlers were registered.
  void forget_parent() {
    if (id != getpid()) new (this) Process;
  }
};

// No IA and no peer copies while it lives. Any region may cover the pages that move, and a copy by
// the kernel would end in the old ones.
class SharedPages::Standstill {
 public:
  Standstill() {
    for_each_lock([](support::Lock& lock) { lock.lock(); });
    for (SharedPages* each : all_) {
      each->memory_.keys.set_paused(true);
      DirectAccess* const peers = each->memory_.direct_access;
      each->has_stopped_peer_ = peers != nullptr && !peers->await_copies();
    }
  }
  ~Standstill() {
    for (SharedPages* each : all_) each->memory_.keys.set_paused(false);
    for_each_lock([](support::Lock& lock) { lock.unlock(); });
  }
  Standstill(const Standstill&) = delete;
  Standstill& operator=(const Standstill&) = delete;

 private:
  // IAs may share one.
  template <typename Action>
  void for_each_lock(Action action) {
    const auto lock_of = [](const SharedPages* pages) { return &pages->memory_.lock; };
    for (auto each = all_.begin(); each != all_.end(); ++each) {
      support::Lock* const lock = lock_of(*each);
      if (std::ranges::find(all_.begin(), each, lock, lock_of) == each) action(*lock);
    }
  }

  const std::vector<SharedPages*>& all_ = process().in_use;
};

// Never destroyed: other threads may still make calls while the program exits.
SharedPages::Process& SharedPages::process() {
  static Process* const state = [] {
    auto* created = new Process;
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    return created;
  }();
  return *state;
}

SharedPages::SharedPages(Memory& memory) : memory_(memory) { process().forget_parent(); }

std::uint64_t SharedPages::add(std::uint32_t key, const PageRange& pages) {
  const std::lock_guard held(process().mutex);
  if (regions_ == 0) process().in_use.push_back(this);
  ++regions_;
  if (!file_.can_take(pages)) return 0;

  const Standstill standstill;
  const std::uint64_t slot = file_.move_in(pages);
  if (slot == 0) return 0;
  try {
    keys_.emplace(slot, key);
  } catch (const std::bad_alloc&) {
    file_.move_out(slot);
    return 0;
  }
  publish(key, 0, slot);
  return slot;
}

void SharedPages::remove(std::uint64_t slot) {
  const std::lock_guard held(process().mutex);
  if (keys_.erase(slot) != 0) {
    const Standstill standstill;
    file_.move_out(slot, [this](const PageRange& in_file) { return is_exposed(in_file); });
  }
  if (--regions_ == 0) std::erase(process().in_use, this);
}

// The key may be gone, since a free erases it first.
void SharedPages::publish(std::uint32_t key, std::uint64_t slot, std::uint64_t offset) {
  const Grant* const grant = memory_.keys.find(key);
  if (grant != nullptr && grant->shared_offset == slot) memory_.keys.set_shared_offset(key, offset);
}

bool SharedPages::is_exposed(const PageRange& in_file) const {
  return has_stopped_peer_ && memory_.direct_access->is_copying(in_file);
}

// Forking

// Parent and child would see each other's stores. No copy for the child can be of the same moment
// as the rest of its memory, so the pages become private, and the kernel does it.
void SharedPages::before_fork() {
  process().forget_parent();
  process().mutex.lock();
  const auto shares = [](const SharedPages* pages) { return !pages->keys_.empty(); };
  if (std::ranges::none_of(process().in_use, shares)) return;
  const support::CancelState uncancellable(PTHREAD_CANCEL_DISABLE);
  const Standstill standstill;
  for (SharedPages* each : process().in_use) each->stop_sharing(process().for_child);
}

void SharedPages::stop_sharing(std::vector<AreaCopy>& for_child) {
  std::erase_if(keys_, [this](const auto& share) {
    const auto [slot, key] = share;
    if (is_exposed({slot, slot + PageFile::kSlotSize})) return false;
    publish(key, slot, 0);
    file_.move_out(slot);
    return true;
  });
  // The rest stay shared, or what a stopped peer is writing to them would be lost.
  const std::size_t first = for_child.size();
  try {
    for (const auto& [slot, key] : keys_) file_.plan_copies(slot, for_child);
    for (std::size_t i = first; i < for_child.size(); ++i) for_child[i].take(file_.descriptor());
  } catch (const std::exception& error) {
    support::log_warning("a child shares registered pages with its parent: {}", error.what());
    while (for_child.size() > first) for_child.pop_back();
  }
}

void SharedPages::after_fork_in_parent() {
  process().for_child.clear();
  process().mutex.unlock();
}

void SharedPages::after_fork_in_child() {
  try {
    for (AreaCopy& copy : process().for_child) copy.replace_area();
  } catch (const std::exception& error) {
    support::log_warning("a child shares registered pages with its parent: {}", error.what());
  }
  process().id = 0;  // a child in a new PID namespace may have its parent's
  after_fork_in_parent();
}

}  // namespace dapl::soft
