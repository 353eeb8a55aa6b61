// What every file of stress cases includes.
#pragma once

#include <cstddef>

#include "tests/catch.hpp"
#include "tests/conformance/fixture/pair.hpp"
#include "tests/conformance/fixture/process.hpp"
#include "tests/conformance/fixture/skip.hpp"
#include "tests/conformance/fixture/usage.hpp"

namespace stress {

using namespace fixture;

// STRESS_SCALE, or 1.
int scale();
// Runs `round` with 0, 1, ...: `scale()` times the count for the IA under test.
void repeat(int on_software, int on_a_device, const std::function<void(int)>& round);

// Below `limit`, from Catch's seed and a stream of this thread's own.
std::size_t random_below(std::size_t limit);
// Spins or sleeps for a random time below `microseconds`.
void dawdle(std::size_t microseconds);

// Connects under a shortage, which must give a code or an event. Returns whether it connected.
bool try_to_connect(Pair& pair);
// After the shortage, the same listener must serve new endpoints.
void expect_service(Pair& pair);

}  // namespace stress
