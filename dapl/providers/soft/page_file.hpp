// A file in memory that takes the place of a program's pages, so that peers can map them.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <vector>

#include "dapl/providers/soft/areas.hpp"
#include "support/thread.hpp"

namespace dapl::soft {

// What an area held at one moment, in anonymous memory.
class AreaCopy {
 public:
  explicit AreaCopy(const Area& area) : area_(area) {}

  void take(int file);
  void replace_area();

 private:
  struct Unmap {
    std::uint64_t size;
    void operator()(std::byte* memory) const;
  };

  Area area_;
  std::unique_ptr<std::byte, Unmap> memory_{nullptr, Unmap{area_.range.size()}};
};

// The pages of one region have a slot, which is named by its offset. No slot is used twice, so
// neither a peer's late store nor a mapping that the program has grown can reach another region.
class PageFile {
 public:
  static constexpr std::uint64_t kSlotSize = std::uint64_t{1} << 38;
  // A peer's mapping starts so much before the slot. That tells it from the program's own, when the
  // peer is in the same process.
  static std::uint64_t view_lead() { return kPageSize; }
  // Whether a stopped peer may yet store to that range of the file.
  using Exposure = std::function<bool(const PageRange&)>;

  // Told the pages of the program that are about to become private.
  using Warning = std::function<void(const PageRange&)>;

  // Moves the pages of a reserved slot in, a few at a time. Other calls may run meanwhile. After
  // an exception, move the slot out.
  class Mover {
   public:
    Mover(const PageFile& file, const PageRange& pages, std::uint64_t slot);

    bool done() const { return next_.size() == 0; }
    // The pages that move_some() may move.
    const PageRange& next() const { return next_; }
    // Takes about 100 microseconds. What others write to those pages meanwhile is lost.
    void move_some();

   private:
    int file_;
    PageRange pages_;
    PageRange next_;
    std::uint64_t slot_;
    support::Descriptor page_map_;
    support::BlockedSignals no_handler_writes_;
  };

  PageFile();

  int descriptor() const { return file_.get(); }

  // Returns a slot for the pages, or 0 if they must stay private.
  std::uint64_t reserve(const PageRange& pages);
  // Makes private whatever maps the slot now, and loses no store of any thread. It needs no heap,
  // since a free cannot fail.
  void move_out(std::uint64_t slot, const Warning& warn = {}, const Exposure& is_exposed = {});

  // Adds a copy, yet to be taken, for each area that maps the slot.
  void plan_copies(std::uint64_t slot, std::vector<AreaCopy>& copies);

 private:
  template <typename Visit>
  void for_each_area(std::uint64_t slot, Visit visit);
  bool can_take(const PageRange& pages);
  bool make_private(const Area& area, const Exposure& is_exposed);
  void sweep(std::uint64_t emptied_slot);
  std::uint64_t discard_gap_at(std::uint64_t offset);

  std::uint64_t size_;
  support::Descriptor file_;
  support::Descriptor area_list_{support::open_area_list()};
  std::uint64_t inode_ = 0;
  std::uint64_t next_slot_ = kSlotSize;
  std::set<std::uint64_t> used_slots_;
  std::uint64_t sweep_from_ = 0;
  std::size_t areas_ = 0;  // of all such files: as last counted, and one for each move since
  std::size_t refusals_ = 0;
};

}  // namespace dapl::soft
