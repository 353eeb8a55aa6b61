// Connections to processes of this user in this network namespace, through shared memory.
#pragma once

#include "dapl/providers/soft/link.hpp"
#include "dapl/providers/soft/memory.hpp"

namespace dapl::soft::shm {

std::unique_ptr<Fabric> open_fabric(const FabricContext& context, Memory& memory);

}  // namespace dapl::soft::shm
