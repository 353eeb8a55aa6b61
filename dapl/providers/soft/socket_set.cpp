#include "dapl/providers/soft/socket_set.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <thread>
#include <utility>

namespace dapl::soft {
namespace {

using SocketHook = TaggedHook<SocketTag>;
using WaitingHook = TaggedHook<WaitingTag>;

// A visit is a system call here, so this is about a millisecond.
constexpr std::uint32_t kSocketPatience = 8192;
// Trying the busy socket directly saves a system call for each message.
constexpr unsigned kGuessesPerQuery = 7;
// After these many right guesses it leaves the epoll set, which each of its packets has to wake.
constexpr unsigned kHitsToStepAside = 64;
constexpr int kSocketsPerBurst = 32;
// What the system calls of one handler count as.
constexpr std::uint64_t kBytesPerHandler = kBurstBytes / kSocketsPerBurst;
constexpr std::chrono::milliseconds kLongestExitDelay{100};

// The sets of all devices that have watches waiting. Threads that work side by side mostly count
// in different cache lines. A forked child inherits the counts, but none of the work.
struct alignas(64) Count {
  std::atomic<int> value{0};
};
constinit std::array<Count, 64> waiting_sets{};
constinit std::atomic<unsigned> sets_made{0};
constinit std::atomic<pid_t> counting_process{0};

// A program may exit right after its last message, whose sender still awaits the acknowledgement.
// The service threads run meanwhile, so this needs no lock.
[[gnu::destructor]] void finish_deferred_work() {
  if (counting_process != getpid()) return;
  const auto deadline = support::Clock::now() + kLongestExitDelay;
  for (const Count& count : waiting_sets) {
    while (count.value != 0 && support::Clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }
}

}  // namespace

SocketWatch::SocketWatch(SocketSet& set, int fd, std::uint32_t events, SocketHandler& handler)
    : set_(&set), fd_(fd), events_(events), handler_(handler) {
  set.add(*this);
}

SocketWatch::~SocketWatch() { set_->remove(*this); }

void SocketWatch::modify(std::uint32_t events) {
  if (std::exchange(events_, events) == events) return;
  if (!set_->epoll_) {
    if (!set_->update_service_watch()) set_->progress_->wake(*set_);
  } else if (set_->aside_ != this) {
    set_->control(EPOLL_CTL_MOD, *this);
  }
}

void SocketWatch::defer() {
  if (WaitingHook::is_linked() && !std::exchange(awaits_poll_, false)) return;
  set_->put_in_line(*this);
  set_->progress_->wake(*set_);
}

void SocketWatch::defer_to_poll() {
  if (WaitingHook::is_linked()) return;
  awaits_poll_ = true;
  set_->put_in_line(*this);
  set_->progress_->keep_polling(*set_);
}

void SocketWatch::delay_exit(bool delays) {
  if (std::exchange(delays_exit_, delays) == delays) return;
  delays ? ++set_->exit_delays_ : --set_->exit_delays_;
  if (!set_->polling_) set_->count_if_waiting();
}

void SocketWatch::set_alarm(support::Clock::time_point time) {
  alarm_ = time;
  set_->first_alarm_ = std::min(set_->first_alarm_, time);
  if (!has_alarm()) set_->alarms_.push_back(*this);
  set_->progress_->keep_polling(*set_);
}

SocketSet::SocketSet(const support::Strand& group, Progress& progress)
    : Source(kSocketPatience),
      lock_(&group.lock()),
      strand_(group.loop(), lock_),
      progress_(&progress),
      waiting_count_(waiting_sets[sets_made++ % waiting_sets.size()].value) {
  if (counting_process.exchange(getpid()) == getpid()) return;
  for (Count& count : waiting_sets) count.value = 0;
}

void SocketSet::move_to(const support::Strand& group, Progress& progress) {
  lock_.store(&group.lock(), std::memory_order_release);
  progress_ = &progress;
}

void SocketSet::absorb(SocketSet& other) {
  if (other.empty()) return;
  if (!epoll_) open_epoll();
  for (auto each = other.watches_.begin(); each != other.watches_.end(); ++each) {
    if (control(EPOLL_CTL_ADD, *each) == 0) continue;
    const int error = errno;
    while (each != other.watches_.begin()) control(EPOLL_CTL_DEL, *--each);
    errno = error;
    support::throw_errno("epoll_ctl");
  }
  for (SocketWatch& watch : other.watches_) watch.set_ = this;
  watches_.splice(watches_.end(), other.watches_);
  other.waiting_.clear_and_dispose([this](SocketWatch* watch) { put_in_line(*watch); });
  alarms_.splice(alarms_.end(), other.alarms_);
  first_alarm_ = {};
  exit_delays_ += std::exchange(other.exit_delays_, 0);
  count_if_waiting();
  other.count_if_waiting();
  progress_->wake(*this);
}

void SocketSet::add(SocketWatch& watch) {
  if (empty()) {
    service_watch_ = std::make_unique<support::Watch>(strand_, watch.fd_, watch.events_,
                                                      [this, &watch](std::uint32_t events) {
                                                        watch.reported_ |= events;
                                                        progress_->wake(*this);
                                                      });
    service_events_ = watch.events_;
    watches_.push_back(watch);
    update_service_watch();
    return;
  }
  if (!epoll_) open_epoll();
  support::checked(control(EPOLL_CTL_ADD, watch), "epoll_ctl");
  watches_.push_back(watch);
}

void SocketSet::remove(SocketWatch& watch) {
  watch.SocketHook::unlink();
  watch.WaitingHook::unlink();
  watch.delay_exit(false);
  if (!polling_) count_if_waiting();
  if (epoll_) control(EPOLL_CTL_DEL, watch);
  if (latest_ == &watch) latest_ = nullptr;
  if (aside_ == &watch) aside_ = nullptr;
  if (!empty()) return;
  service_watch_.reset();
  epoll_.reset();
}

// For the lone socket, which is about to get company.
void SocketSet::open_epoll() {
  epoll_ = support::Descriptor(support::checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1"));
  try {
    support::checked(control(EPOLL_CTL_ADD, watches_.front()), "epoll_ctl");
    service_watch_ = std::make_unique<support::Watch>(
        strand_, epoll_.get(), EPOLLIN, [this](std::uint32_t) { progress_->wake(*this); });
  } catch (const std::exception&) {
    epoll_.reset();
    throw;
  }
  service_events_ = EPOLLIN;
  watches_.front().reported_ = 0;  // the new set reports it again
  update_service_watch();
}

int SocketSet::control(int operation, SocketWatch& watch) {
  epoll_event event{.events = watch.events_, .data = {.ptr = &watch}};
  return epoll_ctl(epoll_.get(), operation, watch.fd_, &event);
}

// Returns false while the kernel lacks the memory to watch a lone socket again.
bool SocketSet::update_service_watch() {
  if (empty()) return true;
  const std::uint32_t events = epoll_ ? EPOLLIN : watches_.front().events_;
  // Only epoll tells of edges.
  const std::uint32_t wanted = armed_ || (events & EPOLLET) != 0 ? events : 0;
  if (wanted == service_events_) return true;
  if (epoll_ || (wanted != 0 && service_events_ != 0)) {
    service_watch_->modify(wanted);
  } else if (wanted == 0) {
    service_watch_->suspend();
  } else if (!service_watch_->resume(wanted)) {
    return false;
  }
  service_events_ = wanted;
  return true;
}

void SocketSet::arm() {
  armed_ = true;
  update_service_watch();
}

void SocketSet::disarm() {
  if (std::exchange(armed_, false)) update_service_watch();
}

bool SocketSet::poll() {
  polling_ = true;
  bool worked = run_waiting();
  if (epoll_) {
    worked |= poll_several();
  } else if (!empty()) {
    worked |= poll_lone(watches_.front());
  }
  if (!worked && !alarms_.empty()) ring_alarms();
  polling_ = false;
  count_if_waiting();
  return worked || !waiting_.empty();
}

bool SocketSet::poll_lone(SocketWatch& watch) {
  // A socket that cannot be watched is polled, and that counts as work.
  const bool unwatched = !update_service_watch();
  std::uint32_t events = std::exchange(watch.reported_, 0);
  if (events == 0 && watch.events_ == EPOLLIN) {
    events = EPOLLIN;
  } else if (events == 0 && ((watch.events_ & EPOLLET) == 0 || unwatched)) {
    // The two have the same bits.
    pollfd asked{watch.fd_, static_cast<short>(watch.events_ & ~EPOLLET), 0};
    timespec no_wait{};
    syscall(SYS_ppoll, &asked, 1, &no_wait, nullptr, 0);
    events = static_cast<std::uint16_t>(asked.revents);
  }
  return (events != 0 && watch.handler_.on_ready(events)) || unwatched;
}

bool SocketSet::poll_several() {
  const bool worked = aside_ != nullptr && !can_stand_aside(*aside_) && take_back();
  if (!armed_ && latest_ != nullptr && (latest_->events_ & EPOLLIN) != 0 &&
      guesses_++ < kGuessesPerQuery) {
    return guess() || worked;
  }
  guesses_ = 0;
  return run_ready() || worked;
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
  if (progress_->burst_is_over()) guesses_ = kGuessesPerQuery;  // the others have waited long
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

void SocketSet::put_in_line(SocketWatch& watch) {
  if (!watch.WaitingHook::is_linked()) waiting_.push_back(watch);
  count_if_waiting();
}

void SocketSet::count_if_waiting() {
  if (counted_ == (!waiting_.empty() || exit_delays_ != 0)) return;
  counted_ = !counted_;
  waiting_count_ += counted_ ? 1 : -1;
}

bool SocketSet::run_waiting() {
  if (waiting_.empty()) return false;
  TaggedList<SocketWatch, WaitingTag> this_turn;
  this_turn.swap(waiting_);
  do {
    SocketWatch& watch = this_turn.front();
    this_turn.pop_front();
    const std::uint32_t events = std::exchange(watch.reported_, 0);
    if (events == 0 || !watch.handler_.on_ready(events)) watch.handler_.on_ready(0);
    progress_->shorten_burst(kBytesPerHandler);
  } while (!this_turn.empty() && !progress_->burst_is_over());
  waiting_.splice(waiting_.begin(), this_turn);
  return true;
}

void SocketSet::ring_alarms() {
  const support::Clock::time_point now = support::Clock::now();
  if (now < first_alarm_) return;
  first_alarm_ = support::Clock::time_point::max();
  int calls_left = kSocketsPerBurst;
  for (auto next = alarms_.begin(); next != alarms_.end();) {
    SocketWatch& watch = *next++;
    if (watch.alarm_ <= now && calls_left-- > 0) {
      watch.cancel_alarm();
      watch.handler_.on_alarm();
    } else {
      first_alarm_ = std::min(first_alarm_, watch.alarm_);
    }
  }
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
    if (progress_->burst_is_over()) {
      watch->reported_ |= event.events;
      put_in_line(*watch);
    } else {
      worked |= watch->handler_.on_ready(event.events);
      progress_->shorten_burst(kBytesPerHandler);
    }
  }
  return worked;
}

}  // namespace dapl::soft
