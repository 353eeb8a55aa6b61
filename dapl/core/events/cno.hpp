// A consumer notification object: one latch that the events of several EVDs set.
#pragma once

#include <optional>

#include "dapl/core/objects/ia.hpp"

namespace dapl {

class Cno final : public Object {
 public:
  static constexpr Kind kKind = Kind::Cno;

  Cno(Cell& cell, DAT_OS_WAIT_PROXY_AGENT agent, bool with_descriptor);
  ~Cno() override { ia().cancel_agent_calls(*this); }

  DAT_CNO_PARAM query() const;
  void set_agent(DAT_OS_WAIT_PROXY_AGENT agent);
  // Readable while the latch is set.
  int descriptor() const { return doorbell_->fd(); }

  DAT_RETURN wait(DAT_TIMEOUT timeout, DAT_EVD_HANDLE& evd);
  // Clears the latch, and returns the EVD that last set it.
  DAT_EVD_HANDLE take_trigger();
  bool has_waiters() const { return waiters_ != 0; }
  // They return with no EVD.
  void dismiss_waiters();

  // For its EVDs

  void attach(Evd& evd);
  void detach(Evd& evd);
  void trigger(Evd& evd);
  // Whether another trigger would change anything. If not, completions need not be watched.
  bool listening() const {
    return !latched_ || has_descriptor_ || agent_.proxy_agent_func != nullptr;
  }

 private:
  class Waiter;

  void collect();
  void listen_again();
  void ring();
  void silence();

  support::Urgency of_completions_;
  HookedList<Evd, Cno> evds_;
  DAT_OS_WAIT_PROXY_AGENT agent_;
  bool has_descriptor_;
  bool latched_ = false;
  DAT_EVD_HANDLE latest_ = nullptr;
  std::uint32_t waiters_ = 0;
  bool dismissing_ = false;
  std::optional<support::Doorbell> doorbell_;
  bool rung_ = false;
};

}  // namespace dapl
