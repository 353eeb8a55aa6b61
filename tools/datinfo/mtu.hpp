// A port's MTU: the one fact that sysfs lacks.
#pragma once

#include "dat/ports.hpp"
#include "tools/datinfo/report.hpp"

namespace datinfo {

// Adds the MTU to `item`, or else what keeps libibverbs from telling it.
void add_mtu(const dat::Port& port, Item& item);

}  // namespace datinfo
