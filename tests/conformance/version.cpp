#include "tests/conformance/version.hpp"

const bool conformance::kThroughDat1 = false;
