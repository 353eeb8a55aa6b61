// Puts a queue pair's completions back in order, on a device where sends and writes overtake reads.
//
// A fence would do that too, but siw's fence also holds back the responses to the peer's reads, so
// two peers that both read would wait for each other.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <vector>

#include "dapl/core/work.hpp"

namespace dapl::ibverbs {

class Sequencer {
 public:
  explicit Sequencer(std::uint32_t depth) : posted_(depth) {}

  // Posts `work` under an id of its own, with kSequencedTag. Returns an errno value.
  int post(ibv_qp& pair, ibv_send_wr& work);
  // Takes the device's completion of that id, and appends those that are now due.
  void complete(std::uint64_t id, std::uint8_t status, std::vector<transport::Completion>& due);

 private:
  struct Posted {
    transport::WorkId id;
    bool is_read;
    bool signalled;
    bool completed;
    std::uint8_t status;
  };

  Posted& at(std::uint64_t number) { return posted_[number % posted_.size()]; }

  std::vector<Posted> posted_;
  // Requests are numbered from 0.
  std::uint64_t oldest_ = 0;
  std::uint64_t next_ = 0;
  std::uint64_t latest_completed_ = 0;
  bool failed_ = false;
};

}  // namespace dapl::ibverbs
