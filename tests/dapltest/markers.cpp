#include "tests/dapltest/markers.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "tools/common/endpoint.hpp"
#include "tools/common/program.hpp"

namespace dapltest {
namespace {

using client::say;

void mark_side(const char* side, const std::function<void()>& body,
               const std::function<std::string()>& last_line) {
  try {
    body();
  } catch (const std::exception& error) {
    if (const auto* open = dynamic_cast<const client::OpenError*>(&error)) {
      say("{}: Could not open {} ({})", side, open->adapter_name(), open->codes());
    } else if (dynamic_cast<const client::ConnectError*>(&error) != nullptr) {
      say("{}: bad connection event", side);
    } else {
      say("{}: the test ended with an error", side);
    }
    client::write_line(last_line());
    throw;
  }
  client::write_line(last_line());
}

void mark_durations(const Durations& durations, double count) {
  say("    Arithmetic mean      : {:.2f} us", durations.total * 1e6 / count);
  say("    maximum              : {:.2f} us", durations.longest * 1e6);
  say("    minimum              : {:.2f} us\n", durations.shortest * 1e6);
}

}  // namespace

void mark_server(const std::string& adapter_name, const std::function<void()>& body) {
  mark_side("DT_cs_Server", body,
            [&] { return client::text("DT_cs_Server ({}):  Exiting.", adapter_name); });
}

void mark_client(const std::function<void()>& body) {
  mark_side("DT_cs_Client", body,
            [] { return "DT_cs_Client: ========== End of Work -- Client Exiting"; });
}

void mark_ready(const std::string& adapter_name) {
  say("Dapltest: Service Point Ready - {}", adapter_name);
}

void mark_served(Test test) {
  if (test == Test::Transaction) return say("Server: Transaction Test Finished for this client");
  say("Server: Finished performance test.  Detaching.");
  say("Server: Finished performance test.  Exiting.");
}

void mark_start(const std::string& server, const support::SocketAddress& address) {
  say("Server Name: {}", server);
  say("Server Net Address: {}", address.host());
  say("DT_cs_Client: Starting Test ...");
}

void mark_transactions(const Command& command, const std::vector<Operation>& operations,
                       double seconds) {
  const auto rounds = static_cast<double>(command.iterations * command.threads * command.width);
  const auto total = [&](const char* name, Transfer transfer, std::optional<Side> initiator) {
    double megabytes = 0;
    for (const Operation& operation : operations) {
      if (operation.transfer != transfer || (initiator && operation.initiator != initiator))
        continue;
      megabytes += rounds * static_cast<double>(operation.bytes()) / 1e6;
    }
    say("Total {:<11}: {:10.2f} MB - {:10.2f} MB/Sec", name, megabytes, megabytes / seconds);
  };
  say("----- Stats ---- : {} threads, {} EPs", command.threads, command.width);
  say("Total WQE        : {:10.2f} WQE/Sec",
      rounds * static_cast<double>(operations.size()) / seconds);
  say("Total Time       : {:10.2f} sec", seconds);
  total("Send", Transfer::Send, Side::Client);
  total("Recv", Transfer::Send, Side::Server);
  total("RDMA Read", Transfer::Read, {});
  total("RDMA Write", Transfer::Write, {});
}

void Durations::add(double seconds) {
  total += seconds;
  longest = std::max(longest, seconds);
  shortest = std::min(shortest, seconds);
}

void mark_performance(const Command& command, const Timing& timing) {
  const Operation& operation = command.operations.front();
  const char* const type = operation.transfer == Transfer::Read ? "RR" : "RW";
  const auto count = static_cast<double>(command.iterations);
  const double seconds = timing.intervals.total;
  const double mebibytes = count * static_cast<double>(operation.bytes()) / (1 << 20);
  say("------------------------- Statistics -------------------------");
  say("    Mode                 : {}", command.poll ? "polling" : "blocking");
  say("    Operation Type       : {}", type);
  say("    Number of Operations : {}", command.iterations);
  say("    Segment Size         : {}", operation.segment_size);
  say("    Number of Segments   : {}", operation.segments);
  say("    Pipeline Length      : {}\n", timing.pipeline);
  say("    Total Time           : {:.2f} sec", seconds);
  say("    Total Data Exchanged : {:.2f} MB", mebibytes);
  say("    CPU Utilization      : {:.2f}", timing.busy_percent);
  say("    Operation Throughput : {:.2f} ops/sec", count / seconds);
  say("    Bandwidth            : {:.2f} MB/sec\n", mebibytes / seconds);
  say("Latency");
  mark_durations(timing.intervals, count);
  say("Time Per Post\n    {} posts", command.iterations);
  mark_durations(timing.posts, count);
  say("Time Per Reap\n    {} reaps", command.iterations);
  mark_durations(timing.reaps, count);
  say("NOTE: 1 MB = 1024 KB = 1048576 B");
  say("raw: {}, {}, {}, {}, {}, {:.2f}, {:.2f}, {:.2f}, {:.2f}, {:.2f}, {:.2f}", type,
      command.iterations, operation.segment_size, operation.segments, timing.pipeline,
      timing.busy_percent, count / seconds, mebibytes / seconds, seconds * 1e6 / count,
      timing.posts.total * 1e6 / count, timing.reaps.total * 1e6 / count);
}

void mark_limit_test(std::string_view name) {
  say("Limitation Test                      {}", name);
}

void mark_limit(std::string_view figure) { say("LimitTest: {}", figure); }

void mark_function_case(std::string_view feature, std::string_view name, std::string_view claim) {
  static const std::map<std::string_view, std::string_view> kTitles{
      {"hwconn", "Hardware connection"},    {"endpoint", "EndPoint management"},
      {"pz", "Protection Zone management"}, {"mem", "Memory register/deregister"},
      {"queryinfo", "Queryinfo"},           {"connmgt", "Connect Management (Client side)"}};
  say("Function feature: {:<35} case: {}", kTitles.at(feature),
      name.substr(name.find_first_of("0123456789")));
  say("Description: {}", claim);
}

void mark_function_result(bool passed) { say("Result: {}", passed ? "PASS" : "FAIL"); }

}  // namespace dapltest
