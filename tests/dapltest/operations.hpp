// The operations at the end of a command line, such as "client SR 4096 2 -f".
#pragma once

#include <vector>

#include "tests/dapltest/command.hpp"

namespace dapltest {

// Both throw client::UsageError.
std::vector<Operation> parse_transaction(const Arguments& words, bool validate);
Operation parse_timed_operation(const Arguments& words);

}  // namespace dapltest
