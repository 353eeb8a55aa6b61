// Puts a queue pair's completions back in order, on a device where sends and writes overtake reads.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <vector>

#include "dapl/transport/work.hpp"

namespace dapl::ibverbs {

class Sequencer {
 public:
  explicit Sequencer(std::uint32_t depth) : posted_(depth) {}

  // Posts `work` under an id of its own, with kSequencedTag, and without its fence: ReadGate sees
  // to that. Returns an errno value.
  int post(ibv_qp& pair, ibv_send_wr work, bool was_held);
  void add_unposted(const ibv_send_wr& work);
  // Once the device has given all its completions: flushes the requests that still await one.
  void flush(std::vector<transport::Completion>& due);
  // Takes the device's completion of that id, and appends those that are now due.
  void complete(std::uint64_t id, std::uint8_t status, std::vector<transport::Completion>& due);

  std::uint32_t reads_under_way() const { return reads_under_way_; }
  // Whether any request has failed, in turn or not.
  bool failed() const { return saw_failure_; }

 private:
  struct Posted {
    transport::WorkId id;
    bool is_read;
    bool signalled;
    bool awaited;  // only its own completion shows that it has ended
    bool completed;
    std::uint8_t status;
  };

  // Returns the id of the next request, which it does not count yet.
  std::uint64_t prepare(const ibv_send_wr& work, bool was_held);
  void count_next();
  Posted& at(std::uint64_t number) { return posted_[number % posted_.size()]; }

  std::vector<Posted> posted_;
  // Requests are numbered from 0.
  std::uint64_t oldest_ = 0;
  std::uint64_t next_ = 0;
  std::uint64_t latest_completed_ = 0;
  std::uint32_t reads_under_way_ = 0;
  bool saw_failure_ = false;
  bool reported_failure_ = false;
};

}  // namespace dapl::ibverbs
