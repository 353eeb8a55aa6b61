// Handles. Each points at a cell that is never unmapped, so a stale one is safe to look at.
#pragma once

#include <dat2/udat.h>

#include <dat2/dat_registry.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include "support/lock.hpp"

namespace dapl {

using support::usually;

class Ia;
class CellPool;

// The values of DAT_HANDLE_TYPE, then the mark of a cell with no object.
enum class Kind : std::uint32_t { Cr, Ep, Evd, Ia, Lmr, Psp, Pz, Rmr, Rsp, Cno, Srq, Csp, Free };
inline constexpr std::size_t kKindCount = static_cast<std::size_t>(Kind::Free);

const char* name_of(Kind kind);

// The object follows its cell in memory. `provider` and the locks stay valid when it is gone.
struct alignas(16) Cell {
  std::atomic<const DAT_PROVIDER*> provider;  // first, where every registry looks for it
  std::atomic<support::Lock*> lock;           // its group's, or else its IA's
  std::atomic<std::uintptr_t> seal;  // the lock's address plus the kind, so one compare checks both
  std::atomic<support::Lock*> ia_lock;
  Ia* ia;
  DAT_CONTEXT context;
  CellPool* pool;
  Cell* next_free;

  Kind kind() const {
    return static_cast<Kind>(seal.load(std::memory_order_acquire) % alignof(support::Lock));
  }
  // These three need both of the cell's locks, and the last one `other` too.
  void publish(Kind kind) {
    seal.store(seal_of(kind, lock.load(std::memory_order_relaxed)), std::memory_order_release);
  }
  void withdraw() { publish(Kind::Free); }
  void change_lock(support::Lock& other) {
    lock.store(&other, std::memory_order_release);
    publish(kind());
  }

  // `held` is an IA's lock, and is locked, so a yes stays true until it is released.
  bool holds_in_ia(Kind wanted, const support::Lock* held) const {
    return kind() == wanted && ia_lock.load(std::memory_order_relaxed) == held;
  }
  // `held` is locked, so a yes stays true until it is released.
  bool holds(Kind wanted, const support::Lock* held) const {
    return usually(seal.load(std::memory_order_relaxed) == seal_of(wanted, held));
  }

  static std::uintptr_t seal_of(Kind kind, const support::Lock* lock) {
    return reinterpret_cast<std::uintptr_t>(lock) + static_cast<std::uintptr_t>(kind);
  }

  template <typename T>
  T& object() {
    return *std::launder(reinterpret_cast<T*>(this + 1));
  }
};

// NULL, IA numbers and the DAT_EVD_* markers lie below any address that Linux maps.
inline bool is_pointer(DAT_HANDLE handle) {
  return reinterpret_cast<std::uintptr_t>(handle) >= 0x10000;
}

// Cells of one size, reused oldest first so that a freed handle stays invalid for long.
class CellPool {
 public:
  constexpr explicit CellPool(std::size_t object_size) : object_size_(object_size) {}

  Cell& take();
  void give_back(Cell& cell);

 private:
  void add_chunk();
  void append(Cell& cell);

  std::size_t object_size_;
  std::size_t free_count_ = 0;
  Cell* oldest_ = nullptr;
  Cell* newest_ = nullptr;
};

template <typename T>
inline constinit CellPool cell_pool{sizeof(T)};

// A share of an IA's or a group's lock, which outlives its owner for the sake of stale handles. In
// a forked child every inherited lock refuses entry, so the child cannot disturb its parent's
// objects.
class SharedLock {
 public:
  SharedLock();
  // Another share of a lock that the caller holds.
  explicit SharedLock(support::Lock& held);
  SharedLock(const SharedLock&) = delete;
  SharedLock& operator=(const SharedLock&) = delete;
  ~SharedLock();

  support::Lock& get() const { return *lock_; }

 private:
  support::Lock* lock_;
};

// Guards what all IAs share. Held briefly, across fork, and never while posting or polling.
std::mutex& process_mutex();
// Held while a device opens, since rdma-core and the resolver then hold locks that a child would
// inherit. Fork waits for it.
std::timed_mutex& opening_mutex();
// Throws in a child that was forked with locks held.
void require_clean_fork();

}  // namespace dapl
