// The mappings of this process, as /proc/self/maps lists them. Nothing here allocates.
#pragma once

#include <unistd.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "support/descriptor.hpp"

namespace dapl::soft {

inline const auto kPageSize = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));

struct PageRange {
  std::uint64_t begin;
  std::uint64_t end;
  std::uint64_t size() const { return end - begin; }
};

// Empty if the bytes fill no page.
inline PageRange whole_pages(std::uint64_t address, std::uint64_t length) {
  const std::uint64_t begin = (address + kPageSize - 1) & -kPageSize;
  const std::uint64_t end = (address + length) & -kPageSize;
  return {begin, end > begin ? end : begin};
}

struct Area {
  PageRange range;
  int protection;
  bool shared;
  std::uint64_t offset;
  std::uint64_t inode;    // 0 for anonymous memory
  std::string_view name;  // a long one is cut short or empty; valid until the next area is read
};

// Empty where there is no /proc.
support::Descriptor open_area_list();

// One pass over the areas that end after `from`, in the order of addresses. Before Linux 6.11 it
// has to read past the lower ones, and throws if there are more than `most_skipped`.
class AreaReader {
 public:
  explicit AreaReader(const support::Descriptor& list, std::uint64_t from = 0,
                      std::uint64_t most_skipped = UINT64_MAX)
      : list_(list.get()), from_(from), skips_left_(most_skipped) {}

  std::optional<Area> next();

 private:
  std::optional<Area> query();
  std::optional<Area> parse_line();
  bool read_line();

  int list_;
  std::uint64_t from_;
  std::uint64_t skips_left_;
  bool answers_queries_ = true;
  off_t position_ = 0;
  std::array<char, 2048> block_;
  std::string_view unread_;
  std::array<char, 160> line_;
};

// Whether all of `range` lies in areas that are `suitable`. It may skip `most_skipped` areas, and
// one more for each page, which costs about what pinning the page would.
template <typename Predicate>
bool lies_in_areas(const support::Descriptor& list, const PageRange& range,
                   std::uint64_t most_skipped, Predicate suitable) {
  std::uint64_t covered = range.begin;
  AreaReader areas(list, range.begin, most_skipped + range.size() / kPageSize);
  while (const std::optional<Area> area = areas.next()) {
    if (area->range.begin > covered || !suitable(*area)) return false;
    covered = area->range.end;
    if (covered >= range.end) return true;
  }
  return false;
}

}  // namespace dapl::soft
