// One case of each outcome, for `check`.
#include "tests/catch.hpp"
#include "tests/skip.hpp"

TEST_CASE("passes") { SUCCEED(); }

TEST_CASE("skips") { cases::skip("a reason"); }

TEST_CASE("fails") { FAIL(); }

TEST_CASE("fails 77 times") {
  for (int count = 0; count < 77; ++count) FAIL_CHECK();
}
