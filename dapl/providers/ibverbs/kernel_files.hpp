// The text files of /proc and /sys. Nothing here is a cancellation point.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

namespace dapl::ibverbs {

// Lines come without their newline. A file that cannot be opened has none.
void for_each_line(const char* path, const std::function<void(std::string_view line)>& visit);

struct AddressRange {
  std::uintptr_t begin;
  std::uintptr_t end;
};

// Of a line of /proc/self/maps, or of the first line for each mapping in smaps.
std::optional<AddressRange> mapping_of(std::string_view line);

}  // namespace dapl::ibverbs
