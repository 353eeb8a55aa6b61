#include "dapl/providers/soft/page_access.hpp"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <exception>

namespace dapl::soft {
namespace {

// Reading past so many takes about 0.1 ms.
constexpr std::uint64_t kMostSkippedAreas = 256;

bool is_listed_as_accessible(const support::Descriptor& list, const PageRange& pages,
                             PageAccess access) {
  const int needed = access == PageAccess::Write ? PROT_WRITE : PROT_READ;
  return lies_in_areas(list, pages, kMostSkippedAreas, [&](const Area& area) {
    // A mapping may reach past the end of its file.
    const std::uint64_t last = std::min(area.range.end, pages.end) - kPageSize;
    return (area.protection & needed) != 0 &&
           (area.inode == 0 || touch_page(last, PageAccess::Read));
  });
}

// The page after `pages` must be mapped, so that they cannot grow in place. The kernel says that
// only once it has seen that they lie in one area. Not libc's call, which MPI libraries hook.
bool lies_in_one_area(const PageRange& pages) {
  return syscall(SYS_mremap, pages.begin, pages.size(), pages.size() + kPageSize, 0L) == -1 &&
         (errno == ENOMEM || errno == EAGAIN);
}

// An area has one protection, so its last page answers for the others.
bool is_accessible_by_trial(const PageRange& pages, PageAccess access) {
  if (syscall(SYS_msync, pages.begin, pages.size(), MS_ASYNC) != 0 && errno == ENOMEM) return false;
  const std::uint64_t last = pages.end - kPageSize;
  for (std::uint64_t begin = pages.begin; begin < last;) {
    std::uint64_t end = begin + kPageSize;  // the area reaches this far
    for (std::uint64_t limit = last, tried = last; end < limit;
         tried = end + (((limit - end) / 2 + kPageSize) & -kPageSize)) {
      if (lies_in_one_area({begin, tried})) {
        end = tried;
      } else {
        limit = tried - kPageSize;
      }
    }
    if (!touch_page(end - kPageSize, access)) return false;
    begin = end;
  }
  return touch_page(last, access);
}

}  // namespace

// Futex calls that wake nobody: one compares the first word, and the other ORs it with 0.
bool touch_page(std::uint64_t page, PageAccess access) {
  std::uint32_t unwatched = 0;
  if (access == PageAccess::Read) {
    return syscall(SYS_futex, page, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, &unwatched, 0) >= 0 ||
           errno != EFAULT;
  }
  constexpr int kRareValue = 0x5a3;  // finding it wakes a waiter, which futexes allow
  return syscall(SYS_futex, &unwatched, FUTEX_WAKE_OP_PRIVATE, 0, 0L, page,
                 FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, kRareValue)) >= 0;
}

bool is_accessible(const PageRange& pages, PageAccess access) {
  const support::Descriptor list(support::open_area_list());
  if (!list) return is_accessible_by_trial(pages, access);
  try {
    return is_listed_as_accessible(list, pages, access);
  } catch (const std::exception&) {
    return is_accessible_by_trial(pages, access);
  }
}

}  // namespace dapl::soft
