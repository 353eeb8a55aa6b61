// Setting a measurement up, and checking what it moved.
#include "tools/datperf/bench.hpp"

#include <algorithm>
#include <cstring>

namespace datperf {
namespace {

client::Wait wait_of(const Shape& shape) {
  return shape.waits != 0 ? client::Wait::Block : client::Wait::Poll;
}

DAT_MEM_PRIV_FLAGS sink_access(const client::Adapter& adapter) {
  return adapter.supports(DAT_IB_ATTR_FETCH_AND_ADD) ? client::kAtomicAccess
                                                     : DAT_MEM_PRIV_ALL_FLAG;
}

int queue_length(const client::Adapter& adapter, std::uint64_t wanted) {
  return static_cast<int>(std::min<std::uint64_t>(wanted, adapter.attributes().max_evd_qlen));
}

// Shared pages need whole pages.
std::size_t whole_pages(std::size_t size) {
  constexpr std::size_t kLargestPage = 65536;
  return (size + kLargestPage - 1) / kLargestPage * kLargestPage;
}

// Only a target that is named can take cues.
std::size_t buffer_size(const Shape& shape, std::size_t cue_offset) {
  return whole_pages(cue_offset + (shape.target == Target::Usual ? 0 : 1));
}

}  // namespace

Bench::Bench(client::Meeting& meeting, const Shape& shape)
    : meeting_(meeting),
      shape_(shape),
      is_client_(meeting.is_client()),
      lead_offset_(whole_pages(shape.largest_size)),
      cue_offset_(lead_offset_ + whole_pages(shape.lead_size)),
      source_(meeting.adapter(), buffer_size(shape, cue_offset_)),
      sink_(meeting.adapter(), buffer_size(shape, cue_offset_), sink_access(meeting.adapter())),
      peer_source_(meeting.channel().exchange(source_.remote())),
      peer_sink_(meeting.channel().exchange(sink_.remote())),
      arrivals_(meeting.adapter(),
                queue_length(meeting.adapter(), shape.endpoints * receive_depth()),
                DAT_EVD_DTO_FLAG, wait_of(shape)),
      departures_(meeting.adapter(),
                  queue_length(meeting.adapter(), shape.endpoints * 2 * shape.depth),
                  DAT_EVD_DTO_FLAG, wait_of(shape)) {
  const client::EndpointShape queues{.receives = receive_depth(),
                                     .requests = static_cast<int>(2 * shape.depth)};
  for (std::uint64_t number = 0; number < shape.endpoints; ++number) {
    meeting_.join(endpoints_.emplace_back(meeting.adapter(), arrivals_, departures_, queues));
    first_ = &endpoints_.front();
    for (int posted = 0; posted < receive_depth(); ++posted) post_receive(number);
  }
}

void Bench::connect_idle_endpoints() {
  for (std::uint64_t number = 0; number < shape_.idle_endpoints; ++number) {
    meeting_.join(idle_endpoints_.emplace_back(meeting_.adapter(), arrivals_, departures_));
  }
}

void Bench::part() {
  meeting_.channel().barrier();
  for (auto* group : {&endpoints_, &idle_endpoints_}) {
    for (client::Endpoint& each : *group) is_client_ ? each.disconnect() : each.await_disconnect();
  }
}

Result Bench::run(const Job& job) {
  ++jobs_run_;
  if (job.test == Test::Connect) return connections(job);
  if (job.test == Test::Register) return is_client_ ? registrations(job) : Result{};
  prepare_data(job);
  meeting_.channel().barrier();
  Result result;
  if (is_two_sided(job.operation)) {
    if (job.test != Test::Bandwidth) {
      result = ping_pong(job);
    } else if (is_client_) {
      result = stream(job);
    } else {
      sink(job);
    }
  } else if (job.test == Test::Latency && job.operation == Operation::Write) {
    result = ping_pong_in_memory(job);
  } else if (is_client_) {
    result = job.test == Test::Bandwidth ? stream(job) : round_trips(job);
    release_target();
  } else {
    act_as_target();
  }
  meeting_.channel().barrier(client::kForever);
  verify_data(job);
  return result;
}

void Bench::prepare_data(const Job& job) {
  client::Pattern({is_client_, jobs_run_}).fill(source_.bytes(0, job.size));
  std::memset(sink_.data(), 0, job.size);
  client::Pattern({is_client_, jobs_run_, lead_offset_})
      .fill(source_.bytes(lead_offset_, shape_.lead_size));
  std::memset(sink_.data() + lead_offset_, 0, shape_.lead_size);
  last_cue_ = {};
  if (shape_.target != Target::Usual) sink_.data()[cue_offset_] = last_cue_;
}

void Bench::verify_data(const Job& job) {
  if (is_atomic(job.operation)) {
    std::uint64_t word = 0;
    std::memcpy(&word, sink_.data(), sizeof word);
    // Across endpoints there is no order, so some of a stream's comparisons fail.
    const bool ordered = job.operation == Operation::FetchAdd || job.test != Test::Bandwidth ||
                         shape_.endpoints == 1;
    if (!is_client_ && ordered && word != job.iterations) {
      client::fail("corrupt data: {} atomics left the word at {}", job.iterations, word);
    }
    return;
  }
  const bool reads = job.operation == Operation::Read;
  const bool received = reads ? is_client_ : !is_client_ || job.test == Test::Latency;
  // A ping-pong of writes counts in the last byte.
  const bool counted = job.test == Test::Latency && job.operation == Operation::Write;
  if (received) {
    client::Pattern({!is_client_, jobs_run_})
        .verify(sink_.bytes(0, job.size - (counted ? 1 : 0)), "the last transfer");
  }
  client::Pattern({!is_client_, jobs_run_, lead_offset_})
      .verify(sink_.bytes(lead_offset_, shape_.lead_size), "the last leading write");
}

Result Bench::connections(const Job& job) {
  Stopwatch watch(job.iterations, 1);
  for (std::uint64_t iteration = 0; iteration < job.iterations; ++iteration) {
    {
      client::Endpoint each(meeting_.adapter(), arrivals_, departures_);
      meeting_.join(each);
      // The server disconnects, since only it knows that both sides are established.
      is_client_ ? each.await_disconnect() : each.disconnect();
    }
    watch.lap();
  }
  return watch.finish();
}

Result Bench::registrations(const Job& job) {
  const client::Pages memory(job.size);
  Stopwatch watch(job.iterations, 1);
  for (std::uint64_t iteration = 0; iteration < job.iterations; ++iteration) {
    { const client::Region registered(meeting_.adapter(), {memory.start(), job.size}); }
    watch.lap();
  }
  return watch.finish();
}

}  // namespace datperf
