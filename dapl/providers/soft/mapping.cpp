#include "dapl/providers/soft/mapping.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "support/kernel.hpp"

namespace dapl::soft {

namespace kernel = support::kernel;

std::uint64_t largest_file() {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  return std::min<std::uint64_t>(limit.rlim_cur, std::uint64_t{1} << 60);
}

support::Descriptor create_fixed_memory(const char* name, std::size_t size) {
  // Passing the limit would raise SIGXFSZ, although these files are sparse and on no disk.
  if (size > largest_file()) {
    throw std::system_error(EFBIG, std::generic_category(), "shared memory (see ulimit -f)");
  }
  support::reserve_standard_descriptors();
  support::Descriptor memory(support::checked(kernel::memfd_create(name), "memfd_create"));
  support::checked(ftruncate(memory.get(), static_cast<off_t>(size)), "ftruncate");
  support::checked(fcntl(memory.get(), kernel::kAddSeals, kernel::kSealShrink | kernel::kSealGrow),
                   "sealing shared memory");
  return memory;
}

support::Descriptor create_sealed_memory(const char* name, std::size_t size) {
  support::Descriptor memory = create_fixed_memory(name, size);
  support::checked(fcntl(memory.get(), kernel::kAddSeals, kernel::kSealSeal),
                   "sealing shared memory");
  return memory;
}

bool seal_against_writers(int memory) {
  if (fcntl(memory, kernel::kAddSeals, kernel::kSealFutureWrite | kernel::kSealSeal) == 0) {
    return true;
  }
  support::checked(fcntl(memory, kernel::kAddSeals, kernel::kSealSeal), "sealing shared memory");
  return false;
}

// A file of huge pages takes seals too, but a hole in it can fault.
void require_sealed(int memory, std::uint64_t offset, std::uint64_t size) {
  const int seals =
      support::checked(fcntl(memory, kernel::kGetSeals), "reading the seals of memory");
  struct stat status {};
  support::checked(fstat(memory, &status), "fstat");
  struct statfs home {};
  support::checked(fstatfs(memory, &home), "fstatfs");
  const auto held = static_cast<std::uint64_t>(status.st_size);
  if ((seals & kernel::kSealShrink) == 0 || home.f_type != TMPFS_MAGIC || size > held ||
      offset > held - size) {
    throw std::system_error(EPROTO, std::generic_category(), "shared memory is unsealed or short");
  }
}

void discard_pages(int memory, std::uint64_t offset, std::uint64_t size) {
  fallocate(memory, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(size));
}

Mapping::Mapping(std::size_t size) : size_(size) {
  map(PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

Mapping::Mapping(int memory, std::size_t size, int protection, std::uint64_t offset) : size_(size) {
  require_sealed(memory, offset, size);
  map(protection, MAP_SHARED, memory, offset);
}

void Mapping::map(int protection, int flags, int memory, std::uint64_t offset) {
  void* base = mmap(nullptr, size_, protection, flags, memory, static_cast<off_t>(offset));
  if (base == MAP_FAILED) support::throw_errno("mapping memory (see ulimit -v, vm.max_map_count)");
  base_ = base;
  madvise(base_, size_, MADV_DONTFORK);
  madvise(base_, size_, MADV_DONTDUMP);
  madvise(base_, size_, MADV_NOHUGEPAGE);  // most of it is never touched
}

Mapping Mapping::map_again(std::size_t size) const {
  void* const base = mremap(base_, 0, size, MREMAP_MAYMOVE);
  if (base == MAP_FAILED) support::throw_errno("mapping memory (see ulimit -v, vm.max_map_count)");
  Mapping other;
  other.base_ = base;
  other.size_ = size;
  return other;
}

void Mapping::unshare_from(std::size_t offset) {
  void* const rest = mmap(as<std::byte>() + offset, size_ - offset, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  if (rest == MAP_FAILED) support::throw_errno("mapping memory (see vm.max_map_count)");
  madvise(rest, size_ - offset, MADV_DONTFORK);
}

Mapping::~Mapping() {
  if (base_ != nullptr) munmap(base_, size_);
}

}  // namespace dapl::soft
