#include "dapl/providers/ibverbs/cm/uninherited_context.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <atomic>

#include "dapl/providers/ibverbs/kernel_files.hpp"
#include "support/inheritance.hpp"

namespace dapl::ibverbs::cm {
namespace {

constinit std::atomic<unsigned> uninherited_contexts{0};

// Blank pages take their place, since the child's other libraries may yet touch or unmap them.
void drop_device_mappings() {
  if (uninherited_contexts.exchange(0) == 0) return;
  for_each_line("/proc/self/maps", [](std::string_view line) {
    if (line.find(" /dev/infiniband/uverbs") == std::string_view::npos) return;
    if (const std::optional<AddressRange> mapping = mapping_of(line)) {
      static_cast<void>(mmap(reinterpret_cast<void*>(mapping->begin), mapping->end - mapping->begin,
                             PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0));
    }
  });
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
