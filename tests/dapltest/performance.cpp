// The performance test: the client keeps a pipeline of one RDMA operation full.
#include <algorithm>
#include <fstream>
#include <utility>

#include "tests/dapltest/area.hpp"
#include "tests/dapltest/markers.hpp"
#include "tests/dapltest/session.hpp"

namespace dapltest {
namespace {

constexpr std::size_t kDefaultPipeline = 256;

int pipeline_length(const Session& session) {
  const DAT_IA_ATTR& limits = session.adapter.attributes();
  const Command& command = session.command;
  const std::size_t most = std::min(limits.max_dto_per_ep, limits.max_evd_qlen);
  const std::size_t wanted = command.pipeline ? command.pipeline : kDefaultPipeline;
  return static_cast<int>(std::min({wanted, most, command.iterations}));
}

// Of all the host's processors, since it started.
struct Ticks {
  static Ticks now() {
    constexpr int kIdle = 3, kWaitingForDisks = 4, kColumns = 8;
    std::ifstream table("/proc/stat");
    std::string label;
    table >> label;
    Ticks ticks;
    double column = 0;
    for (int index = 0; index < kColumns && table >> column; ++index) {
      ticks.all += column;
      if (index != kIdle && index != kWaitingForDisks) ticks.busy += column;
    }
    return ticks;
  }

  double busy = 0;
  double all = 0;
};

Timing time_operation(const Area& area, const client::Endpoint& endpoint,
                      const client::EventQueue& events, const client::RemoteBuffer& peer,
                      std::uint64_t count, std::uint64_t pipeline) {
  const char* what = "an RDMA operation";
  Timing timing;
  timing.pipeline = pipeline;
  const Ticks before = Ticks::now();
  auto last_step = client::Clock::now();
  auto last_completion = last_step;
  const auto lap = [](client::Clock::time_point& start, client::Clock::time_point end) {
    return std::chrono::duration<double>(end - std::exchange(start, end)).count();
  };
  for (std::uint64_t posted = 0, completed = 0; completed < count; ++completed) {
    while (posted < count && posted - completed < pipeline) {
      area.post(endpoint, peer, posted++);
      timing.posts.add(lap(last_step, client::Clock::now()));
    }
    client::expect_transfer(events.complete(what), what, completed, area.operation().bytes());
    timing.reaps.add(lap(last_step, client::Clock::now()));
    timing.intervals.add(lap(last_completion, last_step));
  }
  const Ticks after = Ticks::now();
  timing.busy_percent = 100 * (after.busy - before.busy) / std::max(after.all - before.all, 1.0);
  return timing;
}

std::string summarise(const Command& command, const Timing& timing) {
  const std::size_t bytes = command.operations.front().bytes();
  const double each = timing.intervals.total / static_cast<double>(command.iterations);
  return client::text("{} x {} bytes, pipeline {}, {:.2f} us each, {:.2f} MB/s", command.iterations,
                      bytes, timing.pipeline, each * 1e6, static_cast<double>(bytes) / each / 1e6);
}

}  // namespace

std::string run_performance(Session& session) {
  const Command& command = session.command;
  const Operation& operation = command.operations.front();
  const int pipeline = pipeline_length(session);
  const client::Buffer buffer(session.adapter, std::max<std::size_t>(operation.bytes(), 1));
  const Area area(operation, session.side(), buffer, 0);
  const client::EventQueue events(session.adapter, pipeline, DAT_EVD_DTO_FLAG, session.wait());
  client::Endpoint endpoint(session.adapter, events, events,
                            {.receives = 1,
                             .requests = pipeline,
                             .segments = static_cast<int>(operation.segments),
                             .qos = command.qos});
  if (area.is_source()) area.fill(0, 0);
  if (!area.initiates()) endpoint.receive({});
  const client::RemoteBuffer peer = session.channel.exchange(buffer.remote());
  session.join(endpoint);

  Timing timing;
  if (area.initiates()) {
    timing = time_operation(area, endpoint, events, peer, command.iterations, pipeline);
    endpoint.send({});
    events.complete("the message that ends the test");
  } else {
    events.complete("the message that ends the test", client::kForever);
  }
  if (!area.is_source()) area.verify(0, 0);
  session.channel.barrier();
  session.part(endpoint);
  if (command.marked) mark_performance(command, timing);
  return area.initiates() ? summarise(command, timing) : "served";
}

}  // namespace dapltest
