// Lines that sites' scripts look for. Their words, units and the places of their figures are those
// of OpenFabrics DAPL's dapltest.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "support/socket_address.hpp"
#include "tests/dapltest/command.hpp"

namespace dapltest {

// Each runs `body`, and prints that side's last line however it ends.
void mark_server(const std::string& adapter_name, const std::function<void()>& body);
void mark_client(const std::function<void()>& body);

// At the start, and again after each client has connected.
void mark_ready(const std::string& adapter_name);
void mark_served(Test test);
void mark_start(const std::string& server, const support::SocketAddress& address);

// `operations` are all that the test posted in an iteration.
void mark_transactions(const Command& command, const std::vector<Operation>& operations,
                       double seconds);

struct Durations {
  void add(double seconds);

  double total = 0;
  double longest = 0;
  double shortest = std::numeric_limits<double>::infinity();
};

struct Timing {
  std::uint64_t pipeline = 0;
  double busy_percent = 0;
  // From one completion to the next, so they add up to the whole test.
  Durations intervals;
  Durations posts;
  Durations reaps;
};

void mark_performance(const Command& command, const Timing& timing);

void mark_limit_test(std::string_view name);
void mark_limit(std::string_view figure);

void mark_function_case(std::string_view feature, std::string_view name, std::string_view claim);
void mark_function_result(bool passed);

}  // namespace dapltest
