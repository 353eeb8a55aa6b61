// The work queues of a datagram endpoint.
#pragma once

#include "dapl/providers/soft/datagram/hub.hpp"

namespace dapl::soft::datagram {

// A send is copied to a parcel when its peer's window has room, and completes, in order, when a
// carrier has that parcel or the peer has stalled.
class Pair final : public transport::QueuePair, public Waiter {
 public:
  Pair(Hub& hub, const transport::QueuePairSpec& spec, std::uint32_t number);
  ~Pair() override;

  std::uint32_t number() const override { return receiver_.number(); }
  DAT_RETURN post_request(const transport::Request& request) override;
  DAT_RETURN post_receive(transport::WorkId id, const transport::Segment* segments,
                          std::uint32_t count) override {
    return receiver_.post_receive(id, segments, count);
  }
  DAT_RETURN post_bind(const transport::Bind& /*bind*/, std::uint32_t& /*key*/) override {
    return failure(DAT_MODEL_NOT_SUPPORTED);
  }
  void stop(bool requests_outstanding) override;
  bool has_stopped() override { return true; }

  Hub& hub() const { return hub_; }
  // Starts and completes what it can. With sends left, it waits in the hub's line.
  void advance();
  // Drops the datagram if no receive is posted.
  void deliver(const RouteHeader& header, const std::byte* payload, bool solicited);

 private:
  struct Send {
    transport::WorkId id;
    Buffers buffers;
    Peer* peer;
    std::uint64_t serial;  // of its parcel; 0 if it has none
    std::uint32_t queue_pair;
    std::uint8_t flags;
    DAT_DTO_COMPLETION_STATUS status;
  };

  bool start(Send& send);
  void end_oldest_send();

  Hub& hub_;
  soft::QueuePair receiver_;  // has the receives, and no link
  CompletionQueue& request_queue_;
  CompletionQueue::Reservation request_room_;
  WorkRing<Send> sends_;
  std::uint32_t started_ = 0;
};

}  // namespace dapl::soft::datagram
