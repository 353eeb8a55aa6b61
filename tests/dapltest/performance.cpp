// The performance test: the client keeps a pipeline of one RDMA operation full.
#include <algorithm>

#include "tests/dapltest/area.hpp"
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

std::string time_operation(const Area& area, const client::Endpoint& endpoint,
                           const client::EventQueue& events, const client::RemoteBuffer& peer,
                           std::uint64_t count, std::uint64_t pipeline) {
  const char* what = "an RDMA operation";
  const std::size_t bytes = area.operation().bytes();
  const auto start = client::Clock::now();
  for (std::uint64_t posted = 0, completed = 0; completed < count; ++completed) {
    while (posted < count && posted - completed < pipeline) area.post(endpoint, peer, posted++);
    client::expect_transfer(events.complete(what), what, completed, bytes);
  }
  const double each = client::seconds_since(start) / static_cast<double>(count);
  return client::text("{} x {} bytes, pipeline {}, {:.2f} us each, {:.2f} MB/s", count, bytes,
                      pipeline, each * 1e6, static_cast<double>(bytes) / each / 1e6);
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

  std::string results = "served";
  if (area.initiates()) {
    results = time_operation(area, endpoint, events, peer, command.iterations, pipeline);
    endpoint.send({});
    events.complete("the message that ends the test");
  } else {
    events.complete("the message that ends the test", client::kForever);
  }
  if (!area.is_source()) area.verify(0, 0);
  session.channel.barrier();
  session.part(endpoint);
  return results;
}

}  // namespace dapltest
