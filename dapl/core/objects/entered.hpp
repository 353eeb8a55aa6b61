// The two ways from a handle to its object. The registry found this library through the handle, so
// it is one of our cells, though perhaps freed or of another type.
#pragma once

#include "dapl/core/objects/handle.hpp"

namespace dapl {

enum class Stay : std::uint8_t {
  Any,
  Brief,  // a post or a dequeue, which never releases the lock
};

// Holds the lock that a handle names, and no other.
template <typename T, Stay kStay = Stay::Any>
class Entered {
 public:
  [[gnu::always_inline]] explicit Entered(DAT_HANDLE handle, Kind kind = T::kKind) {
    enter(*static_cast<Cell*>(handle), kind);
  }
  // Takes over `held`, the lock that the handle named a moment ago.
  [[gnu::always_inline]] Entered(DAT_HANDLE handle, support::Lock& held) {
    Cell& cell = *static_cast<Cell*>(handle);
    if (!keep(cell, T::kKind, held)) enter(cell, T::kKind);
  }
  // The object may have come under another lock while a wait had released this one.
  [[gnu::always_inline]] ~Entered() {
    if (cell_ != nullptr) unlock(*cell_->lock.load(std::memory_order_relaxed));
  }
  Entered(const Entered&) = delete;
  Entered& operator=(const Entered&) = delete;

  explicit operator bool() const { return cell_ != nullptr; }
  T& operator*() const { return cell_->object<T>(); }
  T* operator->() const { return &**this; }

 private:
  [[gnu::always_inline]] static void unlock(support::Lock& lock) {
    kStay == Stay::Brief ? lock.unlock_brief() : lock.unlock();
  }
  [[gnu::always_inline]] bool keep(Cell& cell, Kind kind, support::Lock& held) {
    if (cell.holds(kind, &held)) {
      cell_ = &cell;
      return true;
    }
    unlock(held);
    return false;
  }
  // Groups may merge while this waits.
  [[gnu::always_inline]] void enter(Cell& cell, Kind kind) {
    for (;;) {
      support::Lock& lock = *cell.lock.load(std::memory_order_acquire);
      if (!(kStay == Stay::Brief ? lock.acquire_brief() : lock.acquire())) return;
      const bool moved = cell.lock.load(std::memory_order_relaxed) != &lock;
      if (keep(cell, kind, lock) || !moved) return;
    }
  }

  Cell* cell_ = nullptr;
};

// Holds the lock of a handle's IA, under which no other thread makes, frees or moves an object.
class InControl {
 public:
  InControl(DAT_HANDLE handle, Kind kind) {
    const Cell& cell = *static_cast<Cell*>(handle);
    support::Lock& lock = *cell.ia_lock.load(std::memory_order_acquire);
    if (!lock.acquire()) return;
    held_ = std::unique_lock(lock, std::adopt_lock);
    if (!cell.holds_in_ia(kind, &lock)) held_.unlock();
  }

  explicit operator bool() const { return held_.owns_lock(); }

 private:
  std::unique_lock<support::Lock> held_;
};

}  // namespace dapl
