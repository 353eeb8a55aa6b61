#pragma once

#include "tests/dapltest/command.hpp"

namespace dapltest {

// Runs a suite to its end, printing progress and then a table. Throws if any test failed.
void run_regression(const Command& command);

}  // namespace dapltest
