#include "tests/dapltest/regression.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>

#include "tests/dapltest/dispatch.hpp"
#include "tests/dapltest/own_server.hpp"
#include "tests/dapltest/report.hpp"
#include "tests/dapltest/session.hpp"
#include "tests/dapltest/suite.hpp"
#include "tools/common/program.hpp"

namespace dapltest {
namespace {

// Tests to run in turn, a number of times.
struct Lap {
  std::vector<std::size_t> entries;
  std::uint64_t loops;
};

std::string classic_suite() {
  const auto programs = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return (programs / SUITES_FROM_PROGRAMS / "classic.yaml").lexically_normal();
}

std::vector<Lap> choose_laps(const Suite& suite, const Command& command) {
  Arguments names;
  Arguments plain_tests;
  for (const SuiteEntry& entry : suite.entries) {
    names.push_back(entry.name);
    if (entry.members.empty()) plain_tests.push_back(entry.name);
  }
  std::vector<Lap> laps;
  for (const std::string& name : command.selection.empty() ? plain_tests : command.selection) {
    client::require_one_of(name, "test", names);
    const std::size_t index = std::find(names.begin(), names.end(), name) - names.begin();
    const SuiteEntry& entry = suite.entries[index];
    laps.push_back({entry.members.empty() ? std::vector{index} : entry.members,
                    command.loops.value_or(entry.loops)});
  }
  return laps;
}

class SuiteRun {
 public:
  SuiteRun(const Suite& suite, const Command& command, const client::Adapter& adapter)
      : suite_(suite), command_(command), adapter_(adapter) {}

  std::vector<Tally> run(const std::vector<Lap>& laps) {
    for (const Lap& lap : laps) total_ += lap.loops * lap.entries.size();
    for (const Lap& lap : laps) {
      for (std::uint64_t loop = 0; loop < lap.loops; ++loop) {
        for (const std::size_t index : lap.entries) run_entry(suite_.entries[index]);
      }
    }
    return tallies_;
  }

 private:
  void run_entry(const SuiteEntry& entry) {
    // Before the test, so that a slow one is named.
    client::say("[{}/{}] {}", ++started_, total_, entry.name);
    Tally& tally = tally_of(entry.name);
    const auto start = client::Clock::now();
    try {
      std::string results;
      for (const Command& test : entry.commands) {
        results += (results.empty() ? "" : "\n") + run_client_test(adapter_, localised(test));
      }
      if (tally.failures == 0) tally.detail = results;
    } catch (const std::runtime_error& error) {
      client::say("{}: FAILED: {}", entry.name, error.what());
      if (tally.failures++ == 0) tally.detail = error.what();
    }
    ++tally.runs;
    tally.seconds += client::seconds_since(start);
  }

  Command localised(Command test) const {
    test.server = command_.server;
    test.port = command_.port;
    test.debug += command_.debug;
    if (command_.qos != DAT_QOS_BEST_EFFORT) test.qos = command_.qos;
    test.iterations = std::min(test.iterations, command_.iterations);
    test.most_objects = std::min<std::uint64_t>(test.most_objects, command_.iterations);
    return test;
  }

  Tally& tally_of(const std::string& name) {
    for (Tally& tally : tallies_) {
      if (tally.name == name) return tally;
    }
    return tallies_.emplace_back(Tally{.name = name, .detail = {}});
  }

  const Suite& suite_;
  const Command& command_;
  const client::Adapter& adapter_;
  std::uint64_t started_ = 0;
  std::uint64_t total_ = 0;
  std::vector<Tally> tallies_;
};

void write_report(const std::string& path, const std::string& contents, std::ios::openmode mode) {
  if (path.empty()) return;
  std::ofstream file(path, mode);
  if (!(file << contents).flush()) client::fail("{}: {}", path, support::errno_text(errno));
}

}  // namespace

void run_regression(const Command& given) {
  Command command = given;
  const Suite suite = load_suite(command.suite_file.empty() ? classic_suite() : command.suite_file);
  const std::vector<Lap> laps = choose_laps(suite, command);
  write_report(command.junit_file, "", std::ios::app);  // Fail now, not after a night's run.

  std::optional<OwnServer> own_server;
  if (command.server.empty()) own_server.emplace(command);
  const client::Adapter adapter = open_client_adapter(command);
  if (own_server) {
    command.server = adapter.has_ip_address() ? adapter.address().host() : "127.0.0.1";
    command.port = own_server->port();
  }
  client::say("dapltest: suite {} on {}, against {} port {}", suite.name, adapter.name(),
              own_server ? "its own server at " + command.server : command.server,
              command.port_or_default());

  const std::vector<Tally> tallies = SuiteRun(suite, command, adapter).run(laps);
  client::say("\n{}\n", format_table(tallies));
  write_report(command.junit_file, format_junit(suite.name, tallies), std::ios::trunc);
  const auto failed = std::count_if(tallies.begin(), tallies.end(),
                                    [](const Tally& tally) { return tally.failures > 0; });
  if (failed > 0) client::fail("{} of {} tests failed", failed, tallies.size());
  if (!own_server) return;
  ask_server_to_quit(adapter, command);
  if (!own_server->wait()) client::fail("the suite's server ended with a failure");
}

}  // namespace dapltest
