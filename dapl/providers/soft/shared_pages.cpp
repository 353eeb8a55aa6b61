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

// Of pages that move while no IA runs.
constexpr std::uint64_t kStandstillBytes = 128 * 1024;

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
  Arrival(const Registration& region, const PageRange& pages);
  ~Arrival();
  Arrival(const Arrival&) = delete;
  Arrival& operator=(const Arrival&) = delete;

  const PageRange pages;
  PageRange in_use{UINT64_MAX, 0};  // spans those that other regions cover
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

  support::Lock lock;                 // short; guards the next four
  support::List<SharedPages> in_use;  // those that have regions
  support::List<Arrival> arrivals;
  std::uint32_t pauses = 0;
  bool forking = false;  // meanwhile no region comes or goes
  // Held while pages leave a file: until then, they are private in name only.
  std::mutex files;
  std::vector<AreaCopy> for_child;  // during a fork
  pid_t id = getpid();
};

SharedPages::Arrival::Arrival(const Registration& region, const PageRange& pages) : pages(pages) {
  Process& all = process();
  const std::lock_guard held(all.lock);
  all.await_way_to(pages);
  all.arrivals.push_back(*this);
  for (const SharedPages& each : all.in_use) {
    for (const Registration& other : each.regions_) {
      if (&other == &region || !overlap(other.bytes_, pages)) continue;
      in_use = {std::min(in_use.begin, other.bytes_.begin), std::max(in_use.end, other.bytes_.end)};
    }
  }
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
  Standstill() : held_(all_.lock) {
    for_each_lock([](auto& lock) { lock.lock(); });
  }
  ~Standstill() {
    for (SharedPages& each : all_.in_use) each.loop_.mutex().unlock();
    for_each_group_lock([](support::Lock& lock) { lock.unlock(); });
    for_each_ia_lock([](support::Lock& lock) { lock.unlock(); });
  }
  Standstill(const Standstill&) = delete;
  Standstill& operator=(const Standstill&) = delete;

  // Whether a service thread may store to these pages all the same, as it waits for a lock.
  bool misses(const PageRange& pages) const {
    bool missed = false;
    for_each_lock([&](const auto& lock) { missed |= lies_in(pages, lock); });
    return missed;
  }

 private:
  template <typename Action>
  void for_each_lock(Action action) const {
    for_each_ia_lock(action);
    for_each_group_lock(action);
    for (SharedPages& each : all_.in_use) action(each.loop_.mutex());
  }

  // IAs may share one.
  template <typename Action>
  void for_each_ia_lock(Action action) const {
    for (auto each = all_.in_use.begin(); each != all_.in_use.end(); ++each) {
      support::Lock& lock = each->memory_.lock;
      const auto has_it = [&lock](const SharedPages& other) {
        return &other.memory_.lock == &lock;
      };
      if (std::none_of(all_.in_use.begin(), each, has_it)) action(lock);
    }
  }

  template <typename Action>
  void for_each_group_lock(Action action) const {
    for (const SharedPages& each : all_.in_use) {
      for (const Group& group : each.groups_.all) action(group.strand().lock());
    }
  }

  Process& all_ = process();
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
  process().forget_parent();
}

// Regions

SharedPages::Registration::Registration(SharedPages& owner, std::uint32_t key, const Grant& grant)
    : owner_(owner), bytes_{grant.address, grant.address + grant.length} {
  Process& all = process();
  {
    const std::lock_guard held(all.lock);
    all.await_way_to(bytes_);
    if (owner.regions_.empty()) {
      all.in_use.push_back(owner);
      owner.memory_.keys.set_paused(all.pauses != 0);
    }
    owner.regions_.push_back(*this);
  }
  // Nothing keeps a peer that has the file from doing either.
  constexpr transport::Access kBoth = transport::kRemoteRead | transport::kRemoteWrite;
  const PageRange pages = whole_pages(grant.address, grant.length);
  if ((grant.access & kBoth) != kBoth || pages.size() == 0) return;
  try {
    slot_ = owner.move_in(*this, key, pages);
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
  const auto is_last = [this] { return &owner_.regions_.front() == &owner_.regions_.back(); };
  all.await([&] { return !all.forking && (owner_.visitors_ == 0 || !is_last()); });
  unlink();
  if (owner_.regions_.empty()) owner_.unlink();
}

// Returns their slot, or 0 if they stay private.
std::uint64_t SharedPages::move_in(const Registration& region, std::uint32_t key,
                                   const PageRange& pages) {
  const Arrival arrival(region, pages);
  std::unique_lock files(process().files);
  const std::uint64_t slot = file_.reserve(pages);
  if (slot == 0) return 0;
  try {
    files.unlock();
    copy_in(pages, slot, arrival.in_use);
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

// An IA may store to the pages that are `in_use` by other regions. So it may to the first and the
// last, if the program has rounded a range of the heap out to whole pages.
void SharedPages::copy_in(const PageRange& pages, std::uint64_t slot, const PageRange& in_use) {
  const PageFile::Mover mover(file_, pages, slot);
  std::optional<Pause> pause;
  if (overlap(in_use, pages)) pause.emplace().await_copies(pages);
  const std::uint64_t step = std::max(kStandstillBytes, kPageSize);
  for (std::uint64_t at = pages.begin; at < pages.end;) {
    PageRange part{at, std::min(at + step, pages.end)};
    if (at == pages.begin || part.end == pages.end || overlap(part, in_use)) {
      const Standstill standstill;
      if (standstill.misses(part)) throw std::runtime_error("they hold an IA's lock");
      mover.move(part);
    } else {
      part.end = std::min(at + PageFile::Mover::longest_part(), pages.end - kPageSize);
      if (in_use.begin > at) part.end = std::min(part.end, in_use.begin & -kPageSize);
      mover.move(part);
    }
    at = part.end;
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
  all.id = 0;  // a child in a new PID namespace may have its parent's
  all.files.unlock();
}

}  // namespace dapl::soft
