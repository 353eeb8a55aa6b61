// An IA's service thread, and the three ways to have it run something.
//
// A handler runs on that thread with its strand's lock held. Watch, Timer and Task are made, used
// and destroyed under the same lock, on any thread; once destroyed, their handler is not called
// again. A handler may destroy the object that called it. An exception from a handler is logged.
#pragma once

#include <sys/epoll.h>

#include <atomic>
#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <unordered_map>

#include "support/descriptor.hpp"
#include "support/scheduling.hpp"
#include "support/strand.hpp"

namespace support {

using Clock = std::chrono::steady_clock;
using AutoUnlink = boost::intrusive::link_mode<boost::intrusive::auto_unlink>;
using ListHook = boost::intrusive::list_base_hook<AutoUnlink>;
template <typename Item>
using List = boost::intrusive::list<Item, boost::intrusive::constant_time_size<false>>;

// Calls `handler` with the ready EPOLL* bits of `fd`. Destroy it before closing `fd`.
// Another thread may have consumed the readiness, so a handler must never block.
class Watch {
 public:
  using Handler = std::function<void(std::uint32_t events)>;

  Watch(const Strand& strand, int fd, std::uint32_t events, Handler handler);
  ~Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  void modify(std::uint32_t events);
  // Until resume(), the kernel does nothing for it when `fd` gets ready, and modify() is not
  // called.
  void suspend();
  // Returns false, and stays suspended, if the kernel lacks the memory.
  [[nodiscard]] bool resume(std::uint32_t events);

 private:
  friend EventLoop;
  const Strand& strand_;
  std::shared_ptr<Handler> handler_;
  int fd_;
  std::uint64_t id_ = 0;
};

// Calls `handler` once per start(). Starting does not allocate.
class Timer : public boost::intrusive::set_base_hook<AutoUnlink> {
 public:
  // Asked when the time has come, without the strand's lock and under the loop's mutex. A delay
  // that is not zero replaces the deadline, and so disturbs no holder of that lock.
  using Postponer = std::function<Clock::duration()>;

  Timer(const Strand& strand, std::function<void()> handler, Postponer postponer = {});
  ~Timer() { cancel(); }
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  // Replaces an earlier deadline.
  void start(Clock::duration delay);
  void cancel();
  bool running() const { return running_; }

  bool operator<(const Timer& other) const { return deadline_ < other.deadline_; }

 private:
  friend EventLoop;
  const Strand& strand_;
  std::shared_ptr<std::function<void()>> handler_;
  Postponer postponer_;
  Clock::time_point deadline_;
  bool running_ = false;
};

// Calls `handler` soon after schedule(): at the end of the service thread's current turn, or of its
// next when scheduled from a Task.
class Task : public ListHook {
 public:
  Task(const Strand& strand, std::function<void()> handler);
  ~Task() { cancel(); }
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;

  // It does not allocate, and needs no lock from a caller who knows that the Task lives.
  void schedule();
  void cancel();

 private:
  friend EventLoop;
  const Strand& strand_;
  std::shared_ptr<std::function<void()>> handler_;
  std::atomic<bool> scheduled_{false};
};

// It is itself the strand of the lock that it is given.
class EventLoop : public Strand {
 public:
  explicit EventLoop(Lock& lock);
  // After every Watch, Timer and Task is gone.
  ~EventLoop() { stop(); }

  // Whether the thread keeps the CPUs and the scheduling class of the one that starts it.
  enum class Scheduling : std::uint8_t { Inherited, Own };

  // Starts the thread, with every signal blocked.
  void start(Scheduling scheduling = Scheduling::Inherited);
  // While it runs: keeps it off the CPUs that a peer is pinned to, unless its scheduling is
  // inherited.
  void leave_cpus_of(pid_t peer) const {
    if (own_scheduling_) own_scheduling_->leave_cpus_of(peer);
  }
  // Joins it, if it runs. Call this with no lock held.
  void stop();
  // Whoever holds it, after the locks of all strands, knows that the thread stores to no handler.
  std::mutex& mutex() { return mutex_; }

 private:
  friend Watch;
  friend Timer;
  friend Task;

  void run();
  template <typename Find, typename Take, typename... Args>
  bool run_next(Find find, Take take, Args... arguments);
  void run_watch(std::uint64_t id, std::uint32_t events);
  Timer* find_due_timer(Clock::time_point now);
  void run_due_timers();
  void run_tasks();
  void wake_by(Clock::time_point deadline);
  void control(int operation, int fd, std::uint32_t events, std::uint64_t id);

  const std::atomic<Lock*> own_lock_;
  Descriptor epoll_;
  Descriptor alarm_;
  Doorbell doorbell_;

  // Guards the rest. No lock is waited for under it.
  std::mutex mutex_;
  // By id, because an event may be fetched just before its Watch is destroyed.
  std::unordered_map<std::uint64_t, Watch*> watches_;
  std::uint64_t next_watch_id_;
  boost::intrusive::multiset<Timer, boost::intrusive::constant_time_size<false>> timers_;
  Clock::time_point alarm_time_ = Clock::time_point::max();
  List<Task> tasks_;
  List<Task> tasks_this_turn_;
  bool asleep_ = false;
  bool stopping_ = false;

  std::optional<OwnScheduling> own_scheduling_;
  std::thread thread_;
};

timespec to_timespec(Clock::duration duration);

}  // namespace support
