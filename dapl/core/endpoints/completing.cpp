// How an endpoint's work ends: each accepted post once, by a completion or by a flush.
#include "dapl/core/endpoints/work_queues.hpp"

namespace dapl {
namespace {

using transport::Arrival;
using transport::Completion;

constexpr Completion kFlushed{.id = 0,
                              .length = 0,
                              .immediate = 0,
                              .queue_pair = 0,
                              .status = DAT_DTO_ERR_FLUSHED,
                              .arrival = Arrival::Message};

DAT_IB_EXT_TYPE extension_type_of(unsigned operation) {
  switch (operation) {
    case DAT_IB_DTO_FETCH_ADD: return DAT_IB_FETCH_AND_ADD;
    case DAT_IB_DTO_CMP_SWAP: return DAT_IB_CMP_AND_SWAP;
    case DAT_IB_DTO_RECV_IMMED: return DAT_IB_RDMA_WRITE_IMMED_DATA;
    case DAT_IB_DTO_RECV_MSG_IMMED: return DAT_IB_RECV_IMMED_DATA;
    case DAT_IB_DTO_SEND_UD: return DAT_IB_UD_SEND;
    case DAT_IB_DTO_RECV_UD: return DAT_IB_UD_RECV;
    default: return DAT_IB_RDMA_WRITE_IMMED;
  }
}

void make_extension_event(DAT_EVENT& event, const Completion& completion) {
  const auto operation =
      static_cast<unsigned>(event.event_data.dto_completion_event_data.operation);
  DAT_IB_EXTENSION_EVENT_DATA data{};
  data.type = extension_type_of(operation);
  data.status = static_cast<DAT_IB_STATUS>(completion.status);
  if (operation == DAT_IB_DTO_RECV_IMMED || operation == DAT_IB_DTO_RECV_MSG_IMMED) {
    data.val.immed.data = completion.immediate;
  }
  event.event_number = static_cast<DAT_EVENT_NUMBER>(DAT_IB_DTO_EVENT);
  set_extension_data(event, data);
}

}  // namespace

Wakes WorkQueues::complete(Slot& slot, const Completion& completion) {
  // The core has flushed it already; this is the device's own flush.
  if (stopped()) return Wakes::Nobody;
  CookieRing& ring = *slot.ring;
  const bool is_request = &ring == &requests_;
  ring.retire_through(slot);
  note_completion(slot, completion);
  const Wakes wakes =
      report(is_request ? *request_evd_.get() : *receive_evd_.get(), slot, completion);
  if (is_request && ring.empty()) observer_->on_requests_idle();
  return wakes;
}

Wakes WorkQueues::complete_shared(const Slot& slot, const Completion& completion,
                                  DAT_SRQ_HANDLE srq) {
  note_completion(slot, completion);
  // Messages arrive one at a time, so the endpoint held just this buffer.
  if (completion.status == DAT_DTO_SUCCESS) check_watermarks(1);
  return report(*receive_evd_.get(), slot, completion, srq);
}

// What a completion says about the connection. A flush says nothing: its cause is reported apart.
void WorkQueues::note_completion(const Slot& slot, const Completion& completion) {
  const bool is_receive = slot.operation == DAT_DTO_RECEIVE;
  if (completion.status == DAT_DTO_SUCCESS) [[likely]] {
    if (!state_.is(DAT_EP_STATE_CONNECTED)) observer_->on_work_succeeded();
    return;
  }
  request_lost_ |= !is_receive;
  if (completion.status != DAT_DTO_ERR_FLUSHED) observer_->on_work_failed();
}

Wakes WorkQueues::report(Evd& evd, const Slot& slot, const Completion& completion,
                         DAT_SRQ_HANDLE srq) {
  const auto status = static_cast<DAT_DTO_COMPLETION_STATUS>(completion.status);
  const bool succeeded = status == DAT_DTO_SUCCESS;
  if ((slot.flags & Slot::kBind) != 0) on_bind_ended(slot.rmr, slot.serial, succeeded);
  if ((slot.flags & Slot::kInternal) != 0 || (succeeded && (slot.flags & Slot::kSuppressed) != 0)) {
    return Wakes::Nobody;
  }

  DAT_EVENT event{};
  if ((slot.flags & Slot::kBind) != 0) {
    event.event_number = DAT_RMR_BIND_COMPLETION_EVENT;
    event.event_data.rmr_completion_event_data = {slot.rmr, slot.cookie, status};
  } else {
    DAT_DTO_COMPLETION_EVENT_DATA& transfer = event.event_data.dto_completion_event_data;
    event.event_number = DAT_DTO_COMPLETION_EVENT;
    transfer.ep_handle = object_.handle();
    transfer.user_cookie = slot.cookie;
    transfer.status = status;
    transfer.operation = static_cast<DAT_DTOS>(slot.operation);
    if (succeeded && slot.operation == DAT_DTO_RECEIVE) {
      describe_receive(completion, transfer);
    } else if (succeeded) {
      transfer.transfered_length = slot.length;
    }
    if (transfer.operation >= DAT_DTO_EXTENSION_BASE) make_extension_event(event, completion);
  }
  evd.stage(event, srq);
  if (!succeeded) return Wakes::Anybody;
  return (slot.flags & Slot::kQuiet) != 0 ? Wakes::Nobody : Wakes::Unchoosy;
}

void WorkQueues::describe_receive(const Completion& completion,
                                  DAT_DTO_COMPLETION_EVENT_DATA& transfer) {
  const auto describe = [&](unsigned operation, DAT_EP_COUNTERS counter) {
    transfer.operation = static_cast<DAT_DTOS>(operation);
    transfer.transfered_length = completion.length;
    counters.count(counter, completion.length);
  };
  if (datagram_) return describe(DAT_IB_DTO_RECV_UD, DCNT_EP_RECV_UD);
  switch (completion.arrival) {
    case Arrival::Message: return describe(DAT_DTO_RECEIVE, DCNT_EP_RECV);
    case Arrival::MessageWithImmediate:
      return describe(DAT_IB_DTO_RECV_MSG_IMMED, DCNT_EP_RECV_IMM);
    case Arrival::WriteWithImmediate: return describe(DAT_IB_DTO_RECV_IMMED, DCNT_EP_RECV_RDMA_IMM);
    case Arrival::MessageWithInvalidate:
      transfer.rmr_context = completion.immediate;
      on_window_invalidated(completion.immediate);
      return describe(DAT_DTO_RECEIVE_WITH_INVALIDATE, DCNT_EP_RECV);
  }
}

void WorkQueues::catch_up() {
  collect(Drain::Outstanding);
  ia().settler().settle();
}

void WorkQueues::collect(Drain how_far) {
  if (request_evd_) request_evd_->collect(how_far);
  if (receive_evd_) receive_evd_->collect(how_far);
}

DAT_RETURN WorkQueues::flush_at_once(Evd& evd, const Slot& slot) {
  if (report(evd, slot, kFlushed) != Wakes::Nobody) evd.announce();
  return DAT_SUCCESS;
}

DAT_RETURN WorkQueues::flush_request(const Slot& slot) {
  if (stopped()) return flush_at_once(*request_evd_.get(), slot);
  requests_.commit();
  ++unposted_requests_;
  return DAT_SUCCESS;
}

void WorkQueues::flush_rings() {
  const auto flush = [this](CookieRing& ring, Evd* evd) {
    for (std::uint32_t age = 0; age < ring.size(); ++age) flush_at_once(*evd, ring.at(age));
    ring.clear();
  };
  // Unsignalled requests that the device did not flush have succeeded.
  const std::uint32_t posted = requests_.size() - std::exchange(unposted_requests_, 0);
  if (!request_lost_ && requests_.size() <= requests_.trailing_unsignalled()) {
    requests_.retire_oldest(posted);
  }
  flush(requests_, request_evd_.get());
  flush(receives_, receive_evd_.get());
}

}  // namespace dapl
