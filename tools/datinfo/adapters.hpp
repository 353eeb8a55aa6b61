// Opening an IA to see whether it works, and what it can do.
#pragma once

#include <vector>

#include "dat/dat_conf.hpp"
#include "dat/presence.hpp"
#include "tools/datinfo/report.hpp"

namespace datinfo {

struct Trial {
  bool opened = false;
  Item report;
  std::string address;
};

Trial try_adapter(const dat::Conf& conf, dat::Host& host, const dat::Key& key, bool all_attributes);

}  // namespace datinfo
