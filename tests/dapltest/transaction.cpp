// The transaction test: threads that each repeat a list of operations on their endpoints.
#include <memory>

#include "tests/dapltest/markers.hpp"
#include "tests/dapltest/threads.hpp"
#include "tests/dapltest/worker.hpp"

namespace dapltest {

std::string run_transaction(Session& session) {
  const Command& command = session.command;
  std::vector<std::unique_ptr<Worker>> workers;
  while (workers.size() < command.threads) {
    workers.push_back(std::make_unique<Worker>(session, workers.size()));
    workers.back()->connect();
  }
  session.channel.barrier();

  const auto start = client::Clock::now();
  Threads threads;
  const auto work = [&](std::size_t thread) {
    for (std::uint64_t iteration = 0; iteration < command.iterations; ++iteration) {
      if (threads.failed()) return;
      workers[thread]->iterate(iteration);
    }
    workers[thread]->reap_requests();
  };
  // Losing its connections is what stops the peer's thread.
  threads.run(workers.size(), work, [&](std::size_t thread) { workers[thread].reset(); });
  const double seconds = client::seconds_since(start);

  session.channel.barrier();
  for (const auto& worker : workers) worker->disconnect();
  if (command.marked) mark_transactions(command, workers.front()->operations(), seconds);

  const std::uint64_t rounds = command.iterations * command.threads * command.width;
  const std::uint64_t transfers = rounds * command.operations.size();
  double bytes = 0;
  for (const Operation& operation : command.operations) {
    bytes += static_cast<double>(rounds) * static_cast<double>(operation.bytes());
  }
  return client::text("{} transfers, {:.0f} per second, {:.2f} MB/s{}", transfers,
                      static_cast<double>(transfers) / seconds, bytes / seconds / 1e6,
                      command.validate ? ", data checked" : "");
}

}  // namespace dapltest
