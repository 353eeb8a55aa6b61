// Opening an IA to see whether it works, and what it can do.
#pragma once

#include <vector>

#include "dat/dat_conf.hpp"
#include "dat/ports.hpp"
#include "tools/datinfo/report.hpp"

namespace datinfo {

struct Trial {
  bool opened = false;
  Item report;
};

Trial try_adapter(const dat::Conf& conf, const dat::Key& key, const std::vector<dat::Port>& ports,
                  bool all_attributes);

}  // namespace datinfo
