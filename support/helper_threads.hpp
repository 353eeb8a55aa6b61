// Threads for calls that the kernel may keep waiting for a peer, and that nothing can interrupt.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>

#include "support/event_loop.hpp"

namespace support {

// They start on demand, with every signal blocked, and end when idle. Nobody waits for them: a call
// that is under way outlives this object.
class HelperThreads {
 public:
  // Further calls wait their turn. So it takes 64 silent peers to hold up one that answers.
  static constexpr std::size_t kMostThreads = 256;
  static constexpr std::size_t kMostCallsForOnePeer = 4;

  HelperThreads();
  ~HelperThreads();
  HelperThreads(const HelperThreads&) = delete;
  HelperThreads& operator=(const HelperThreads&) = delete;

 private:
  friend class Errand;
  struct Job;
  class Pool;

  std::shared_ptr<Pool> pool_;
};

// One call on a helper thread. Like a Task, it is made and destroyed under its strand's lock.
class Errand {
 public:
  // Runs with no lock, and does not throw. It owns all that it uses, which it may be the last to
  // release.
  using Call = std::function<int()>;
  // A handler of the strand. By then the call has been destroyed.
  using Done = std::function<void(int result)>;

  // `peer` is any bytes that name whom the call may wait for. Throws if there can be no thread.
  Errand(HelperThreads& threads, const Strand& strand, std::span<const std::byte> peer, Call call,
         Done done);
  ~Errand() { withdraw(); }
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;

  // Returns whether the call had yet to start. If so, neither it nor the handler will run.
  bool withdraw_if_waiting();

 private:
  void withdraw();

  std::shared_ptr<HelperThreads::Pool> pool_;
  std::shared_ptr<HelperThreads::Job> job_;
  Task report_;
};

}  // namespace support
