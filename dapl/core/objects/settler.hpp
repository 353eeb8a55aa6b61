// Work that needs the IA's lock, or that must not run inside the transport's call that led to it.
#pragma once

#include <atomic>
#include <mutex>

#include "dapl/core/objects/object.hpp"

namespace dapl {

class Settler;

// Destroyed under the IA's lock.
class Unsettled : public Hook<Unsettled> {
 public:
  Unsettled(const Unsettled&) = delete;
  Unsettled& operator=(const Unsettled&) = delete;

 protected:
  explicit Unsettled(Settler& settler) : settler_(settler) {}
  ~Unsettled();

  // Under any lock: has settle() called soon, with the IA's.
  void defer();

 private:
  friend Settler;
  virtual void settle() = 0;

  Settler& settler_;
};

// Every control call settles before and after its work. The service thread does if none comes.
class Settler {
 public:
  explicit Settler(support::EventLoop& loop) : task_(loop, [this] { settle(); }) {}

  // Under the IA's lock. Oldest first.
  void settle() {
    if (any_.load()) settle_all();
  }

 private:
  friend Unsettled;
  void settle_all();
  Unsettled* take_oldest();

  std::mutex mutex_;
  HookedList<Unsettled, Unsettled> waiting_;
  std::atomic<bool> any_ = false;
  support::Task task_;
};

}  // namespace dapl
