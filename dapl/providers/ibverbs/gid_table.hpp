// The GIDs of a port.
#pragma once

#include <cstdint>
#include <vector>

#include "dapl/providers/ibverbs/port.hpp"

namespace dapl::ibverbs {

enum class GidType : std::uint32_t { InfiniBand, RoceV1, RoceV2 };

// Laid out as ibv_gid_entry, which came with rdma-core 32.
struct GidEntry {
  ibv_gid gid;
  std::uint32_t gid_index;
  std::uint32_t port_num;
  GidType gid_type;
  std::uint32_t ndev_ifindex;  // 0 if it has no interface
};

// The entries in use, by index. Throws Error.
std::vector<GidEntry> gid_table(const Port& port);

}  // namespace dapl::ibverbs
