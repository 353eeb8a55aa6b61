// Shares the whole pages of regions with peers, until the region is freed or the process forks.
#pragma once

#include <cstdint>
#include <map>

#include "dapl/providers/soft/key_table.hpp"
#include "dapl/providers/soft/page_file.hpp"
#include "support/event_loop.hpp"

namespace dapl::soft {

struct Groups;
struct Memory;

class SharedPages : public support::ListHook {
 public:
  // Every region has one, from when its key is in the table until after that was revoked. It shares
  // the region's pages if it can, and enters that in the key's grant. Both ends need no lock held.
  class Registration : public support::ListHook {
   public:
    Registration(SharedPages& owner, std::uint32_t key, const Grant& grant);
    ~Registration();
    Registration(const Registration&) = delete;
    Registration& operator=(const Registration&) = delete;

   private:
    friend SharedPages;
    void leave();

    SharedPages& owner_;
    PageRange bytes_;
    std::uint64_t slot_ = 0;  // in the file, or 0
  };

  SharedPages(Memory& memory, Groups& groups, support::EventLoop& loop);

  int descriptor() const { return file_.descriptor(); }

 private:
  struct Process;
  class Arrival;
  class Pause;
  class Standstill;

  static Process& process();
  static void before_fork();
  static void after_fork_in_parent();
  static void after_fork_in_child();

  std::uint64_t move_in(const Registration& region, std::uint32_t key, const PageRange& pages);
  void copy_in(const PageRange& pages, std::uint64_t slot, const PageRange& in_use);
  void move_out(std::uint64_t slot);
  bool is_exposed(const PageRange& in_file) const;
  void stop_sharing(bool has_stopped_peer, std::vector<AreaCopy>& for_child);

  Memory& memory_;
  Groups& groups_;
  support::EventLoop& loop_;
  // Under Process::lock.
  support::List<Registration> regions_;
  std::uint32_t visitors_ = 0;  // threads that wait for its peers; it keeps a region meanwhile
  // Under Process::files.
  PageFile file_;
  std::map<std::uint64_t, std::uint32_t> keys_;  // by slot
};

}  // namespace dapl::soft
