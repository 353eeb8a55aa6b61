#include "support/event_loop.hpp"

#include <sys/timerfd.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <span>

#include "support/log.hpp"
#include "support/thread.hpp"

namespace support {
namespace {

constexpr std::uint64_t kAlarmId = 0;
constexpr std::uint64_t kDoorbellId = 1;
constexpr int kEventsPerTurn = 64;

}  // namespace

timespec to_timespec(Clock::duration duration) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(duration);
  return {.tv_sec = seconds.count(),
          .tv_nsec = std::chrono::nanoseconds(duration - seconds).count()};
}

Watch::Watch(const Strand& strand, int fd, std::uint32_t events, Handler handler)
    : strand_(strand), handler_(std::make_shared<Handler>(std::move(handler))), fd_(fd) {
  EventLoop& loop = strand_.loop();
  {
    const std::lock_guard guard(loop.mutex_);
    id_ = loop.next_watch_id_++;
    loop.watches_.emplace(id_, this);
  }
  try {
    loop.control(EPOLL_CTL_ADD, fd_, events, id_);
  } catch (const std::exception&) {
    const std::lock_guard guard(loop.mutex_);
    loop.watches_.erase(id_);
    throw;
  }
}

Watch::~Watch() {
  suspend();
  EventLoop& loop = strand_.loop();
  const std::lock_guard guard(loop.mutex_);
  loop.watches_.erase(id_);
}

void Watch::modify(std::uint32_t events) {
  strand_.loop().control(EPOLL_CTL_MOD, fd_, events, id_);
}

void Watch::suspend() { epoll_ctl(strand_.loop().epoll_.get(), EPOLL_CTL_DEL, fd_, nullptr); }

bool Watch::resume(std::uint32_t events) {
  epoll_event event{.events = events, .data = {.u64 = id_}};
  return epoll_ctl(strand_.loop().epoll_.get(), EPOLL_CTL_ADD, fd_, &event) == 0;
}

Timer::Timer(const Strand& strand, std::function<void()> handler, Postponer postponer)
    : strand_(strand),
      handler_(std::make_shared<std::function<void()>>(std::move(handler))),
      postponer_(std::move(postponer)) {}

void Timer::start(Clock::duration delay) {
  EventLoop& loop = strand_.loop();
  const Clock::time_point deadline = Clock::now() + delay;
  running_ = true;
  const std::lock_guard guard(loop.mutex_);
  unlink();
  deadline_ = deadline;
  loop.timers_.insert(*this);
  loop.wake_by(deadline_);
}

void Timer::cancel() {
  if (!std::exchange(running_, false)) return;
  const std::lock_guard guard(strand_.loop().mutex_);
  unlink();
}

Task::Task(const Strand& strand, std::function<void()> handler)
    : strand_(strand), handler_(std::make_shared<std::function<void()>>(std::move(handler))) {}

void Task::schedule() {
  if (scheduled_.load()) return;
  EventLoop& loop = strand_.loop();
  std::unique_lock guard(loop.mutex_);
  if (scheduled_.exchange(true)) return;
  loop.tasks_.push_back(*this);
  const bool asleep = std::exchange(loop.asleep_, false);
  guard.unlock();
  if (asleep) loop.doorbell_.ring();
}

void Task::cancel() {
  if (!scheduled_.load()) return;
  const std::lock_guard guard(strand_.loop().mutex_);
  scheduled_.store(false);
  unlink();
}

EventLoop::EventLoop(Lock& lock)
    : Strand(*this, own_lock_),
      own_lock_(&lock),
      epoll_(checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")),
      alarm_(checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "timerfd_create")),
      next_watch_id_(kDoorbellId + 1) {
  // Edge-triggered, so neither needs to be read.
  control(EPOLL_CTL_ADD, alarm_.get(), EPOLLIN | EPOLLET, kAlarmId);
  control(EPOLL_CTL_ADD, doorbell_.fd(), EPOLLIN | EPOLLET, kDoorbellId);
}

// Its maker waits, since a real-time one would not let the new thread run where it starts.
void EventLoop::start(Scheduling scheduling) {
  const BlockedSignals inherited_by_the_thread;
  const CancelState uncancellable(PTHREAD_CANCEL_DISABLE);
  std::condition_variable changed;
  bool placed = false;
  thread_ = std::thread([&, scheduling] {
    if (scheduling == Scheduling::Own) own_scheduling_.emplace();
    {
      const std::lock_guard guard(mutex_);
      placed = true;
      changed.notify_one();
    }
    run();
  });
  std::unique_lock guard(mutex_);
  changed.wait(guard, [&] { return placed; });
  pthread_setname_np(thread_.native_handle(), "dapl-service");
}

void EventLoop::stop() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard guard(mutex_);
    stopping_ = true;
  }
  doorbell_.ring();
  const CancelState uncancellable(PTHREAD_CANCEL_DISABLE);  // a join is a cancellation point
  thread_.join();
}

void EventLoop::control(int operation, int fd, std::uint32_t events, std::uint64_t id) {
  epoll_event event{.events = events, .data = {.u64 = id}};
  checked(epoll_ctl(epoll_.get(), operation, fd, &event), "epoll_ctl");
}

void EventLoop::wake_by(Clock::time_point deadline) {
  if (deadline >= alarm_time_) return;
  alarm_time_ = deadline;
  const itimerspec once{.it_interval = {}, .it_value = to_timespec(deadline.time_since_epoch())};
  timerfd_settime(alarm_.get(), TFD_TIMER_ABSTIME, &once, nullptr);
}

void EventLoop::run() {
  std::array<epoll_event, kEventsPerTurn> events{};
  for (;;) {
    std::unique_lock guard(mutex_);
    if (stopping_) return;
    asleep_ = tasks_.empty();
    const int timeout = asleep_ ? -1 : 0;
    guard.unlock();
    const int ready = std::max(0, epoll_wait(epoll_.get(), events.data(), kEventsPerTurn, timeout));
    guard.lock();
    asleep_ = false;
    guard.unlock();

    for (const epoll_event& event : std::span(events).first(static_cast<std::size_t>(ready))) {
      event.data.u64 == kAlarmId ? run_due_timers() : run_watch(event.data.u64, event.events);
    }
    run_tasks();
  }
}

// `find` gives a Watch, Timer or Task, or null if there is nothing to run. That may be destroyed,
// or get another lock, until its lock is held. So it is found again, and only then taken.
template <typename Find, typename Take, typename... Args>
bool EventLoop::run_next(Find find, Take take, Args... arguments) {
  std::unique_lock<Lock> held;
  std::unique_lock guard(mutex_);
  auto* next = find();
  for (; next != nullptr && &next->strand_.lock() != held.mutex(); next = find()) {
    Lock& wanted = next->strand_.lock();
    guard.unlock();
    held = {};
    held = std::unique_lock(wanted);
    guard.lock();
  }
  if (next == nullptr) return false;
  take(*next);
  const auto handler = next->handler_;  // a share, since it may destroy its owner
  guard.unlock();
  try {
    (*handler)(arguments...);
  } catch (const std::exception& error) {
    log_error("service thread: {}", error.what());
  }
  return true;
}

void EventLoop::run_watch(std::uint64_t id, std::uint32_t events) {
  const auto find = [&] {
    const auto found = watches_.find(id);
    return found != watches_.end() ? found->second : nullptr;
  };
  run_next(
      find, [](Watch&) {}, events);
}

Timer* EventLoop::find_due_timer(Clock::time_point now) {
  while (!timers_.empty() && timers_.begin()->deadline_ < now) {
    Timer& timer = *timers_.begin();
    const Clock::duration delay = timer.postponer_ ? timer.postponer_() : Clock::duration{};
    if (delay == Clock::duration{}) return &timer;
    timer.unlink();
    timer.deadline_ = Clock::now() + delay;
    timers_.insert(timer);
  }
  return nullptr;
}

void EventLoop::run_due_timers() {
  const Clock::time_point now = Clock::now();
  const auto find = [&] { return find_due_timer(now); };
  const auto take = [](Timer& timer) {
    timer.unlink();
    timer.running_ = false;
  };
  while (run_next(find, take)) {
  }
  const std::lock_guard guard(mutex_);
  alarm_time_ = Clock::time_point::max();
  if (!timers_.empty()) wake_by(timers_.begin()->deadline_);
}

void EventLoop::run_tasks() {
  {
    const std::lock_guard guard(mutex_);
    tasks_this_turn_.swap(tasks_);
  }
  const auto find = [&] { return tasks_this_turn_.empty() ? nullptr : &tasks_this_turn_.front(); };
  const auto take = [](Task& task) {
    task.unlink();
    task.scheduled_.store(false);
  };
  while (run_next(find, take)) {
  }
}

}  // namespace support
