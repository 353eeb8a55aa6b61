// The state of an RDMA port.
#pragma once

#include "dat/ports.hpp"
#include "tools/datinfo/report.hpp"

namespace datinfo {

Item describe_port(const dat::Port& port);

// Such as "ACTIVE" or "DOWN".
std::string state_of(const dat::Port& port);

}  // namespace datinfo
