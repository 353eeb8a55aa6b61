#include "dapl/providers/ibverbs/cm/uninherited_context.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <atomic>
#include <system_error>

#include "support/areas.hpp"
#include "support/inheritance.hpp"

namespace dapl::ibverbs::cm {
namespace {

constinit std::atomic<unsigned> uninherited_contexts{0};

// Blank pages take their place, since the child's other libraries may yet touch or unmap them.
void drop_device_mappings() {
  if (uninherited_contexts.exchange(0) == 0) return;
  // No Descriptor, whose lock the fork may still hold.
  const int list = support::open_area_list();
  if (list < 0) return;
  try {
    support::AreaReader areas(list);
    while (const std::optional<support::Area> area = areas.next()) {
      if (!area->name.starts_with("/dev/infiniband/uverbs")) continue;
      static_cast<void>(mmap(reinterpret_cast<void*>(area->range.begin), area->range.size(),
                             PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0));
    }
  } catch (const std::system_error&) {
    // The mappings that are left go with the child's exec or exit.
  }
  syscall(SYS_close, list);
}

[[gnu::constructor]] void watch_for_forks() {
  pthread_atfork(nullptr, nullptr, drop_device_mappings);
}

}  // namespace

UninheritedContext::UninheritedContext(const ibv_context& context) : descriptor_(context.cmd_fd) {
  support::withhold(descriptor_);
  ++uninherited_contexts;
}

UninheritedContext::~UninheritedContext() {
  --uninherited_contexts;
  support::stop_withholding(descriptor_);
}

}  // namespace dapl::ibverbs::cm
