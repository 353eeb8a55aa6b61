#include "dapl/providers/ibverbs/headroom.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <string>

#include "dapl/providers/ibverbs/kernel_files.hpp"
#include "dapl/transport/error.hpp"

namespace dapl::ibverbs {
namespace {

// Reading the kernel's figures costs little beside pinning this much.
constexpr std::uint64_t kShortestChecked = 64 << 20;
constexpr std::uint64_t kKib = 1024;

struct AddressRange {
  std::uintptr_t begin;
  std::uintptr_t end;
};

struct Headroom {
  std::uint64_t total = UINT64_MAX;
  std::uint64_t free = UINT64_MAX;  // with what the kernel can evict
};

// The files of one version of cgroups.
struct Hierarchy {
  std::string_view mark;  // what precedes the path in /proc/self/cgroup
  const char* root;
  const char* limit;
  const char* usage;
  std::array<const char*, 2> cache_keys;  // in memory.stat
};

constexpr Hierarchy kHierarchies[] = {
    {"0::", "/sys/fs/cgroup", "/memory.max", "/memory.current", {"active_file ", "inactive_file "}},
    {":memory:",
     "/sys/fs/cgroup/memory",
     "/memory.limit_in_bytes",
     "/memory.usage_in_bytes",
     {"total_active_file ", "total_inactive_file "}},
};

// The number that follows `key` at the start of a line.
std::optional<std::uint64_t> figure_in(const std::string& path, std::string_view key = {}) {
  std::optional<std::uint64_t> found;
  for_each_line(path.c_str(), [&](std::string_view line) {
    if (!line.starts_with(key)) return;
    line.remove_prefix(std::min(line.find_first_not_of(' ', key.size()), line.size()));
    std::uint64_t value = 0;
    if (std::from_chars(line.data(), line.data() + line.size(), value).ec == std::errc()) {
      found = value;
    }
  });
  return found;
}

void narrow_to_cgroup(Headroom& room, const Hierarchy& files, const std::string& folder,
                      std::uint64_t free_swap) {
  const std::optional<std::uint64_t> limit = figure_in(folder + files.limit);
  if (!limit || *limit >= UINT64_MAX / 4) return;  // version 1 writes "none" as about 2^63
  std::uint64_t evictable = free_swap;
  for (const char* key : files.cache_keys) {
    evictable += figure_in(folder + "/memory.stat", key).value_or(0);
  }
  const std::uint64_t used = figure_in(folder + files.usage).value_or(0);
  room.total = std::min(room.total, *limit);
  room.free = std::min(room.free, *limit - std::min(*limit, used - std::min(used, evictable)));
}

// Before Linux 3.14 the kernel gives only the parts.
std::optional<std::uint64_t> available_kib(const std::string& meminfo) {
  if (const auto estimate = figure_in(meminfo, "MemAvailable:")) return estimate;
  std::optional<std::uint64_t> sum = figure_in(meminfo, "MemFree:");
  for (const char* evictable : {"Active(file):", "Inactive(file):", "SReclaimable:"}) {
    if (sum) *sum += figure_in(meminfo, evictable).value_or(0);
  }
  return sum;
}

Headroom find_headroom() {
  const std::string host = "/proc/meminfo";
  const std::uint64_t free_swap = figure_in(host, "SwapFree:").value_or(0) * kKib;
  Headroom room;
  if (const auto total = figure_in(host, "MemTotal:")) room.total = *total * kKib;
  if (const auto free = available_kib(host)) room.free = *free * kKib + free_swap;
  for_each_line("/proc/self/cgroup", [&](std::string_view line) {
    for (const Hierarchy& files : kHierarchies) {
      const std::size_t mark = line.find(files.mark);
      if (mark == std::string_view::npos) continue;
      // Each ancestor's limit applies too.
      for (std::string_view path = line.substr(mark + files.mark.size());;
           path = path.substr(0, path.rfind('/'))) {
        narrow_to_cgroup(room, files, files.root + std::string(path), free_swap);
        if (!path.starts_with('/')) break;
      }
    }
  });
  room.free = std::min(room.free, room.total);
  return room;
}

// Stops counting once it has more than `enough`.
std::uint64_t absent_bytes(AddressRange range, std::uint64_t enough) {
  const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  std::array<unsigned char, 4096> states{};
  std::uint64_t absent = 0;
  for (std::uintptr_t at = range.begin & -page; at < range.end && absent <= enough;
       at += states.size() * page) {
    const std::size_t pages = std::min(states.size(), (range.end - at + page - 1) / page);
    if (mincore(reinterpret_cast<void*>(at), pages * page, states.data()) != 0) break;
    for (std::size_t i = 0; i < pages; ++i) absent += (states[i] & 1) == 0 ? page : 0;
  }
  return absent;
}

// By a mapping's flags in smaps. Huge pages come from a pool, and a device's memory is its own,
// whether it is mapped or, like a GPU's, only holds an address.
bool draws_on_host_memory(std::string_view flags) {
  const auto has = [&](const char* flag) { return flags.find(flag) != std::string_view::npos; };
  return (has(" rd") || has(" wr")) && !has(" ht") && !has(" io") && !has(" pf") && !has(" mm");
}

// Of the first line that smaps has for each mapping.
std::optional<AddressRange> mapping_of(std::string_view line) {
  AddressRange range{};
  const char* const end = line.data() + line.size();
  const auto [dash, error] = std::from_chars(line.data(), end, range.begin, 16);
  if (error != std::errc() || dash == end || *dash != '-' ||
      std::from_chars(dash + 1, end, range.end, 16).ec != std::errc()) {
    return std::nullopt;
  }
  return range;
}

bool fits(AddressRange range, const Headroom& room) {
  std::uint64_t pinned = 0, absent = 0;
  AddressRange overlap{};
  for_each_line("/proc/self/smaps", [&](std::string_view line) {
    if (const std::optional<AddressRange> mapping = mapping_of(line)) {
      overlap = {std::max(mapping->begin, range.begin), std::min(mapping->end, range.end)};
    } else if (overlap.begin < overlap.end && line.starts_with("VmFlags:") &&
               draws_on_host_memory(line)) {
      pinned += overlap.end - overlap.begin;
      if (pinned <= room.total) absent += absent_bytes(overlap, room.free);
    }
  });
  return pinned <= room.total && absent <= room.free;
}

}  // namespace

void require_headroom(const void* address, std::uint64_t length) {
  if (length < kShortestChecked) return;
  const Headroom room = find_headroom();
  const auto begin = reinterpret_cast<std::uintptr_t>(address);
  if (length <= room.free || fits({begin, begin + length}, room)) return;
  throw Error(
      failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY),
      "cannot register {} bytes at {}: the device pins every page, and this host or the "
      "process's cgroup has room for only {} more bytes. Register the parts that are in use",
      length, address, room.free);
}

}  // namespace dapl::ibverbs
