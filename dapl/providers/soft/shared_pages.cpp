#include "dapl/providers/soft/shared_pages.hpp"

#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <stdexcept>

#include "dapl/providers/soft/group.hpp"
#include "dapl/providers/soft/memory.hpp"
#include "support/log.hpp"
#include "support/thread.hpp"

namespace dapl::soft {
namespace {

// A thread that waits for an event loop's mutex does not show it, so some rests are unasked.
constexpr std::uint32_t kMostStepsInARow = 4;
constexpr std::chrono::milliseconds kLongestRest{1};

bool overlap(const PageRange& one, const PageRange& other) {
  return one.begin < other.end && other.begin < one.end;
}

template <typename Object>
bool lies_in(const PageRange& pages, const Object& object) {
  const auto begin = reinterpret_cast<std::uintptr_t>(&object);
  return overlap(pages, {begin, begin + sizeof object});
}

}  // namespace

// Pages that are on their way into a file. A region that overlaps them waits, and so does a fork.
class SharedPages::Arrival : public support::ListHook {
 public:
  explicit Arrival(const PageRange& pages);
  ~Arrival();
  Arrival(const Arrival&) = delete;
  Arrival& operator=(const Arrival&) = delete;

  const PageRange pages;
};

// The order of locks is `files`, `lock`, and then any IA's.
struct SharedPages::Process {
  // With `lock`, which it releases while it waits. These waits are rare.
  template <typename Condition>
  void await(Condition holds) {
    await_unlocked(lock, [&](support::Clock::duration) { return holds(); });
  }

  void await_way_to(const PageRange& bytes) {
    const auto is_in_the_way = [&](const Arrival& other) { return overlap(other.pages, bytes); };
    await(
        [&] { return !forking && std::none_of(arrivals.begin(), arrivals.end(), is_in_the_way); });
  }

  // A child starts afresh, even if its fork began before the handlers were registered.
  void forget_parent() {
    if (id != getpid()) new (this) Process;
  }

  support::Lock lock;  // short; guards the next five
  TaggedList<SharedPages, OpenTag> open;
  TaggedList<SharedPages, InUseTag> in_use;  // those that have regions
  support::List<Arrival> arrivals;
  std::uint32_t pauses = 0;
  bool forking = false;  // meanwhile no region comes or goes
  // Held while pages leave a file, since they are private in name only until then, and during a
  // standstill.
  support::Lock files;
  std::vector<AreaCopy> for_child;  // during a fork
  pid_t id = getpid();
};

SharedPages::Arrival::Arrival(const PageRange& pages) : pages(pages) {
  Process& all = process();
  const std::lock_guard held(all.lock);
  all.await_way_to(pages);
  all.arrivals.push_back(*this);
}

SharedPages::Arrival::~Arrival() {
  const std::lock_guard held(process().lock);
  unlink();
}

// Peers start no copy while it lives, and use the rings. Any IA's region may cover the pages that
// move, and a copy by the kernel would end in the old ones.
class SharedPages::Pause {
 public:
  Pause() {
    const std::lock_guard held(all_.lock);
    if (all_.pauses++ == 0) set_paused(true);
  }
  ~Pause() {
    const std::lock_guard held(all_.lock);
    if (--all_.pauses == 0) set_paused(false);
  }
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;

  // Waits for the copies that had begun. Returns false if one's peer is stopped.
  bool await_copies(const PageRange& pages) const {
    bool over = true;
    const std::lock_guard held(all_.lock);
    for (SharedPages& each : all_.in_use) {
      if (each.memory_.direct_access == nullptr) continue;
      ++each.visitors_;
      {
        const support::Unlocked unlocked(all_.lock);
        over &= await_peers(each.memory_, pages) == Copies::Over;
      }
      --each.visitors_;
    }
    return over;
  }

 private:
  static Copies await_peers(Memory& memory, const PageRange& pages) {
    Copies copies{};
    const std::lock_guard held(memory.lock);
    await_unlocked(memory.lock, [&](support::Clock::duration waited) {
      copies = memory.direct_access->pause_copies(pages, waited);
      return copies != Copies::UnderWay;
    });
    return copies;
  }

  void set_paused(bool paused) {
    for (SharedPages& each : all_.in_use) each.memory_.keys.set_paused(paused);
  }

  Process& all_ = process();
};

// No IA runs while it lives. Process::lock makes this the only thread to hold several IAs' locks.
class SharedPages::Standstill {
 public:
  Standstill() : files_(all_.files), held_(all_.lock) {
    for_each_lock([](auto& lock) { lock.lock(); });
  }
  ~Standstill() {
    for (SharedPages& each : all_.open) each.loop_.mutex().unlock();
    for_each_group_lock([](support::Lock& lock) { lock.unlock(); });
    for_each_ia_lock([](support::Lock& lock) { lock.unlock(); });
  }
  Standstill(const Standstill&) = delete;
  Standstill& operator=(const Standstill&) = delete;

  // Whether another thread may store to these pages all the same: as it waits for a lock, or to a
  // key table, which needs none of these.
  bool misses(const PageRange& pages) const {
    bool missed = false;
    for_each_lock([&](const auto& lock) { missed |= lies_in(pages, lock); });
    for (const SharedPages& each : all_.open) missed |= lies_in(pages, each.memory_.keys);
    return missed;
  }

  bool holds_up_a_thread() const {
    bool wanted = all_.files.wanted() || all_.lock.wanted();
    const auto look = [&wanted](const support::Lock& lock) { wanted |= lock.wanted(); };
    for_each_ia_lock(look);
    for_each_group_lock(look);
    return wanted;
  }

 private:
  template <typename Action>
  void for_each_lock(Action action) const {
    for_each_ia_lock(action);
    for_each_group_lock(action);
    for (SharedPages& each : all_.open) action(each.loop_.mutex());
  }

  // IAs may share one.
  template <typename Action>
  void for_each_ia_lock(Action action) const {
    for (auto each = all_.open.begin(); each != all_.open.end(); ++each) {
      support::Lock& lock = each->memory_.lock;
      const auto has_it = [&lock](const SharedPages& other) {
        return &other.memory_.lock == &lock;
      };
      if (std::none_of(all_.open.begin(), each, has_it)) action(lock);
    }
  }

  template <typename Action>
  void for_each_group_lock(Action action) const {
    for (const SharedPages& each : all_.open) {
      for (const Group& group : each.groups_.all) action(group.strand().lock());
    }
  }

  Process& all_ = process();
  const std::lock_guard<support::Lock> files_;
  const std::lock_guard<support::Lock> held_;
};

// Never destroyed: other threads may still make calls while the program exits.
SharedPages::Process& SharedPages::process() {
  static Process* const state = [] {
    alignas(Process) static std::array<std::byte, sizeof(Process)> in_no_region;
    auto* created = new (in_no_region.data()) Process;
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    return created;
  }();
  return *state;
}

SharedPages::SharedPages(Memory& memory, Groups& groups, support::EventLoop& loop)
    : memory_(memory), groups_(groups), loop_(loop) {
  Process& all = process();
  all.forget_parent();
  const std::lock_guard held(all.lock);
  all.open.push_back(*this);
}

void SharedPages::close() {
  const std::lock_guard held(process().lock);
  TaggedHook<OpenTag>::unlink();
}

// Regions

SharedPages::Registration::Registration(SharedPages& owner, std::uint32_t key, const Grant& grant)
    : owner_(owner) {
  Process& all = process();
  {
    const std::lock_guard held(all.lock);
    all.await_way_to({grant.address, grant.address + grant.length});
    if (owner.regions_++ == 0) {
      all.in_use.push_back(owner);
      owner.memory_.keys.set_paused(all.pauses != 0);
    }
  }
  // Nothing keeps a peer that has the file from doing either.
  constexpr transport::Access kBoth = transport::kRemoteRead | transport::kRemoteWrite;
  const PageRange pages = whole_pages(grant.address, grant.length);
  if ((grant.access & kBoth) != kBoth || pages.size() == 0) return;
  try {
    slot_ = owner.move_in(key, pages);
  } catch (const std::exception&) {
    leave();
    throw;
  }
}

SharedPages::Registration::~Registration() {
  if (slot_ != 0) {
    const std::lock_guard held(process().files);
    if (owner_.keys_.erase(slot_) != 0) owner_.move_out(slot_);
  }
  leave();
}

void SharedPages::Registration::leave() {
  Process& all = process();
  const std::lock_guard held(all.lock);
  all.await([&] { return !all.forking && (owner_.visitors_ == 0 || owner_.regions_ > 1); });
  if (--owner_.regions_ == 0) owner_.TaggedHook<InUseTag>::unlink();
}

// Returns their slot, or 0 if they stay private.
std::uint64_t SharedPages::move_in(std::uint32_t key, const PageRange& pages) {
  const Arrival arrival(pages);
  std::unique_lock files(process().files);
  const std::uint64_t slot = file_.reserve(pages);
  if (slot == 0) return 0;
  try {
    files.unlock();
    copy_in(pages, slot);
    files.lock();
    keys_.emplace(slot, key);
  } catch (const std::exception& error) {
    support::log_trace("the pages at {:#x} stay private: {}", pages.begin, error.what());
    if (!files) files.lock();
    move_out(slot);
    return 0;
  }
  memory_.keys.replace_shared_offset(key, 0, slot);
  return slot;
}

// An IA may store to any of the pages: another region may cover them, and in a span of the heap
// they may hold the library's own objects. Its threads get about half of the time if they want it.
void SharedPages::copy_in(const PageRange& pages, std::uint64_t slot) {
  const support::CancelState uncancellable(PTHREAD_CANCEL_DISABLE);
  PageFile::Mover mover(file_, pages, slot);
  const Pause pause;
  pause.await_copies(pages);
  for (std::uint32_t step = 1; !mover.done(); ++step) {
    support::Clock::duration rest{};
    {
      const Standstill standstill;
      if (standstill.misses(mover.next())) throw std::runtime_error("they hold an IA's lock");
      const auto start = support::Clock::now();
      mover.move_some();
      if (!mover.done() && (step % kMostStepsInARow == 0 || standstill.holds_up_a_thread())) {
        rest = std::min<support::Clock::duration>(support::Clock::now() - start, kLongestRest);
      }
    }
    std::this_thread::sleep_for(rest);
  }
}

// It loses no store of any thread, so the IAs run on.
void SharedPages::move_out(std::uint64_t slot) {
  const Pause pause;
  const bool exposed = is_exposed({slot, slot + PageFile::kSlotSize});
  file_.move_out(
      slot, [&pause](const PageRange& pages) { pause.await_copies(pages); },
      [this, exposed](const PageRange& in_file) { return exposed && is_exposed(in_file); });
}

bool SharedPages::is_exposed(const PageRange& in_file) const {
  if (memory_.direct_access == nullptr) return false;
  const std::lock_guard held(memory_.lock);
  return memory_.direct_access->is_copying(in_file);
}

// Forking

// Parent and child would see each other's stores. No copy for the child can be of the same moment
// as the rest of its memory, so the pages become private, and the kernel does it.
void SharedPages::before_fork() {
  Process& all = process();
  all.forget_parent();
  const support::CancelState uncancellable(PTHREAD_CANCEL_DISABLE);
  {
    const std::lock_guard held(all.lock);
    all.await([&all] { return !all.forking; });
    all.forking = true;
    all.await([&all] { return all.arrivals.empty(); });
  }
  all.files.lock();
  const auto shares = [](const SharedPages& pages) { return !pages.keys_.empty(); };
  if (std::none_of(all.in_use.begin(), all.in_use.end(), shares)) return;
  const Pause pause;
  const bool has_stopped_peer = !pause.await_copies(kAllPages);
  for (SharedPages& each : all.in_use) each.stop_sharing(has_stopped_peer, all.for_child);
}

void SharedPages::stop_sharing(bool has_stopped_peer, std::vector<AreaCopy>& for_child) {
  std::erase_if(keys_, [&](const auto& share) {
    const auto [slot, key] = share;
    if (has_stopped_peer && is_exposed({slot, slot + PageFile::kSlotSize})) return false;
    memory_.keys.replace_shared_offset(key, slot, 0);  // a free may have erased the key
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
  Process& all = process();
  all.for_child.clear();
  all.files.unlock();
  const std::lock_guard held(all.lock);
  all.forking = false;
}

void SharedPages::after_fork_in_child() {
  Process& all = process();
  try {
    for (AreaCopy& copy : all.for_child) copy.replace_area();
  } catch (const std::exception& error) {
    support::log_warning("a child shares registered pages with its parent: {}", error.what());
  }
  all.for_child = std::vector<AreaCopy>();
  all.id = 0;  // so it starts afresh: in a new PID namespace it may have its parent's
}

}  // namespace dapl::soft
