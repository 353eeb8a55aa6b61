// The way of an ordinary completion from the device straight into the caller's event.
#pragma once

#include <cstring>

#include "dapl/core/endpoint.hpp"
#include "dapl/core/evd.hpp"

namespace dapl {

inline bool Evd::take(DAT_EVENT& event) {
  if (!staged_.empty()) return take_slowly(event);
  if (batch_next_ == batch_end_ && !refill()) return false;

  const transport::Completion& completion = *batch_next_;
  const Slot& slot = Slot::of(completion.id);
  // The poll itself may have brought a connection event, which comes first.
  if (((slot.flags & ~Slot::kQuiet) | completion.status | staged_.size()) != 0 ||
      !slot.ring->open()) [[unlikely]] {
    return take_slowly(event);
  }
  CookieRing& ring = *slot.ring;
  std::uint32_t length = slot.length;
  if (slot.operation == DAT_DTO_RECEIVE) {
    if (completion.arrival != transport::Arrival::Message) [[unlikely]] {
      return take_slowly(event);
    }
    length = completion.length;
    ring.endpoint->count(DCNT_EP_RECV, length);
  }
  ++batch_next_;
  ring.retire_through(slot);
  event.event_number = DAT_DTO_COMPLETION_EVENT;
  event.evd_handle = handle();
  event.event_data.dto_completion_event_data = {.ep_handle = ring.endpoint_handle,
                                                .user_cookie = slot.cookie,
                                                .status = DAT_DTO_SUCCESS,
                                                .transfered_length = length,
                                                .operation = static_cast<DAT_DTOS>(slot.operation),
                                                .rmr_context = 0};
  std::memset(event.event_extension_data, 0, sizeof event.event_extension_data);
  return true;
}

inline DAT_RETURN Evd::dequeue(DAT_EVENT& event) {
  if (waiting_) [[unlikely]] {
    return failure(DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_WAITER);
  }
  ++counters[DCNT_EVD_DEQUEUE];
  if (take(event)) {
    ++counters[DCNT_EVD_DEQUEUE_FOUND];
    return DAT_SUCCESS;
  }
  ++counters[DCNT_EVD_DEQUEUE_NOT_FOUND];
  return nothing(DAT_QUEUE_EMPTY);
}

}  // namespace dapl
