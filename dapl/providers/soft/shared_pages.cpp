#include "dapl/providers/soft/shared_pages.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

#include "dapl/providers/soft/mapping.hpp"
#include "support/log.hpp"

namespace dapl::soft {
namespace {

constexpr const char* kPagesName = "dapl-pages";

// A line of /proc/self/maps.
struct Area {
  PageRange range;
  int protection;
  bool shared;
  std::uint64_t offset;
  std::uint64_t inode;
  bool named_as_ours;
};

std::vector<Area> read_areas() {
  struct Close {
    void operator()(FILE* file) const { std::fclose(file); }
  };
  const std::unique_ptr<FILE, Close> maps(std::fopen("/proc/self/maps", "re"));
  if (!maps) support::throw_errno("/proc/self/maps");
  std::vector<Area> areas;
  std::vector<char> line(std::size_t{5} * PATH_MAX);  // the kernel escapes a byte as up to four
  while (std::fgets(line.data(), static_cast<int>(line.size()), maps.get()) != nullptr) {
    Area area{};
    char* next = line.data();
    area.range.begin = std::strtoull(next, &next, 16);
    area.range.end = std::strtoull(next + 1, &next, 16);
    area.protection = (next[1] == 'r' ? PROT_READ : 0) | (next[2] == 'w' ? PROT_WRITE : 0) |
                      (next[3] == 'x' ? PROT_EXEC : 0);
    area.shared = next[4] == 's';
    area.offset = std::strtoull(next + 5, &next, 16);
    area.inode = std::strtoull(next + 1 + std::strcspn(next + 1, " "), &next, 10);
    area.named_as_ours = std::strstr(next, kPagesName) != nullptr;
    areas.push_back(area);
  }
  return areas;
}

// Other memory would lose its tie to a file or to another process, or its protection.
bool is_plain_private(const PageRange& pages) {
  std::uint64_t covered = pages.begin;
  for (const Area& area : read_areas()) {
    if (area.range.end <= covered) continue;
    if (area.range.begin > covered || area.shared || area.protection != (PROT_READ | PROT_WRITE)) {
      return false;
    }
    covered = area.range.end;
    if (covered >= pages.end) return true;
  }
  return false;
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
  count(address, address + length, 1);
  if (!movable || !move_to_file(pages)) return 0;
  return std::exchange(next_offset_, next_offset_ + pages.size());
}

bool SharedPages::move_to_file(const PageRange& pages) {
  void* const memory = reinterpret_cast<void*>(pages.begin);
  try {
    if (!is_plain_private(pages) || next_offset_ + pages.size() > largest_file()) return false;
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
  count(address, address + length, -1);
  const std::uint64_t own_pages = whole_pages(address, length).begin;
  auto next = shares_.upper_bound(address);
  if (next != shares_.begin()) --next;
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
    for (const Area& area : read_areas()) {
      const std::uint64_t first = std::max(area.offset, share.offset);
      const std::uint64_t last =
          std::min(area.offset + area.range.size(), share.offset + share.size);
      if (!area.named_as_ours || area.inode != inode_ || first >= last) continue;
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
  const auto next = depths_.upper_bound(pages.begin);
  return std::prev(next)->second != 0 || (next != depths_.end() && next->first < pages.end);
}

SharedPages::Depths::iterator SharedPages::boundary(std::uint64_t address) {
  return depths_.try_emplace(address, std::prev(depths_.upper_bound(address))->second).first;
}

void SharedPages::count(std::uint64_t begin, std::uint64_t end, std::int64_t change) {
  const auto last = boundary(end);
  const auto first = boundary(begin);
  for (auto step = first; step != last; ++step) step->second += change;
  for (const auto step : {last, first}) {
    if (step != depths_.begin() && std::prev(step)->second == step->second) depths_.erase(step);
  }
}

}  // namespace dapl::soft
