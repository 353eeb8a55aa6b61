// Holds a request that has to wait for earlier reads, and all that follows it.
//
// While siw keeps a request waiting, behind a fence or for the limit on reads, it does not answer
// the peer's reads. Two peers that both read would wait for each other for ever.
#pragma once

#include <cstdint>
#include <string_view>

#include "dapl/providers/ibverbs/held_work.hpp"
#include "dapl/providers/ibverbs/sequencer.hpp"
#include "dapl/transport/transport.hpp"

namespace dapl::ibverbs {

class CompletionQueue;
class Device;

class ReadGate {
 public:
  ReadGate(const Device& device, transport::QueueObserver& observer, ibv_qp& pair,
           CompletionQueue& queue, std::uint32_t depth, std::uint32_t segments);
  ReadGate(const ReadGate&) = delete;
  ReadGate& operator=(const ReadGate&) = delete;

  // At most what the connection has agreed on. Until then it is 1.
  void allow_reads(std::uint32_t count) { most_reads_ = std::max(count, 1U); }
  // Returns an errno value.
  int post(ibv_send_wr& work);
  // Takes the device's completion of a request.
  void complete(std::uint64_t id, DAT_DTO_COMPLETION_STATUS status);
  // Once the pair has been stopped.
  void flush();

 private:
  struct Held {
    ibv_send_wr work;
  };

  bool must_wait(const ibv_send_wr& work) const;
  void release();
  void fail(std::string_view cause);
  void look();

  const Device& device_;
  transport::QueueObserver& observer_;
  ibv_qp& pair_;
  CompletionQueue& queue_;
  HeldWork<Held> held_;
  // The program need not poll for its requests to go out.
  support::Timer next_look_;
  Sequencer sequencer_;
  std::uint32_t most_reads_ = 1;
  bool shut_ = false;
};

}  // namespace dapl::ibverbs
