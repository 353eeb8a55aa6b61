#include "dapl/providers/soft/shared_pages.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>

#include "dapl/providers/soft/mapping.hpp"
#include "support/log.hpp"

namespace dapl::soft {
namespace {

constexpr const char* kPagesName = "dapl-pages";
// Each costs the process up to two mappings, and lengthens the list that every move reads.
constexpr std::size_t kMostShares = 4096;

// Other memory would lose its tie to a file or to another process, or its protection.
bool is_plain_private(const Area& area) {
  return !area.shared && area.protection == (PROT_READ | PROT_WRITE);
}

template <typename Call>
void transfer_all(Call call, int file, void* memory, std::uint64_t size, std::uint64_t offset) {
  for (std::uint64_t done = 0; done < size;) {
    done += static_cast<std::uint64_t>(
        support::checked(call(file, static_cast<char*>(memory) + done, size - done,
                              static_cast<off_t>(offset + done)),
                         "copying pages"));
  }
}

}  // namespace

SharedPages::SharedPages() : file_(create_sealed_memory(kPagesName, largest_file())) {
  struct stat status {};
  support::checked(fstat(file_.get(), &status), "fstat");
  inode_ = status.st_ino;
}

std::uint64_t SharedPages::add(std::uint64_t address, std::uint64_t length, bool share) {
  const PageRange pages = whole_pages(address, length);
  const bool movable = share && pages.size() != 0 && !is_registered(pages);
  count_in(address, address + length);
  if (!movable || !move_to_file(pages)) return 0;
  return std::exchange(next_offset_, next_offset_ + pages.size());
}

bool SharedPages::move_to_file(const PageRange& pages) {
  // A share that another region keeps alive may lie where the program has since mapped new memory.
  const auto nearest = first_share_from(pages.begin);
  if ((nearest != shares_.end() && nearest->first < pages.end) || shares_.size() == kMostShares ||
      next_offset_ + pages.size() > largest_file()) {
    return false;
  }
  void* const memory = reinterpret_cast<void*>(pages.begin);
  try {
    if (!lies_in_areas(area_list_, pages, is_plain_private)) return false;
    shares_.emplace(pages.begin, Share{pages.size(), next_offset_});
    transfer_all(pwrite, file_.get(), memory, pages.size(), next_offset_);
    if (mmap(memory, pages.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE,
             file_.get(), static_cast<off_t>(next_offset_)) == MAP_FAILED) {
      support::throw_errno("mmap");
    }
    return true;
  } catch (const std::exception& error) {
    support::log_trace("the pages at {} stay private: {}", memory, error.what());
    shares_.erase(pages.begin);
    discard_pages(file_.get(), next_offset_, pages.size());
    return false;
  }
}

void SharedPages::remove(std::uint64_t address, std::uint64_t length, bool at_once) {
  count_out(address, address + length);
  const std::uint64_t own_pages = whole_pages(address, length).begin;
  auto next = first_share_from(address);
  while (next != shares_.end() && next->first < address + length) {
    const auto& [begin, share] = *next;
    if ((at_once && begin == own_pages) || !is_registered({begin, begin + share.size})) {
      move_back(share);
      next = shares_.erase(next);
    } else {
      ++next;
    }
  }
}

// The program may have unmapped or moved the pages, so they are found by their place in the file.
void SharedPages::move_back(const Share& share) {
  try {
    AreaReader areas(area_list_);
    while (const std::optional<Area> next = areas.next()) {
      const Area& area = *next;
      const std::uint64_t first = std::max(area.offset, share.offset);
      const std::uint64_t last =
          std::min(area.offset + area.range.size(), share.offset + share.size);
      if (area.inode != inode_ || area.name.find(kPagesName) == std::string_view::npos ||
          first >= last) {
        continue;
      }
      const std::uint64_t size = last - first;
      void* const place = reinterpret_cast<void*>(area.range.begin + (first - area.offset));
      void* copy = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (copy == MAP_FAILED) support::throw_errno("mmap");
      const auto unmap = [size](void* memory) { munmap(memory, size); };
      std::unique_ptr<void, decltype(unmap)> unplaced(copy, unmap);
      transfer_all(pread, file_.get(), copy, size, first);
      support::checked(mprotect(copy, size, area.protection), "mprotect");
      if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, place) == MAP_FAILED) {
        support::throw_errno("mremap");
      }
      static_cast<void>(unplaced.release());
    }
    discard_pages(file_.get(), share.offset, share.size);
  } catch (const std::exception& error) {
    support::log_warning("the pages of a freed region stay shared: {}", error.what());
  }
}

bool SharedPages::is_registered(const PageRange& pages) const {
  const auto next = boundaries_.upper_bound(pages.begin);
  return std::prev(next)->second.depth != 0 ||
         (next != boundaries_.end() && next->first < pages.end);
}

// The first that ends after `address`.
SharedPages::Shares::iterator SharedPages::first_share_from(std::uint64_t address) {
  const auto next = shares_.upper_bound(address);
  if (next == shares_.begin()) return next;
  const auto before = std::prev(next);
  return address < before->first + before->second.size ? before : next;
}

SharedPages::Boundaries::iterator SharedPages::use_boundary(std::uint64_t address) {
  const std::int64_t depth = std::prev(boundaries_.upper_bound(address))->second.depth;
  const auto boundary = boundaries_.try_emplace(address, Boundary{depth, 0}).first;
  ++boundary->second.users;
  return boundary;
}

void SharedPages::release_boundary(Boundaries::iterator boundary) {
  if (--boundary->second.users == 0) boundaries_.erase(boundary);
}

void SharedPages::count_in(std::uint64_t begin, std::uint64_t end) {
  const auto last = use_boundary(end);
  try {
    for (auto step = use_boundary(begin); step != last; ++step) ++step->second.depth;
  } catch (const std::bad_alloc&) {
    release_boundary(last);
    throw;
  }
}

void SharedPages::count_out(std::uint64_t begin, std::uint64_t end) {
  const auto first = boundaries_.find(begin);
  const auto last = boundaries_.find(end);
  for (auto step = first; step != last; ++step) --step->second.depth;
  release_boundary(first);
  release_boundary(last);
}

}  // namespace dapl::soft
