// The timed loops. Whatever can wait, such as reading the clock, happens while a message travels.
#include <algorithm>
#include <atomic>
#include <cstring>

#include "tools/datperf/bench.hpp"

namespace datperf {

using client::Endpoint;

namespace {

// Without a pause, a request would find a provider's thread still awake from the last one. This
// side stays on its processor, which would be slow to wake too.
void let_target_settle() {
  const auto end = client::Clock::now() + std::chrono::microseconds(500);
  client::spin_until([&] { return client::Clock::now() >= end; });
}

}  // namespace

void Bench::post(const Job& job, std::uint64_t iteration, Endpoint::Flags flags) {
  const Endpoint& through = endpoint(iteration);
  const DAT_RMR_TRIPLET target = peer_sink_.segment(0, job.size);
  switch (job.operation) {
    case Operation::Send: return through.send(source_.segment(0, job.size), iteration, flags);
    case Operation::Write:
      return through.write(source_.segment(0, job.size), target, iteration, flags);
    case Operation::WriteImmediate:
      return through.write_immediate(source_.segment(0, job.size), target,
                                     static_cast<std::uint32_t>(jobs_run_), iteration, flags);
    case Operation::Read:
      return through.read(sink_.segment(0, job.size), peer_source_.segment(0, job.size), iteration,
                          flags);
    case Operation::FetchAdd:
      return through.fetch_add(sink_.segment(0, job.size), target, 1, iteration, flags);
    case Operation::CompareSwap:
      return through.compare_swap(sink_.segment(0, job.size), target, iteration, iteration + 1,
                                  iteration, flags);
  }
}

void Bench::post_receive(std::uint64_t endpoint_number) {
  endpoint(endpoint_number).receive(sink_.segment(0, shape_.largest_size), endpoint_number);
}

std::uint64_t Bench::await_message(const Job& job) {
  const DAT_EVENT event = arrivals_.complete("a message");
  if (client::transfer(event).transfered_length != job.size) {
    client::fail("a message of {} bytes arrived as {}", job.size,
                 client::transfer(event).transfered_length);
  }
  if (job.operation == Operation::WriteImmediate &&
      client::extension(event).val.immed.data != jobs_run_) {
    client::fail("corrupt data: the immediate {} arrived as {}", jobs_run_,
                 client::extension(event).val.immed.data);
  }
  return client::transfer(event).user_cookie.as_64;
}

Result Bench::ping_pong(const Job& job) {
  Stopwatch watch(is_client_ ? job.iterations : 0, 2);
  if (is_client_) post(job, 0, Endpoint::kSignal);
  for (std::uint64_t iteration = 0; iteration < job.iterations; ++iteration) {
    if (is_client_) departures_.complete("a ping");
    const std::uint64_t used = await_message(job);
    const std::uint64_t next = is_client_ ? iteration + 1 : iteration;
    if (next < job.iterations) post(job, next, Endpoint::kSignal);
    if (is_client_) watch.lap();
    post_receive(used);
    if (!is_client_) departures_.complete("a pong");
  }
  return watch.finish();
}

// Each side watches the message's last byte. One that polls meanwhile finds its completions that
// way; one that only spins takes them first.
Result Bench::ping_pong_in_memory(const Job& job) {
  const bool polls = shape_.target == Target::Polls;
  std::byte& outgoing = source_.data()[job.size - 1];
  const std::atomic_ref<std::byte> incoming(sink_.data()[job.size - 1]);
  Stopwatch watch(is_client_ ? job.iterations : 0, 2);
  for (std::uint64_t iteration = 0; iteration < job.iterations; ++iteration) {
    const auto mark = static_cast<std::byte>(iteration % 255 + 1);
    const auto await_mark = [&] {
      const auto arrived = [&] { return incoming.load(std::memory_order_acquire) == mark; };
      if (!watch_memory(arrived, polls)) client::fail("the peer's write did not arrive");
    };
    if (!is_client_) await_mark();
    // The peer has answered the last write, so that one is done with this byte.
    outgoing = mark;
    const Endpoint& through = endpoint(iteration);
    if (shape_.lead_size != 0) write_ahead(through, lead_offset_, shape_.lead_size);
    write_ahead(through, 0, job.size);
    if (is_client_ && iteration != 0) watch.lap();
    if (!polls) finish_writes();
    if (is_client_) await_mark();
  }
  watch.lap();
  finish_writes();
  return watch.finish();
}

Result Bench::round_trips(const Job& job) {
  Stopwatch watch(job.iterations, 1);
  for (std::uint64_t iteration = 0; iteration < job.iterations; ++iteration) {
    if (job.test == Test::Completion) {
      shape_.target == Target::Stops ? make_target_poll_and_stop() : let_target_settle();
      watch.resume();
    }
    post(job, iteration, Endpoint::kSignal);
    // Cues may be unfinished, and any completion counts for one, so this waits for them all.
    finish_writes();
    departures_.complete("a request");
    watch.lap();
    std::uint64_t before = 0;
    std::memcpy(&before, sink_.data(), sizeof before);
    if (is_atomic(job.operation) && before != iteration) {
      client::fail("corrupt data: atomic {} found the word at {}", iteration, before);
    }
  }
  return watch.finish();
}

// Works in rounds of one request on each endpoint. A target that posts receives returns an empty
// message for each credit_size() rounds, and one at the end, so it is never found without one.
Result Bench::stream(const Job& job) {
  const std::uint64_t width = shape_.endpoints;
  const std::uint64_t rounds = job.iterations / width;
  const bool credited = is_two_sided(job.operation);
  std::uint64_t credits = 0;
  std::uint64_t completed = 0;
  const auto take_credit = [&] {
    post_receive(client::transfer(arrivals_.complete("a credit")).user_cookie.as_64);
    ++credits;
  };
  // With several endpoints, the slowest sets the pace of all.
  std::vector<std::uint64_t> rounds_done(width);
  const auto await_round = [&](std::uint64_t wanted) {
    while (completed < wanted) {
      const std::uint64_t iteration =
          client::transfer(departures_.complete("a request")).user_cookie.as_64;
      if (width == 1) {
        completed = iteration + 1;
      } else {
        rounds_done[iteration % width] = iteration / width + 1;
        if (iteration % width == width - 1 || iteration / width + 1 >= wanted)
          completed = std::ranges::min(rounds_done);
      }
    }
  };

  const client::Clock::time_point start = client::Clock::now();
  std::uint64_t until_signal = job.signal_every;
  for (std::uint64_t round = 0; round < rounds; ++round) {
    if (round - completed >= shape_.depth) await_round(round + 1 - shape_.depth);
    while (credited && round >= credits * credit_size() + receive_depth()) take_credit();
    const bool signals = --until_signal == 0 || round + 1 == rounds;
    if (signals) until_signal = job.signal_every;
    for (std::uint64_t number = 0; number < width; ++number) {
      post(job, round * width + number, signals ? Endpoint::kSignal : Endpoint::kSuppress);
    }
  }
  await_round(rounds);
  while (credited && credits * credit_size() < rounds) take_credit();
  return {client::seconds_since(start), {}};
}

void Bench::sink(const Job& job) {
  const std::uint64_t rounds = job.iterations / shape_.endpoints;
  std::vector<std::uint64_t> arrived(shape_.endpoints);
  // How many endpoints have reached each of the credits that can be under way.
  std::vector<std::uint64_t> finished(receive_depth() / credit_size() + 1);
  for (std::uint64_t iteration = 0; iteration < job.iterations; ++iteration) {
    const std::uint64_t number = await_message(job);
    post_receive(number);
    const std::uint64_t count = ++arrived[number];
    if (count % credit_size() != 0 && count != rounds) continue;
    std::uint64_t& reached = finished[(count - 1) / credit_size() % finished.size()];
    if (++reached == shape_.endpoints) {
      reached = 0;
      first_->send({});
      departures_.complete("a credit");
    }
  }
}

}  // namespace datperf
