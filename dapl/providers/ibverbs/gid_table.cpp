#include "dapl/providers/ibverbs/gid_table.hpp"

#include <net/if.h>

#include <string>

#include "dapl/providers/ibverbs/kernel_files.hpp"
#include "dapl/providers/ibverbs/newer_call.hpp"
#include "support/log.hpp"

namespace dapl::ibverbs {
namespace {

auto* const kQueryGidTable =
    newer_call<ssize_t(ibv_context*, GidEntry*, std::size_t, std::uint32_t, std::size_t)>(
        "_ibv_query_gid_table", "IBVERBS_1.11");

// Empty on kernels that have only RoCE v1.
std::string gid_attribute(const Port& port, const char* attribute, int index) {
  const std::string path =
      support::text("{}/ports/{}/gid_attrs/{}/{}", port.context()->device->ibdev_path,
                    port.number(), attribute, index);
  std::string value;
  for_each_line(path.c_str(), [&](std::string_view line) { value = line; });
  return value;
}

GidType gid_type_at(const Port& port, int index) {
  if (!port.is_ethernet() || port.is_iwarp()) return GidType::InfiniBand;
  return gid_attribute(port, "types", index) == "RoCE v2" ? GidType::RoceV2 : GidType::RoceV1;
}

std::vector<GidEntry> read_gids_one_by_one(const Port& port) {
  const std::string action = "read the GIDs of " + port.name();
  std::vector<GidEntry> table;
  for (int index = 0; index < port.attributes().gid_tbl_len; ++index) {
    ibv_gid gid{};
    check(ibv_query_gid(port.context(), port.number(), index, &gid), action);
    // An unused entry has at most the subnet's prefix. iWARP's one GID only looks so.
    if (gid.global.interface_id == 0 && !port.is_iwarp()) continue;
    table.push_back({gid, static_cast<std::uint32_t>(index), port.number(),
                     gid_type_at(port, index),
                     if_nametoindex(gid_attribute(port, "ndevs", index).c_str())});
  }
  return table;
}

}  // namespace

std::vector<GidEntry> gid_table(const Port& port) {
  if (kQueryGidTable == nullptr) return read_gids_one_by_one(port);

  // The kernel's reply covers every port, and holds at most 64 KiB.
  std::vector<GidEntry> table(0xffff / sizeof(GidEntry));
  const ssize_t count =
      kQueryGidTable(port.context(), table.data(), table.size(), 0, sizeof(GidEntry));
  if (count < 0) throw_verbs_error(static_cast<int>(-count), "read the GIDs of " + port.name());
  table.resize(static_cast<std::size_t>(count));
  std::erase_if(table, [&](const GidEntry& entry) { return entry.port_num != port.number(); });
  return table;
}

}  // namespace dapl::ibverbs
