#include "dapl/core/events/cno.hpp"

#include <algorithm>

#include "dapl/core/events/evd.hpp"
#include "dapl/core/events/sleep.hpp"
#include "dapl/core/objects/entered.hpp"
#include "support/thread.hpp"

namespace dapl {

// Keeps the CNO and its IA while a call has released the lock.
class Cno::Caller {
 public:
  explicit Caller(Cno& cno) : cno_(cno), busy_(cno.ia()) { ++cno_.callers_; }
  ~Caller() { --cno_.callers_; }
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;

 private:
  Cno& cno_;
  Ia::Busy busy_;
};

// Undoes a sleep however it ends, pthread_cancel included.
class Cno::Sleeper {
 public:
  explicit Sleeper(Cno& cno) : cno_(cno) { ++cno_.sleepers_; }
  ~Sleeper() {
    if (--cno_.sleepers_ == 0) cno_.dismissing_ = false;
    cno_.silence();
  }
  Sleeper(const Sleeper&) = delete;
  Sleeper& operator=(const Sleeper&) = delete;

 private:
  Cno& cno_;
};

Cno::Cno(Cell& cell, DAT_OS_WAIT_PROXY_AGENT agent, bool with_descriptor)
    : Object(cell),
      Member(cell, ia().loop(), ia().settler()),
      agent_(ia().agents().prepare(handle(), agent)),
      has_descriptor_(with_descriptor) {
  if (with_descriptor) doorbell_.emplace();
}

DAT_CNO_PARAM Cno::query() const {
  DAT_CNO_PARAM parameters{};
  parameters.ia_handle = ia().public_handle();
  if (has_descriptor_) {
    parameters.proxy_type = DAT_PROXY_TYPE_FD;
    parameters.proxy.fd = descriptor();
  } else if (!agent_.empty()) {
    parameters.proxy_type = DAT_PROXY_TYPE_AGENT;
    parameters.proxy.agent = agent_.front().agent;
  }
  return parameters;
}

// From the back, so that an EVD which leaves meanwhile makes it skip no other.
template <typename Visit>
void Cno::visit_evds(Visit visit) {
  for (std::size_t left = evds_.size(); left != 0; left = std::min(left - 1, evds_.size())) {
    DAT_EVD_HANDLE next = evds_[left - 1];
    const support::Unlocked released(lock());
    if (const Entered<Evd> evd(next); evd && evd->cno() == this) visit(*evd);
  }
}

void Cno::set_agent(DAT_OS_WAIT_PROXY_AGENT agent) {
  Agents::Prepared prepared = ia().agents().prepare(handle(), agent);
  const Caller caller(*this);
  if (is_deaf()) visit_evds([](Evd& evd) { evd.absorb_for_cno(); });
  agent_ = std::move(prepared);
  if (agent_.empty()) ia().agents().cancel(handle());
  visit_evds([](Evd& evd) { evd.watch_for_cno(); });
}

DAT_RETURN Cno::wait(DAT_TIMEOUT timeout, DAT_EVD_HANDLE& evd) {
  const support::CancelState uncancellable(PTHREAD_CANCEL_DISABLE);
  const Caller caller(*this);
  evd = nullptr;
  if (!latched_ && timeout != 0) {
    if (!doorbell_) doorbell_.emplace();
    const Deadline deadline(support::Clock::now(), timeout);
    const Sleeper sleeper(*this);
    for (collect(); !latched_ && !dismissing_ && !deadline.passed();) {
      sleep_on(strand(), descriptor(), -1, deadline, uncancellable.previous());
    }
    if (dismissing_) return DAT_SUCCESS;
  } else if (!latched_) {
    collect();
  }
  // Bare, as programs compare it.
  if (!latched_) return DAT_QUEUE_EMPTY;
  evd = clear_latch();
  return DAT_SUCCESS;
}

DAT_EVD_HANDLE Cno::take_trigger() {
  const Caller caller(*this);
  if (!latched_) collect();
  return latched_ ? clear_latch() : latest_;
}

// Sets the latch for completions that the service thread has yet to notice.
void Cno::collect() {
  visit_evds([](Evd& evd) { evd.collect(Drain::ToLength); });
}

// What arrived while the latch was set belongs to that trigger. The latch goes first, or an EVD
// that fires during the visits would find nobody listening, and stay unarmed.
DAT_EVD_HANDLE Cno::clear_latch() {
  DAT_EVD_HANDLE cause = latest_;
  latched_ = false;
  silence();
  visit_evds([](Evd& evd) { evd.absorb_for_cno(); });
  return cause;
}

void Cno::attach(DAT_EVD_HANDLE evd) {
  const std::lock_guard held(lock());
  evds_.push_back(evd);
}

void Cno::detach(DAT_EVD_HANDLE evd) {
  const std::lock_guard held(lock());
  evds_.erase(std::find(evds_.rbegin(), evds_.rend(), evd).base() -
              1);  // a close frees the newest first
  if (latest_ == evd) latest_ = nullptr;
  if (evds_.empty()) dismiss_sleepers();
}

void Cno::trigger(DAT_EVD_HANDLE evd) {
  const std::lock_guard held(lock());
  latched_ = true;
  latest_ = evd;
  // A program may have read its descriptor empty without taking the trigger.
  if (has_descriptor_ || (sleepers_ != 0 && !rung_)) ring();
  if (!agent_.empty()) ia().agents().call(agent_, evd);
}

bool Cno::listening() const {
  const std::lock_guard held(lock());
  return !is_deaf();
}

void Cno::dismiss_sleepers() {
  if (sleepers_ == 0) return;
  dismissing_ = true;
  ring();
}

void Cno::ring() {
  doorbell_->ring();
  rung_ = true;
}

void Cno::silence() {
  if (rung_ && !latched_ && !dismissing_) {
    doorbell_->clear();
    rung_ = false;
  }
}

}  // namespace dapl
