// --threads: the message rate of threads in one process, by what they share.
#pragma once

#include "tools/datperf/options.hpp"

namespace datperf {

void measure_threads(const Options& options);

}  // namespace datperf
