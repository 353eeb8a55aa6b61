// Moves the whole pages of regions onto a file that peers can map, and back again.
#pragma once

#include <cstdint>
#include <map>

#include "dapl/providers/soft/areas.hpp"

namespace dapl::soft {

// A move loses what is written meanwhile, so pages move only while no other region has them.
class SharedPages {
 public:
  SharedPages();

  int descriptor() const { return file_.get(); }

  // Takes note of every region. With `share`, returns the offset of its whole pages in the file,
  // or 0 if they stay private.
  std::uint64_t add(std::uint64_t address, std::uint64_t length, bool share);
  // With `at_once`, the region's pages become private even if other regions have them.
  // It needs no heap and no descriptor, since a free cannot fail.
  void remove(std::uint64_t address, std::uint64_t length, bool at_once);

 private:
  struct Share {
    std::uint64_t size;
    std::uint64_t offset;
  };
  // An address at which regions begin or end.
  struct Boundary {
    std::int64_t depth;  // how many regions hold the bytes from here on
    std::int64_t users;
  };
  using Boundaries = std::map<std::uint64_t, Boundary>;
  using Shares = std::map<std::uint64_t, Share>;

  bool move_to_file(const PageRange& pages);
  void move_back(const Share& share);
  bool is_registered(const PageRange& pages) const;
  Shares::iterator first_share_from(std::uint64_t address);
  Boundaries::iterator use_boundary(std::uint64_t address);
  void release_boundary(Boundaries::iterator boundary);
  void count_in(std::uint64_t begin, std::uint64_t end);
  void count_out(std::uint64_t begin, std::uint64_t end);

  support::Descriptor file_;
  support::Descriptor area_list_ = open_area_list();
  std::uint64_t inode_ = 0;
  // No offset is used twice, so a peer's late store cannot reach a later region.
  std::uint64_t next_offset_ = kPageSize;
  Shares shares_;  // by address; they do not overlap
  Boundaries boundaries_{{0, {.depth = 0, .users = 1}}};
};

}  // namespace dapl::soft
