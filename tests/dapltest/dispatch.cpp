#include "tests/dapltest/dispatch.hpp"

#include "tests/dapltest/function.hpp"
#include "tests/dapltest/limit.hpp"
#include "tests/dapltest/session.hpp"

namespace dapltest {

bool is_client_test(const Command& command) {
  return command.test == Test::Transaction || command.test == Test::Performance ||
         command.test == Test::Limit || command.test == Test::Function;
}

bool needs_server(const Command& command) {
  return command.test == Test::Transaction || command.test == Test::Performance ||
         command.test == Test::Quit || command.feature == kConnectionFeature;
}

client::Adapter open_client_adapter(const Command& command) {
  return client::Adapter(command.adapter_name,
                         command.server.empty() ? client::Reach::ThisHost : client::Reach::Network);
}

std::string run_client_test(const client::Adapter& adapter, const Command& command) {
  if (command.test == Test::Limit) return run_limits(adapter.name(), command);
  if (command.test == Test::Function) return run_functions(adapter, command);
  return run_against_server(adapter, command);
}

}  // namespace dapltest
