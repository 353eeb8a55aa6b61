// Threads for calls that the kernel may keep waiting for a peer, and that nothing can interrupt.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>

#include "support/event_loop.hpp"

namespace support {

// They start on demand and end when idle. The service thread starts them, so that they inherit its
// blocked signals, CPUs and priority. Nobody waits for them: a call that is under way outlives this
// object, which is made and destroyed under its strand's lock.
class HelperThreads {
 public:
  // Further calls wait their turn. A call counts until it returns, even without its errand.
  static constexpr std::size_t kMostThreads = 256;
  static constexpr std::size_t kMostCallsForOnePeer = 4;

  explicit HelperThreads(const Strand& strand);
  ~HelperThreads();
  HelperThreads(const HelperThreads&) = delete;
  HelperThreads& operator=(const HelperThreads&) = delete;

 private:
  friend class Errand;
  struct Job;
  class Pool;

  const Strand& strand_;
  std::shared_ptr<Pool> pool_;
  Task add_threads_;
};

// One call on a helper thread. It is made and destroyed under the lock of their strand.
class Errand {
 public:
  // Runs with no lock, and does not throw. It owns all that it uses, which it may be the last to
  // release.
  using Call = std::function<int()>;
  // A handler of the strand. By then the call has been destroyed. If there could be no thread to
  // make it, the result is EAGAIN.
  using Done = std::function<void(int result)>;

  // `peer` is any bytes that name whom the call may wait for.
  Errand(HelperThreads& threads, std::span<const std::byte> peer, Call call, Done done);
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
