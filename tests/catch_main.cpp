// The main() of every program of Catch cases. It exits with 1 if a case failed or none was chosen,
// else with 77 if a case was skipped. With SKIPS_LISTED_APART set, some other report shows the
// skips, and 77 means that every case was.
#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
using ListenerBase = Catch::EventListenerBase;
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
using ListenerBase = Catch::TestEventListenerBase;
#endif

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "tests/skip.hpp"

namespace {

constexpr int kSkipStatus = 77;

struct {
  bool run_ended = false;  // not after --help or a listing
  bool case_skips = false;
  int whole_cases = 0;
  int skipped_cases = 0;
} tally;

struct TallyKeeper : ListenerBase {
  using ListenerBase::ListenerBase;

  void testCaseEnded(const Catch::TestCaseStats& /*stats*/) override {
    ++(std::exchange(tally.case_skips, false) ? tally.skipped_cases : tally.whole_cases);
  }
  void testRunEnded(const Catch::TestRunStats& /*stats*/) override { tally.run_ended = true; }
};

}  // namespace

CATCH_REGISTER_LISTENER(TallyKeeper)

void cases::skip(const char* reason) {
  tally.case_skips = true;
  std::printf("SKIPPED: %s: %s\n", Catch::getResultCapture().getCurrentTestName().c_str(), reason);
  std::fflush(stdout);
}

int main(int argc, char** argv) {
  // Catch returns the count of failures, which may be 77.
  if (Catch::Session().run(argc, argv) != 0) return EXIT_FAILURE;
  if (tally.skipped_cases == 0) {
    return tally.run_ended && tally.whole_cases == 0 ? EXIT_FAILURE : EXIT_SUCCESS;
  }
  return std::getenv("SKIPS_LISTED_APART") && tally.whole_cases != 0 ? EXIT_SUCCESS : kSkipStatus;
}
