#include "dapl/providers/soft/mapping.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

namespace dapl::soft {

std::uint64_t largest_file() {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  return std::min<std::uint64_t>(limit.rlim_cur, std::uint64_t{1} << 60);
}

support::Descriptor create_sealed_memory(const char* name, std::size_t size) {
  // Passing the limit would raise SIGXFSZ, although these files are sparse and on no disk.
  if (size > largest_file()) {
    throw std::system_error(EFBIG, std::generic_category(), "shared memory (raise ulimit -f)");
  }
  support::Descriptor memory(
      support::checked(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING), "memfd_create"));
  support::checked(ftruncate(memory.get(), static_cast<off_t>(size)), "ftruncate");
  support::checked(fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL),
                   "sealing shared memory");
  return memory;
}

void discard_pages(int memory, std::uint64_t offset, std::uint64_t size) {
  fallocate(memory, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(size));
}

Mapping::Mapping(int memory, std::size_t size, int protection, std::uint64_t offset) : size_(size) {
  const int seals = support::checked(fcntl(memory, F_GET_SEALS), "reading the seals of memory");
  struct stat status {};
  support::checked(fstat(memory, &status), "fstat");
  const auto held = static_cast<std::uint64_t>(status.st_size);
  if ((seals & F_SEAL_SHRINK) == 0 || size > held || offset > held - size) {
    throw std::system_error(EPROTO, std::generic_category(), "shared memory is unsealed or short");
  }
  void* base = mmap(nullptr, size, protection, MAP_SHARED, memory, static_cast<off_t>(offset));
  if (base == MAP_FAILED) support::throw_errno("mapping shared memory (see vm.max_map_count)");
  base_ = base;
  madvise(base_, size_, MADV_DONTFORK);
  madvise(base_, size_, MADV_DONTDUMP);
  madvise(base_, size_, MADV_NOHUGEPAGE);  // most of it is never touched
}

Mapping::~Mapping() {
  if (base_ != nullptr) munmap(base_, size_);
}

}  // namespace dapl::soft
