// The tests that a client runs, alone or in a suite.
#pragma once

#include <string>

#include "tests/dapltest/command.hpp"
#include "tools/common/adapter.hpp"

namespace dapltest {

bool is_client_test(const Command& command);
bool needs_server(const Command& command);
client::Adapter open_client_adapter(const Command& command);
// Returns the results, as one line or several. Throws if the test fails.
std::string run_client_test(const client::Adapter& adapter, const Command& command);

}  // namespace dapltest
