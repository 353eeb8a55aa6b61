#include "dapl/providers/soft/page_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <stdexcept>

#include "dapl/providers/soft/mapping.hpp"
#include "dapl/providers/soft/page_access.hpp"
#include "dapl/providers/soft/sleepers.hpp"
#include "support/kernel.hpp"
#include "support/log.hpp"
#include "support/thread.hpp"

namespace dapl::soft {
namespace {

constexpr const char* kPagesName = "dapl-pages";
// Each splits a mapping of the program for good, and vm.max_map_count is 65,530 by default.
constexpr std::size_t kMostAreas = 8192;
constexpr std::size_t kRefusalsPerCount = 256;
// Reading past so many takes about a millisecond.
constexpr std::uint64_t kMostSkippedForMove = 4096;
// Pages move a batch at a time, so no more than these are in memory twice.
constexpr std::size_t kBatchPages = 512;
// Of the pages that one step moves in. Those that were never touched cost next to nothing.
constexpr std::uint64_t kMostTouchedBytes = 128 * 1024;
constexpr int kGapsPerSweep = 16;

std::uint64_t batch_size() { return kBatchPages * kPageSize; }

std::byte* pointer_to(std::uint64_t address) { return reinterpret_cast<std::byte*>(address); }

// Of any IA, also one that is closed or the parent's.
bool holds_moved_pages(const Area& area) {
  constexpr std::string_view kPrefix = "/memfd:";
  return area.name.starts_with(kPrefix) &&
         area.name.substr(kPrefix.size()).starts_with(kPagesName) &&
         (area.offset + PageFile::view_lead()) % PageFile::kSlotSize != 0;
}

// Other memory would lose its tie to a file or to another process, its protection, or its growth.
bool is_plain_private(const Area& area) {
  return !area.shared && area.protection == (PROT_READ | PROT_WRITE) &&
         (area.inode == 0 || holds_moved_pages(area)) && area.name != "[stack]";
}

// A move writes to these frames itself.
bool holds_running_frames(const PageRange& pages) {
  constexpr std::uint64_t kReach = 32 * 1024;
  const auto frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  return pages.begin < frame + kReach && frame - kReach < pages.end;
}

// Both judge a page by its entry in /proc/self/pagemap.
bool was_touched(std::uint64_t entry) {
  constexpr std::uint64_t kPresent = std::uint64_t{1} << 63;
  constexpr std::uint64_t kSwapped = std::uint64_t{1} << 62;
  return (entry & (kPresent | kSwapped)) != 0;
}

// A page that was only read is the kernel's one page of zeros.
bool was_written(const std::byte* page, std::uint64_t entry) {
  constexpr std::uint64_t kOnlyHere = std::uint64_t{1} << 56;
  if (!was_touched(entry)) return false;
  return (entry & kOnlyHere) != 0 || page[0] != std::byte{} ||
         std::memcmp(page, page + 1, kPageSize - 1) != 0;
}

template <typename Call>
void transfer_all(Call call, int file, void* memory, std::uint64_t size, std::uint64_t offset) {
  for (std::uint64_t done = 0; done < size;) {
    const ssize_t part = call(file, static_cast<char*>(memory) + done, size - done,
                              static_cast<off_t>(offset + done));
    if (part <= 0) support::throw_errno("copying pages");
    done += static_cast<std::uint64_t>(part);
  }
}

// The bytes stay the same, so the hooks that MPI libraries put on libc's calls must not see this:
// they would free LMRs from inside it.
void map_over(const PageRange& pages, int protection, int flags, int file, std::uint64_t offset) {
  support::checked(syscall(SYS_mmap, pages.begin, pages.size(), long{protection},
                           long{flags | MAP_FIXED | MAP_NORESERVE}, long{file}, offset),
                   "mmap");
}

// The start of the next page that `file` has at or after `offset`.
std::uint64_t next_data(int file, std::uint64_t offset) {
  const off_t data = lseek(file, static_cast<off_t>(offset), SEEK_DATA);
  if (data < 0 && errno == ENXIO) return UINT64_MAX;
  return static_cast<std::uint64_t>(support::checked(data, "lseek"));
}

// Visits, in batches, the ranges of `file` that `area` maps and that are no holes.
template <typename Visit>
void for_each_written(int file, const Area& area, Visit visit) {
  const std::uint64_t end = area.offset + area.range.size();
  for (std::uint64_t at = next_data(file, area.offset); at < end; at = next_data(file, at)) {
    const off_t hole = support::checked(lseek(file, static_cast<off_t>(at), SEEK_HOLE), "lseek");
    for (const std::uint64_t last = std::min<std::uint64_t>(hole, end); at < last;) {
      const PageRange batch{at, std::min(at + batch_size(), last)};
      visit(batch);
      at = batch.end;
    }
  }
}

// Has the kernel copy that range of the file into a private area, as a store would.
bool copy_on_write(const Area& area, const PageRange& in_file) {
  const std::uint64_t begin = area.range.begin + (in_file.begin - area.offset);
  if (madvise(pointer_to(begin), in_file.size(), support::kernel::kAdvisePopulateWrite) == 0)
    return true;
  // Kernels before 5.14 do not know that advice.
  for (std::uint64_t page = begin; page < begin + in_file.size(); page += kPageSize) {
    if (!touch_page(page, PageAccess::Write)) return false;
  }
  return true;
}

}  // namespace

void AreaCopy::Unmap::operator()(std::byte* memory) const { syscall(SYS_munmap, memory, size); }

void AreaCopy::take(int file) {
  void* const memory = mmap(nullptr, area_.range.size(), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) support::throw_errno("mmap");
  decltype(memory_) copy(static_cast<std::byte*>(memory), memory_.get_deleter());
  for_each_written(file, area_, [&](const PageRange& part) {
    transfer_all(pread, file, copy.get() + (part.begin - area_.offset), part.size(), part.begin);
  });
  support::checked(mprotect(memory, area_.range.size(), area_.protection), "mprotect");
  memory_ = std::move(copy);
}

void AreaCopy::replace_area() {
  const std::uint64_t size = area_.range.size();
  support::checked(syscall(SYS_mremap, memory_.get(), size, size,
                           long{MREMAP_MAYMOVE | MREMAP_FIXED}, area_.range.begin),
                   "mremap");
  static_cast<void>(memory_.release());
}

PageFile::PageFile() : size_(largest_file()), file_(create_sealed_memory(kPagesName, size_)) {
  struct stat status {};
  support::checked(fstat(file_.get(), &status), "fstat");
  inode_ = status.st_ino;
}

// The program may have unmapped, moved or grown the pages, so they are found by their place in the
// file.
template <typename Visit>
void PageFile::for_each_area(std::uint64_t slot, Visit visit) {
  std::size_t count = 0;
  support::AreaReader areas(area_list_.get());
  while (const std::optional<Area> area = areas.next()) {
    if (!holds_moved_pages(*area)) continue;
    ++count;
    if (area->inode == inode_ && area->offset / kSlotSize == slot / kSlotSize) visit(*area);
  }
  areas_ = count;
}

// Moving in

bool PageFile::can_take(const PageRange& pages) {
  // Half of a slot is room for mremap.
  if (pages.size() == 0 || pages.size() > kSlotSize / 2 || holds_running_frames(pages) ||
      next_slot_ + kSlotSize > std::min(size_, largest_file())) {
    return false;
  }
  try {
    if (areas_ >= kMostAreas && ++refusals_ % kRefusalsPerCount == 0) {
      for_each_area(0, [](const Area&) {});
    }
    return areas_ < kMostAreas &&
           lies_in_areas(area_list_, pages, kMostSkippedForMove, is_plain_private);
  } catch (const std::exception& error) {
    support::log_trace("the pages at {:#x} stay private: {}", pages.begin, error.what());
    return false;
  }
}

std::uint64_t PageFile::reserve(const PageRange& pages) {
  if (!can_take(pages)) return 0;
  try {
    used_slots_.insert(next_slot_);
  } catch (const std::bad_alloc&) {
    return 0;
  }
  ++areas_;
  return std::exchange(next_slot_, next_slot_ + kSlotSize);
}

PageFile::Mover::Mover(const PageFile& file, const PageRange& pages, std::uint64_t slot)
    : file_(file.descriptor()),
      pages_(pages),
      next_{pages.begin, std::min(pages.begin + batch_size(), pages.end)},
      slot_(slot),
      page_map_(support::checked(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC),
                                 "opening /proc/self/pagemap")) {}

// Pages that were never written become holes, which take no memory.
void PageFile::Mover::move_some() {
  std::array<std::uint64_t, kBatchPages> entries;
  const std::size_t most = next_.size() / kPageSize;
  transfer_all(pread, page_map_.get(), entries.data(), most * sizeof entries[0],
               next_.begin / kPageSize * sizeof entries[0]);
  std::size_t count = 0;
  for (std::uint64_t touched = 0; count < most && touched < kMostTouchedBytes; ++count) {
    if (was_touched(entries[count])) touched += kPageSize;
  }
  const PageRange part{next_.begin, next_.begin + count * kPageSize};
  const std::uint64_t offset = slot_ + (part.begin - pages_.begin);
  std::byte* const memory = pointer_to(part.begin);
  bool has_holes = false;
  for (std::size_t first = 0, end = 0; first < count; first = ++end) {
    while (end < count && was_written(memory + end * kPageSize, entries[end])) ++end;
    transfer_all(pwrite, file_, memory + first * kPageSize, (end - first) * kPageSize,
                 offset + first * kPageSize);
    has_holes |= end < count;
  }
  map_over(part, PROT_READ | PROT_WRITE, MAP_SHARED | (has_holes ? 0 : MAP_POPULATE), file_,
           offset);
  next_ = {part.end, std::min(part.end + std::min(2 * part.size(), batch_size()), pages_.end)};
}

// Moving out

void PageFile::move_out(std::uint64_t slot, const Warning& warn, const Exposure& is_exposed) {
  constexpr int kMostPasses = 4;
  try {
    // Pages that are left over are mapped nowhere, unless another thread moved them during a pass.
    for (int pass = 0;; ++pass) {
      bool done = true;
      for_each_area(slot, [&](const Area& area) {
        if (warn) warn(area.range);
        done &= make_private(area, is_exposed);
      });
      if (done && (pass != 0 || next_data(file_.get(), slot) >= slot + kSlotSize)) break;
      if (pass == kMostPasses) throw std::runtime_error("their mapping keeps changing");
    }
    used_slots_.erase(slot);
    sweep(slot);
  } catch (const std::exception& error) {
    support::log_warning("the pages of a freed region stay shared: {}", error.what());
  }
}

// Copying the pages and mapping the copy would lose the stores in between. A private mapping of the
// same file shows the same bytes at once, and the kernel copies a page before the next store to it.
// Returns false if the area changed meanwhile.
bool PageFile::make_private(const Area& area, const Exposure& is_exposed) {
  const std::uint64_t end = area.offset + area.range.size();
  if ((area.protection & PROT_WRITE) == 0) {
    // Protected since the last pass, and perhaps with pages of its own.
    if (!area.shared) return next_data(file_.get(), area.offset) >= end;
    AreaCopy copy(area);
    copy.take(file_.get());
    copy.replace_area();
    return true;
  }
  if (area.shared) {
    map_over(area.range, area.protection, MAP_PRIVATE, file_.get(), area.offset);
    wake_sleepers(area, file_.get());
  }
  bool done = true;
  for (std::uint64_t at = area.offset; is_exposed && at < end; at += batch_size()) {
    const PageRange batch{at, std::min(at + batch_size(), end)};
    if (is_exposed(batch)) done &= copy_on_write(area, batch);
  }
  for_each_written(file_.get(), area, [&](const PageRange& batch) {
    done = done && copy_on_write(area, batch);
    if (done) discard_pages(file_.get(), batch.begin, batch.size());
  });
  return done;
}

// A fault in a private mapping fills the file's hole with zeros, which nothing else would free.
void PageFile::sweep(std::uint64_t emptied_slot) {
  discard_gap_at(emptied_slot);
  for (int gap = 0; gap < kGapsPerSweep; ++gap) {
    sweep_from_ = discard_gap_at(sweep_from_) % next_slot_;
    if (sweep_from_ == 0) break;
  }
}

// From there to the next slot in use. Returns the end of that slot.
std::uint64_t PageFile::discard_gap_at(std::uint64_t offset) {
  const auto used = used_slots_.lower_bound(offset);
  const std::uint64_t end = used != used_slots_.end() ? *used : next_slot_;
  if (end != offset) discard_pages(file_.get(), offset, end - offset);
  return std::min(end + kSlotSize, next_slot_);
}

void PageFile::plan_copies(std::uint64_t slot, std::vector<AreaCopy>& copies) {
  for_each_area(slot, [&copies](const Area& area) { copies.emplace_back(area); });
}

}  // namespace dapl::soft
