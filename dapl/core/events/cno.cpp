#include "dapl/core/events/cno.hpp"

#include "dapl/core/events/evd.hpp"
#include "dapl/core/events/sleep.hpp"
#include "support/thread.hpp"

namespace dapl {

// Undoes a wait however it ends, pthread_cancel included.
class Cno::Waiter {
 public:
  explicit Waiter(Cno& cno) : cno_(cno), busy_(cno.ia()) { ++cno_.waiters_; }
  ~Waiter() {
    if (--cno_.waiters_ == 0) cno_.dismissing_ = false;
    cno_.silence();
  }
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;

 private:
  Cno& cno_;
  Ia::Busy busy_;
};

Cno::Cno(Cell& cell, DAT_OS_WAIT_PROXY_AGENT agent, bool with_descriptor)
    : Object(cell), of_completions_(ia().lock()), agent_(agent), has_descriptor_(with_descriptor) {
  ia().make_room_for_agent();
  if (with_descriptor) doorbell_.emplace();
}

DAT_CNO_PARAM Cno::query() const {
  DAT_CNO_PARAM parameters{};
  parameters.ia_handle = ia().public_handle();
  if (has_descriptor_) {
    parameters.proxy_type = DAT_PROXY_TYPE_FD;
    parameters.proxy.fd = descriptor();
  } else if (agent_.proxy_agent_func != nullptr) {
    parameters.proxy_type = DAT_PROXY_TYPE_AGENT;
    parameters.proxy.agent = agent_;
  }
  return parameters;
}

void Cno::set_agent(DAT_OS_WAIT_PROXY_AGENT agent) {
  ia().make_room_for_agent();
  if (!listening()) listen_again();
  agent_ = agent;
  if (agent.proxy_agent_func == nullptr) ia().cancel_agent_calls(*this);
  for (Evd& evd : evds_) evd.watch_for_cno();
}

DAT_RETURN Cno::wait(DAT_TIMEOUT timeout, DAT_EVD_HANDLE& evd) {
  const support::CancelState uncancellable(PTHREAD_CANCEL_DISABLE);
  evd = nullptr;
  if (!latched_) collect();
  if (!latched_ && timeout != 0) {
    if (!doorbell_) doorbell_.emplace();
    const Deadline deadline(support::Clock::now(), timeout);
    const Waiter waiter(*this);
    do {
      sleep_on(ia().lock(), descriptor(), -1, deadline, uncancellable.previous());
      if (dismissing_) return DAT_SUCCESS;
    } while (!latched_ && !deadline.passed());
  }
  // Bare, as programs compare it.
  if (!latched_) return DAT_QUEUE_EMPTY;
  evd = take_trigger();
  return DAT_SUCCESS;
}

DAT_EVD_HANDLE Cno::take_trigger() {
  if (!latched_) collect();
  if (latched_) {
    listen_again();
    latched_ = false;
    silence();
  }
  return latest_;
}

// Sets the latch for completions that the service thread has yet to notice.
void Cno::collect() {
  for (Evd& evd : evds_) evd.collect(Drain::ToLength);
  ia().settle();
}

// What arrived while the latch was set belongs to that trigger.
void Cno::listen_again() {
  for (Evd& evd : evds_) evd.absorb_for_cno();
}

void Cno::attach(Evd& evd) { evds_.push_back(evd); }

void Cno::detach(Evd& evd) {
  evd.Hook<Cno>::unlink();
  if (latest_ == evd.handle()) latest_ = nullptr;
  if (evds_.empty()) dismiss_waiters();
}

void Cno::dismiss_waiters() {
  if (waiters_ == 0) return;
  dismissing_ = true;
  ring();
}

void Cno::trigger(Evd& evd) {
  latched_ = true;
  latest_ = evd.handle();
  // A program may have read its descriptor empty without taking the trigger.
  if (has_descriptor_ || (waiters_ != 0 && !rung_)) ring();
  if (agent_.proxy_agent_func != nullptr)
    ia().call_agent(*this, std::exchange(agent_, {}), latest_);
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
