// Shares the whole pages of regions with peers, until the region is freed or the process forks.
#pragma once

#include <cstdint>
#include <map>

#include "dapl/providers/soft/page_file.hpp"

namespace dapl::soft {

struct Memory;

class SharedPages {
 public:
  explicit SharedPages(Memory& memory);

  int descriptor() const { return file_.descriptor(); }

  // Both are called for every region, without the IA's lock. `add` shares `pages` if it can, enters
  // that in the key's grant, and returns their slot in the file, or 0.
  std::uint64_t add(std::uint32_t key, const PageRange& pages);
  // After the region's key was revoked.
  void remove(std::uint64_t slot);

 private:
  struct Process;
  class Standstill;

  static Process& process();
  static void before_fork();
  static void after_fork_in_parent();
  static void after_fork_in_child();

  void publish(std::uint32_t key, std::uint64_t slot, std::uint64_t offset);
  bool is_exposed(const PageRange& in_file) const;
  void stop_sharing(std::vector<AreaCopy>& for_child);

  Memory& memory_;
  PageFile file_;
  std::size_t regions_ = 0;
  std::map<std::uint64_t, std::uint32_t> keys_;  // by slot
  bool has_stopped_peer_ = false;                // as of the last Standstill
};

}  // namespace dapl::soft
