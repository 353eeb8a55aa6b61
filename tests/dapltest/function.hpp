// The function test: short checks of single calls, and of the errors that they must return.
#pragma once

#include <string>

#include "tests/dapltest/command.hpp"
#include "tools/common/adapter.hpp"

namespace dapltest {

// The one feature that needs a server.
inline constexpr std::string_view kConnectionFeature = "connmgt";

// Throws client::UsageError for an unknown feature, or a case that it does not have.
void check_function_names(const std::string& feature, const Arguments& cases);
// Returns a line for each case.
std::string run_functions(const client::Adapter& adapter, const Command& command);

}  // namespace dapltest
