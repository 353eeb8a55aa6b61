// An IA's service thread, and the three ways to have it run something.
//
// Handlers run on that thread, or on one that stands in for it, with the loop's lock held. Watch,
// Timer and Task are made, used and destroyed under the same lock, on any thread; once destroyed,
// their handler is not called again.
// A handler may destroy the object that called it. An exception from a handler is logged.
#pragma once

#include <sys/epoll.h>

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <thread>
#include <unordered_map>

#include "support/descriptor.hpp"
#include "support/lock.hpp"

namespace support {

using Clock = std::chrono::steady_clock;
using AutoUnlink = boost::intrusive::link_mode<boost::intrusive::auto_unlink>;
using ListHook = boost::intrusive::list_base_hook<AutoUnlink>;
template <typename Item>
using List = boost::intrusive::list<Item, boost::intrusive::constant_time_size<false>>;

class EventLoop;

// Calls `handler` with the ready EPOLL* bits of `fd`. Destroy it before closing `fd`.
// Another thread may have consumed the readiness, so a handler must never block.
class Watch {
 public:
  using Handler = std::function<void(std::uint32_t events)>;

  Watch(EventLoop& loop, int fd, std::uint32_t events, Handler handler);
  ~Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  void modify(std::uint32_t events);

 private:
  EventLoop& loop_;
  int fd_;
  std::uint64_t id_;
};

// Calls `handler` once per start(). Starting does not allocate.
class Timer : public boost::intrusive::set_base_hook<AutoUnlink> {
 public:
  Timer(EventLoop& loop, std::function<void()> handler);
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  // Replaces an earlier deadline.
  void start(Clock::duration delay);
  void cancel() { unlink(); }
  bool running() const { return is_linked(); }

  bool operator<(const Timer& other) const { return deadline_ < other.deadline_; }

 private:
  friend EventLoop;
  EventLoop& loop_;
  std::shared_ptr<std::function<void()>> handler_;
  Clock::time_point deadline_;
};

// Calls `handler` on the service thread itself, soon after schedule(), which does not allocate: at
// the end of that thread's current turn, or of its next when scheduled from a Task.
class Task : public ListHook {
 public:
  Task(EventLoop& loop, std::function<void()> handler);
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;

  void schedule();
  void cancel() { unlink(); }

 private:
  friend EventLoop;
  EventLoop& loop_;
  std::shared_ptr<std::function<void()>> handler_;
};

class EventLoop {
 public:
  // Starts the thread, with every signal blocked.
  explicit EventLoop(Lock& lock);
  // Joins the thread: call it without the lock, after every Watch, Timer and Task is gone.
  ~EventLoop();
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;

  Lock& lock() const { return lock_; }
  bool on_service_thread() const { return std::this_thread::get_id() == thread_.get_id(); }
  // For a holder of the lock that has kept the service thread waiting, and would now sleep until
  // that had run: runs the ready Watches and Timers itself. Cancellation must be disabled.
  void stand_in();

 private:
  friend Watch;
  friend Timer;
  friend Task;

  void run();
  void run_handler(const epoll_event& event);
  void run_watch(std::uint64_t id, std::uint32_t events);
  void run_due_timers();
  void run_tasks();
  void wake_by(Clock::time_point deadline);
  void control(int operation, int fd, std::uint32_t events, std::uint64_t id);

  Lock& lock_;
  Descriptor epoll_;
  Descriptor alarm_;
  Doorbell doorbell_;
  // By id, because an event may be fetched just before its Watch is destroyed.
  std::unordered_map<std::uint64_t, std::shared_ptr<Watch::Handler>> watches_;
  std::uint64_t next_watch_id_;
  boost::intrusive::multiset<Timer, boost::intrusive::constant_time_size<false>> timers_;
  Clock::time_point alarm_time_ = Clock::time_point::max();
  List<Task> tasks_;
  bool asleep_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

timespec to_timespec(Clock::duration duration);

}  // namespace support
