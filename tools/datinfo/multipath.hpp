// What DAPL_SOFT_MULTIPATH=1 would find on this host, and the commands that it still needs.
#pragma once

#include "tools/datinfo/report.hpp"

namespace datinfo {

Item describe_multipath();

}  // namespace datinfo
