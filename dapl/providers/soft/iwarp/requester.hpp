// Our requests: the frames that they become, and the responses that complete them.
//
// iWARP acknowledges nothing but reads and atomics. The peer answers those in order, so an answer
// also completes every request before it, and an empty read is sent where there is no other. A
// short send needs none: it completes once it has left this host, where our exit cannot take it
// back.
#pragma once

#include <boost/circular_buffer.hpp>

#include "dapl/providers/soft/iwarp/stream.hpp"

namespace dapl::soft::iwarp {

class Requester final : public Placer {
 public:
  Requester(Stream& stream, std::uint16_t reads_out) : Placer(stream), fetches_(reads_out) {}

  // Gives the writer, which has room, more of the next request. Returns whether there was one.
  bool transmit();
  bool mid_message() const { return transmitted_ != 0; }
  // Ends a batch with an empty read, if it needs one. No message may be under way.
  void confirm();
  void add_empty_read();
  // After a flush, completes the sends that need no answer. Returns whether there may now be more
  // to transmit or to confirm.
  bool settle();

  // Fails the pair, and in it the request that the peer refused.
  void on_terminate(const Terminate& terminate);

  bool on_head(const Header& header, Bytes head) override;
  const Buffers* destination() override;
  bool on_end() override;

 private:
  // A read or atomic that awaits its response.
  struct Fetch {
    const Work* work;  // null for an empty read of our own
    std::uint32_t sequence;
    std::uint32_t completes;  // how many requests, from the oldest on
  };

  bool can_ask() const { return stream_.peer == Peer::Ours && fetches_.capacity() != 0; }
  bool transmit_message(Work& work);
  bool transmit_fetch(const Work& work);
  void add_fetch(Op op, const Body& body, const Work* work);
  bool would_overtake_read(const Work& work) const;
  bool refuse_response(Fault fault);
  const Work* find_culprit(const Header& quoted) const;

  boost::circular_buffer<Fetch> fetches_;
  std::uint32_t transmitted_ = 0;  // of the request under way
  std::uint32_t uncovered_ = 0;    // started requests that no fetch completes
  bool needs_answer_ = false;      // one of those does
  std::uint32_t send_sequence_ = 1;
  std::uint32_t fetch_sequence_ = 1;
  std::uint32_t atomic_response_sequence_ = 1;
};

}  // namespace dapl::soft::iwarp
