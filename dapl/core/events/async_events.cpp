#include "dapl/core/events/async_events.hpp"

namespace dapl {

void AsyncEvents::deliver_to(Evd& evd) {
  evd.async_sources.push_back(this);
  evd_ = &evd;
}

void AsyncEvents::stop_delivering() {
  if (evd_ != nullptr) std::erase(std::exchange(evd_, nullptr)->async_sources, this);
}

void AsyncEvents::post(DAT_EVENT_NUMBER number, DAT_HANDLE about, DAT_COUNT reason) {
  ia_.count(DCNT_IA_ASYNC_ERROR);
  if (evd_ == nullptr) return;
  DAT_EVENT event{};
  event.event_number = number;
  event.event_data.asynch_error_event_data = {.dat_handle = about, .reason = reason};
  const support::Joined joined(evd_->lock());
  if (number == DAT_ASYNC_ERROR_EP_BROKEN) {
    // Programs give this EVD a handful of places, yet every endpoint of an SRQ ends with an event.
    return evd_->post_notice(event, ia_.objects().count(Kind::Ep));
  }
  const bool posted = evd_->try_post(event);
  if (!posted && !overflowed_) {
    support::log_warning("{}: the async EVD is full, so events are lost until the program reads it",
                         ia_.name());
  }
  overflowed_ = !posted;
}

void AsyncEvents::on_port_lost(std::string_view cause) {
  support::log_cause("{}: {}", ia_.name(), cause);
  post(DAT_ASYNC_ERROR_IA_CATASTROPHIC, ia_.public_handle(), DAT_IA_CATASTROPHIC_ERROR);
}

// DAT has no event for a port that comes back; the one for a path that does is the nearest.
void AsyncEvents::on_port_restored() {
  support::log_cause("{}: the port is active again", ia_.name());
  post(DAT_HA_UP_TO_MULTI_PATH, ia_.public_handle(), DAT_IA_OTHER_ERROR);
}

}  // namespace dapl
