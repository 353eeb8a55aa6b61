// Runs a scenario once for each fallible call that it makes, with that call failing.
#pragma once

#include <functional>

#include "tests/faults/fault.hpp"

namespace faults {

// Injects the fault for a part of its run, closes what it opened, and throws if anything is amiss.
using Scenario = std::function<void(const Fault&)>;

enum class Start {
  Warm,  // after runs that have filled what the libraries keep for the life of the process
  Cold,  // each in a new process, where such memory cannot be told from a leak
};

// Each attempt that crashes, hangs, throws or leaks fails the running test case.
// FAULTS_SAMPLE=N makes only N attempts, chosen by the seed. FAULTS_ONLY=TEXT makes only those
// whose name starts so.
void sweep(Start start, const Scenario& scenario);

}  // namespace faults
