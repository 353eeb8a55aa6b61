// Every state under every stimulus, against DAT's diagram.
#include "dapl/core/endpoints/endpoint_state.hpp"

#include <map>
#include <set>
#include <string>
#include <vector>

#include "dapl/transport/error.hpp"
#include "tests/catch.hpp"

namespace {

using dapl::EndpointState;
using dapl::Stimulus;
using Exits = std::map<Stimulus, std::string>;

const std::map<std::string, Exits> kDiagram = {
    {"UNCONNECTED",
     {{Stimulus::Connect, "ACTIVE_CONNECTION_PENDING"},
      {Stimulus::Reserve, "RESERVED"},
      {Stimulus::Request, "TENTATIVE_CONNECTION_PENDING"},
      {Stimulus::Accept, "COMPLETION_PENDING"},
      {Stimulus::Reset, "UNCONNECTED"}}},
    {"RESERVED",
     {{Stimulus::Request, "PASSIVE_CONNECTION_PENDING"}, {Stimulus::Release, "UNCONNECTED"}}},
    {"PASSIVE_CONNECTION_PENDING",
     {{Stimulus::Accept, "COMPLETION_PENDING"}, {Stimulus::Release, "UNCONNECTED"}}},
    {"TENTATIVE_CONNECTION_PENDING",
     {{Stimulus::Accept, "COMPLETION_PENDING"}, {Stimulus::Release, "UNCONNECTED"}}},
    {"ACTIVE_CONNECTION_PENDING",
     {{Stimulus::Establish, "CONNECTED"}, {Stimulus::End, "DISCONNECTED"}}},
    {"COMPLETION_PENDING", {{Stimulus::Establish, "CONNECTED"}, {Stimulus::End, "DISCONNECTED"}}},
    {"CONNECTED", {{Stimulus::Drain, "DISCONNECT_PENDING"}, {Stimulus::End, "DISCONNECTED"}}},
    {"DISCONNECT_PENDING", {{Stimulus::End, "DISCONNECTED"}}},
    {"DISCONNECTED", {{Stimulus::Reset, "UNCONNECTED"}}},
};

DAT_RETURN code_of_advancing(EndpointState& state, Stimulus stimulus) {
  try {
    state.advance(stimulus);
    return DAT_SUCCESS;
  } catch (const dapl::Error& error) {
    return error.code();
  }
}

}  // namespace

TEST_CASE("the states that an endpoint can reach are the diagram's, and all else is refused") {
  std::map<std::string, Exits> found;
  std::set<DAT_RETURN> refusals;
  for (std::vector<EndpointState> unvisited(1); !unvisited.empty();) {
    const EndpointState from = unvisited.back();
    unvisited.pop_back();
    if (found.contains(from.name())) continue;
    Exits& exits = found[from.name()];
    CHECK(DAT_GET_TYPE(from.refusal()) == DAT_INVALID_STATE);
    refusals.insert(from.refusal());

    for (int number = 0; number <= static_cast<int>(Stimulus::Reset); ++number) {
      const auto stimulus = static_cast<Stimulus>(number);
      CAPTURE(from.name(), number);
      EndpointState to = from;
      const DAT_RETURN code = code_of_advancing(to, stimulus);
      if (from.allows(stimulus)) {
        CHECK(code == DAT_SUCCESS);
        exits[stimulus] = to.name();
        unvisited.push_back(to);
      } else {
        CHECK(code == from.refusal());
        CHECK(to.is(from.get()));
      }
    }
  }
  CHECK(found == kDiagram);
  CHECK(refusals.size() == kDiagram.size());
}
