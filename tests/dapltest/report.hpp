// The results of a suite, as a table and as JUnit XML.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace dapltest {

struct Tally {
  std::string name;
  std::uint64_t runs = 0;
  std::uint64_t failures = 0;
  double seconds = 0;
  // The first failure's reason, or else the last run's results.
  std::string detail;
};

std::string format_table(const std::vector<Tally>& tallies);
std::string format_junit(const std::string& suite_name, const std::vector<Tally>& tallies);

}  // namespace dapltest
