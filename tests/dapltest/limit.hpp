// The limit test: creates objects of one kind until the IA refuses. It needs no server.
#pragma once

#include <string>

#include "tests/dapltest/command.hpp"

namespace dapltest {

// Throws client::UsageError for a name that is not a limit test's.
void check_limit_names(const Arguments& names);
// Returns a line for each test.
std::string run_limits(const std::string& adapter_name, const Command& command);

}  // namespace dapltest
