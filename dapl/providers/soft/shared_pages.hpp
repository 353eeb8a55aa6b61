// Moves the whole pages of regions onto a file that peers can map, and back again.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <map>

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

// A move loses what is written meanwhile, so pages move only while no other region has them.
class SharedPages {
 public:
  SharedPages();

  int descriptor() const { return file_.get(); }

  // Takes note of every region. With `share`, returns the offset of its whole pages in the file,
  // or 0 if they stay private.
  std::uint64_t add(std::uint64_t address, std::uint64_t length, bool share);
  // With `at_once`, the region's pages become private even if other regions have them.
  void remove(std::uint64_t address, std::uint64_t length, bool at_once);

 private:
  struct Share {
    std::uint64_t size;
    std::uint64_t offset;
  };
  using Depths = std::map<std::uint64_t, std::int64_t>;

  bool move_to_file(const PageRange& pages);
  void move_back(const Share& share);
  bool is_registered(const PageRange& pages) const;
  Depths::iterator boundary(std::uint64_t address);
  void count(std::uint64_t begin, std::uint64_t end, std::int64_t change);

  support::Descriptor file_;
  std::uint64_t inode_ = 0;
  // No offset is used twice, so a peer's late store cannot reach a later region.
  std::uint64_t next_offset_ = kPageSize;
  std::map<std::uint64_t, Share> shares_;  // by address
  Depths depths_{{0, 0}};                  // how many regions hold the bytes from each address on
};

}  // namespace dapl::soft
