#include "dapl/providers/soft/datagram/pair.hpp"

namespace dapl::soft::datagram {
namespace {

transport::QueuePairSpec without_requests(transport::QueuePairSpec spec) {
  spec.request_depth = 0;
  return spec;
}

}  // namespace

Pair::Pair(Hub& hub, const transport::QueuePairSpec& spec, std::uint32_t number)
    : hub_(hub),
      receiver_(without_requests(spec), number),
      request_queue_(static_cast<CompletionQueue&>(*spec.request_queue)),
      request_room_(request_queue_, spec.request_depth),
      sends_(spec.request_depth, spec.request_segments) {
  hub_.enrol(*this);
}

Pair::~Pair() {
  for (std::uint32_t age = 0; age < sends_.size(); ++age) --sends_[age].peer->sends;
  hub_.withdraw(*this);
}

DAT_RETURN Pair::post_request(const transport::Request& request) {
  if (!sends_.has_room(request.segment_count)) return failure(DAT_INSUFFICIENT_RESOURCES);
  Send& send = sends_.push(request.segments, request.segment_count);
  send.id = request.id;
  send.peer = static_cast<const Address*>(request.address_handle->get())->peer.get();
  send.queue_pair = request.remote_queue_pair;
  send.flags = request.flags;
  ++send.peer->sends;
  advance();
  return DAT_SUCCESS;
}

void Pair::advance() {
  while (sends_.size() != 0) {
    const Send& send = sends_.oldest();
    if (!receiver_.intact(send.buffers)) [[unlikely]] {
      end_oldest_send(DAT_DTO_ERR_LOCAL_PROTECTION);
      continue;
    }
    if (hub_.has_room_for(*send.peer)) [[likely]] {
      const bool solicited = (send.flags & transport::kSolicited) != 0;
      hub_.send(*send.peer, {send.queue_pair, solicited ? Label::kSolicited : 0}, send.buffers);
    } else if (!send.peer->stalled()) {
      return hub_.put_in_line(*this);
    }
    end_oldest_send(DAT_DTO_SUCCESS);
  }
}

void Pair::end_oldest_send(DAT_DTO_COMPLETION_STATUS status) {
  const Send& send = sends_.oldest();
  const bool failed = status != DAT_DTO_SUCCESS;
  if (failed || (send.flags & transport::kSignalled) != 0) {
    request_queue_.push({send.id, 0, 0, number(), static_cast<std::uint8_t>(status), {}}, failed);
  }
  --send.peer->sends;
  sends_.pop();
}

void Pair::stop(bool requests_outstanding) {
  while (sends_.size() != 0) end_oldest_send(DAT_DTO_ERR_FLUSHED);
  receiver_.stop(requests_outstanding);
}

void Pair::deliver(const RouteHeader& header, const std::byte* payload, bool solicited) {
  const Receive* receive = receiver_.claim_receive();
  if (receive == nullptr) return receiver_.offer_receive();  // nothing waits for the next one
  const Buffers& buffers = receive->buffers;
  const std::uint32_t length = sizeof header + header.payload_length;
  if (length > buffers.length) return receiver_.end_oldest_receive(DAT_DTO_ERR_LOCAL_LENGTH);
  if (!receiver_.intact(buffers)) return receiver_.end_oldest_receive(DAT_DTO_ERR_LOCAL_PROTECTION);
  buffers.scatter(0, reinterpret_cast<const std::byte*>(&header), sizeof header);
  buffers.scatter(sizeof header, payload, header.payload_length);
  receiver_.complete_receive(length, transport::Arrival::Message, 0, solicited);
}

}  // namespace dapl::soft::datagram
