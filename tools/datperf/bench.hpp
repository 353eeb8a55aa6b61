// One side's buffers, queues and connections, and the measurements on them.
#pragma once

#include <deque>

#include "tools/common/meeting.hpp"
#include "tools/common/pattern.hpp"
#include "tools/datperf/job.hpp"

namespace datperf {

class Bench {
 public:
  Bench(client::Meeting& meeting, const Shape& shape);

  // Both sides call these. Only the client's result means anything.
  void connect_idle_endpoints();
  Result run(const Job& job);
  void part();

 private:
  // The receives that each endpoint keeps posted, and how many of them one credit stands for.
  int receive_depth() const { return static_cast<int>(4 * shape_.depth); }
  std::uint64_t credit_size() const { return shape_.depth; }

  client::Endpoint& endpoint(std::uint64_t iteration) {
    return shape_.endpoints == 1 ? *first_ : endpoints_[iteration % shape_.endpoints];
  }
  void post(const Job& job, std::uint64_t iteration, client::Endpoint::Flags flags);
  void post_receive(std::uint64_t endpoint_number);
  // Waits for a message, and returns the number of its endpoint.
  std::uint64_t await_message(const Job& job);

  void prepare_data(const Job& job);
  void verify_data(const Job& job);

  Result ping_pong(const Job& job);
  Result ping_pong_in_memory(const Job& job);
  Result round_trips(const Job& job);
  Result stream(const Job& job);
  void sink(const Job& job);
  Result connections(const Job& job);
  Result registrations(const Job& job);

  client::Meeting& meeting_;
  Shape shape_;
  bool is_client_;
  std::uint64_t jobs_run_ = 0;
  client::Buffer source_;
  client::Buffer sink_;
  client::RemoteBuffer peer_source_;
  client::RemoteBuffer peer_sink_;
  client::EventQueue arrivals_;
  client::EventQueue departures_;
  std::deque<client::Endpoint> endpoints_;
  client::Endpoint* first_ = nullptr;
  std::deque<client::Endpoint> idle_endpoints_;
};

}  // namespace datperf
