// A process with tight limits.
#include <sys/resource.h>

#include <deque>

#include "tests/catch.hpp"
#include "tests/soft/party.hpp"

namespace soft_test {
namespace {

TEST_CASE("a limit on the size of files does not limit connections", "[once]") {
  constexpr int kCalls = 60;  // a file of 32 MiB has places for under half of them
  Child child([](const Line& line) {
    const rlimit small{32 * kMiB, 32 * kMiB};
    support::checked(setrlimit(RLIMIT_FSIZE, &small), "setrlimit");
    const Party party;
    std::deque<client::Endpoint> endpoints;
    const auto qualifier = line.hear<DAT_CONN_QUAL>();
    for (int i = 0; i < kCalls; ++i) {
      endpoints.emplace_back(party.adapter, party.receives, party.requests)
          .connect(party.adapter.address(), qualifier);
    }
    line.meet();
  });
  const Party party;
  std::deque<client::Endpoint> endpoints;
  const client::Listener listener = listen_anywhere(party.adapter);
  child.line().tell(listener.qualifier());
  for (int i = 0; i < kCalls; ++i) {
    endpoints.emplace_back(party.adapter, party.receives, party.requests)
        .accept(listener.next(kLimit));
  }
  child.line().meet();
  CHECK(child.succeeds());
}

}  // namespace
}  // namespace soft_test
