#include "support/event_loop.hpp"

#include <sys/timerfd.h>

#include <algorithm>
#include <array>
#include <span>

#include "support/log.hpp"
#include "support/thread.hpp"

namespace support {
namespace {

constexpr std::uint64_t kAlarmId = 0;
constexpr std::uint64_t kDoorbellId = 1;
constexpr int kEventsPerTurn = 64;
// Patience would make such a timer late, or let it expire over an answer that is waiting.
constexpr auto kShortDelay = 4 * Lock::kPatience;

using Events = std::array<epoll_event, kEventsPerTurn>;

std::span<const epoll_event> fetch(int epoll, Events& room, int timeout) {
  const int ready = std::max(0, epoll_wait(epoll, room.data(), kEventsPerTurn, timeout));
  return std::span(room).first(static_cast<std::size_t>(ready));
}

bool is_alarm(const epoll_event& event) { return event.data.u64 == kAlarmId; }

// Takes a share of the handler, which may destroy its owner.
template <typename Handler, typename... Args>
void call_handler(const std::shared_ptr<Handler>& owned, Args... arguments) {
  const std::shared_ptr<Handler> handler(owned);  // NOLINT(performance-unnecessary-copy-*)
  try {
    (*handler)(arguments...);
  } catch (const std::exception& error) {
    log_error("service thread: {}", error.what());
  }
}

}  // namespace

timespec to_timespec(Clock::duration duration) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(duration);
  return {.tv_sec = seconds.count(),
          .tv_nsec = std::chrono::nanoseconds(duration - seconds).count()};
}

Watch::Watch(EventLoop& loop, int fd, std::uint32_t events, Handler handler)
    : loop_(loop), fd_(fd), id_(loop.next_watch_id_++) {
  loop_.watches_.emplace(id_, std::make_shared<Handler>(std::move(handler)));
  try {
    loop_.control(EPOLL_CTL_ADD, fd_, events, id_);
  } catch (const std::exception&) {
    loop_.watches_.erase(id_);
    throw;
  }
}

Watch::~Watch() {
  epoll_ctl(loop_.epoll_.get(), EPOLL_CTL_DEL, fd_, nullptr);
  loop_.watches_.erase(id_);
}

void Watch::modify(std::uint32_t events) { loop_.control(EPOLL_CTL_MOD, fd_, events, id_); }

Timer::Timer(EventLoop& loop, std::function<void()> handler)
    : loop_(loop), handler_(std::make_shared<std::function<void()>>(std::move(handler))) {}

void Timer::start(Clock::duration delay) {
  cancel();
  deadline_ = Clock::now() + delay;
  if (delay < kShortDelay) loop_.lock_.forbid_runs_until(deadline_ + Lock::kPatience);
  loop_.timers_.insert(*this);
  loop_.wake_by(deadline_);
}

Task::Task(EventLoop& loop, std::function<void()> handler)
    : loop_(loop), handler_(std::make_shared<std::function<void()>>(std::move(handler))) {}

void Task::schedule() {
  if (is_linked()) return;
  loop_.tasks_.push_back(*this);
  if (std::exchange(loop_.asleep_, false)) loop_.doorbell_.ring();
}

EventLoop::EventLoop(Lock& lock)
    : lock_(lock),
      epoll_(checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")),
      alarm_(checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "timerfd_create")),
      next_watch_id_(kDoorbellId + 1) {
  // Edge-triggered, so neither needs to be read.
  control(EPOLL_CTL_ADD, alarm_.get(), EPOLLIN | EPOLLET, kAlarmId);
  control(EPOLL_CTL_ADD, doorbell_.fd(), EPOLLIN | EPOLLET, kDoorbellId);
  const BlockedSignals inherited_by_the_thread;
  thread_ = std::thread([this] { run(); });
  pthread_setname_np(thread_.native_handle(), "dapl-service");
}

EventLoop::~EventLoop() {
  {
    const std::lock_guard held(lock_);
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
  Events events{};
  const std::lock_guard held(lock_);
  // Once a run of calls has outlasted its patience, it catches up before it lets another go on.
  for (bool behind = false; !stopping_;) {
    asleep_ = tasks_.empty() && !behind;
    const int timeout = asleep_ ? -1 : 0;
    lock_.unlock();
    const auto ready = fetch(epoll_.get(), events, timeout);
    // A late alarm would expire timers whose answers came meanwhile.
    if (behind || std::ranges::any_of(ready, is_alarm)) {
      lock_.lock();
      behind = behind && !(ready.empty() && tasks_.empty());
    } else {
      behind = lock_.lock_patiently();
    }
    asleep_ = false;
    for (const epoll_event& event : ready) run_handler(event);
    run_tasks();
  }
}

void EventLoop::stand_in() {
  if (!lock_.may_keep()) return;
  Events events{};
  for (const epoll_event& event : fetch(epoll_.get(), events, 0)) {
    // The patient thread may be another loop's, while ours sleeps on the edge that was just taken.
    event.data.u64 == kDoorbellId ? doorbell_.ring() : run_handler(event);
  }
}

void EventLoop::run_handler(const epoll_event& event) {
  is_alarm(event) ? run_due_timers() : run_watch(event.data.u64, event.events);
}

void EventLoop::run_watch(std::uint64_t id, std::uint32_t events) {
  if (const auto found = watches_.find(id); found != watches_.end()) {
    call_handler(found->second, events);
  }
}

void EventLoop::run_due_timers() {
  const Clock::time_point now = Clock::now();
  while (!timers_.empty() && timers_.begin()->deadline_ < now) {
    Timer& timer = *timers_.begin();
    timer.cancel();
    call_handler(timer.handler_);
  }
  alarm_time_ = Clock::time_point::max();
  if (!timers_.empty()) wake_by(timers_.begin()->deadline_);
}

void EventLoop::run_tasks() {
  List<Task> this_turn;
  this_turn.swap(tasks_);
  while (!this_turn.empty()) {
    Task& task = this_turn.front();
    task.cancel();
    call_handler(task.handler_);
  }
}

}  // namespace support
