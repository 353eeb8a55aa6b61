#include "dapl/providers/soft/socket_set.hpp"

#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <thread>
#include <utility>

namespace dapl::soft {
namespace {

// A visit is a system call here, so this is about a millisecond.
constexpr std::uint32_t kSocketPatience = 8192;
// Trying the busy socket directly saves a system call for each message.
constexpr unsigned kGuessesPerQuery = 7;
// After these many right guesses it leaves the epoll set, which each of its packets has to wake.
constexpr unsigned kHitsToStepAside = 64;
constexpr int kSocketsPerBurst = 32;
constexpr std::chrono::milliseconds kLongestExitDelay{100};

// Of all devices. A forked child inherits the count, but none of the work.
constinit std::atomic<int> deferred_watches{0};
constinit std::atomic<pid_t> counting_process{0};

// A program may exit right after its last message, whose sender still awaits the acknowledgement.
// The service threads run meanwhile, so this needs no lock.
[[gnu::destructor]] void finish_deferred_work() {
  if (counting_process != getpid()) return;
  const auto deadline = support::Clock::now() + kLongestExitDelay;
  while (deferred_watches != 0 && support::Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

}  // namespace

SocketWatch::SocketWatch(SocketSet& set, int fd, std::uint32_t events, SocketHandler& handler)
    : set_(set), fd_(fd), events_(events), handler_(handler) {
  support::checked(set_.control(EPOLL_CTL_ADD, *this), "epoll_ctl");
}

SocketWatch::~SocketWatch() {
  if (is_linked()) --deferred_watches;
  set_.control(EPOLL_CTL_DEL, *this);
  if (set_.latest_ == this) set_.latest_ = nullptr;
  if (set_.aside_ == this) set_.aside_ = nullptr;
}

void SocketWatch::modify(std::uint32_t events) {
  if (std::exchange(events_, events) != events && set_.aside_ != this)
    set_.control(EPOLL_CTL_MOD, *this);
}

void SocketWatch::defer() {
  if (is_linked()) return;
  set_.deferred_.push_back(*this);
  ++deferred_watches;
  set_.progress_.wake(set_);
}

SocketSet::SocketSet(support::EventLoop& loop, Progress& progress)
    : Source(kSocketPatience),
      progress_(progress),
      epoll_(support::checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")),
      service_watch_(loop, epoll_.get(), EPOLLIN,
                     [this](std::uint32_t) { progress_.wake(*this); }) {
  if (counting_process.exchange(getpid()) != getpid()) deferred_watches = 0;
}

int SocketSet::control(int operation, SocketWatch& watch) {
  epoll_event event{.events = watch.events_, .data = {.ptr = &watch}};
  return epoll_ctl(epoll_.get(), operation, watch.fd_, &event);
}

void SocketSet::arm() {
  if (!std::exchange(armed_, true)) service_watch_.modify(EPOLLIN);
}

void SocketSet::disarm() {
  if (std::exchange(armed_, false)) service_watch_.modify(0);
}

bool SocketSet::poll() {
  bool worked = run_deferred();
  if (aside_ != nullptr && !can_stand_aside(*aside_)) worked |= take_back();
  if (!armed_ && latest_ != nullptr && (latest_->events_ & EPOLLIN) != 0 &&
      guesses_++ < kGuessesPerQuery) {
    return guess() || worked;
  }
  guesses_ = 0;
  return run_ready() || worked || !deferred_.empty();
}

bool SocketSet::can_stand_aside(const SocketWatch& watch) const {
  return !armed_ && &watch == latest_ && watch.events_ == EPOLLIN;
}

bool SocketSet::guess() {
  if (hits_ >= kHitsToStepAside && aside_ == nullptr && can_stand_aside(*latest_)) {
    hits_ = 0;
    if (control(EPOLL_CTL_DEL, *latest_) == 0) aside_ = latest_;
  }
  const bool hit = latest_->handler_.on_ready(EPOLLIN);
  hits_ += hit ? 1 : 0;
  return hit;
}

// While the kernel lacks the memory for it, the socket is polled, and that counts as work.
bool SocketSet::take_back() {
  hits_ = 0;
  if (control(EPOLL_CTL_ADD, *aside_) == 0) {
    aside_ = nullptr;
    return false;
  }
  aside_->handler_.on_ready(aside_->events_ & (EPOLLIN | EPOLLOUT));
  return true;
}

bool SocketSet::run_deferred() {
  if (deferred_.empty()) return false;
  support::List<SocketWatch> this_turn;
  this_turn.swap(deferred_);
  while (!this_turn.empty()) {
    SocketWatch& watch = this_turn.front();
    this_turn.pop_front();
    watch.handler_.on_ready(0);
    --deferred_watches;
  }
  return true;
}

bool SocketSet::run_ready() {
  std::array<epoll_event, kSocketsPerBurst> events;
  const long ready =
      syscall(SYS_epoll_pwait, epoll_.get(), events.data(), kSocketsPerBurst, 0, nullptr, 0);
  bool worked = false;
  for (long i = 0; i < ready; ++i) {
    const epoll_event& event = events[static_cast<std::size_t>(i)];
    auto* watch = static_cast<SocketWatch*>(event.data.ptr);
    if (watch != latest_) hits_ = 0;
    latest_ = ready == 1 ? watch : nullptr;
    worked |= watch->handler_.on_ready(event.events);
  }
  return worked;
}

}  // namespace dapl::soft
