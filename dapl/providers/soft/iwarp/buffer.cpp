#include "dapl/providers/soft/iwarp/buffer.hpp"

#include <sys/mman.h>

#include "support/descriptor.hpp"

namespace dapl::soft::iwarp {
namespace {

// The bytes start this far into their mapping. A first payload then lies on a cache line, and far
// from the start of a page, where programs' buffers tend to begin: on some processors a copy
// between nearly equal places in two pages is many times slower.
constexpr std::size_t kLead = 1024 + 48;

}  // namespace

Buffer::Buffer(std::size_t limit) : limit_(limit) {
  void* memory = mmap(nullptr, kLead + 2 * limit, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) support::throw_errno("mmap");
  // Neighbouring buffers merge into one mapping, which huge pages would make resident as a whole.
  madvise(memory, kLead + 2 * limit, MADV_NOHUGEPAGE);
  memory_ = static_cast<std::byte*>(memory) + kLead;
}

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  std::swap(memory_, other.memory_);
  std::swap(limit_, other.limit_);
  std::swap(begin_, other.begin_);
  std::swap(end_, other.end_);
  std::swap(touched_, other.touched_);
  return *this;
}

Buffer::~Buffer() {
  if (memory_ != nullptr) munmap(memory_ - kLead, kLead + 2 * limit_);
}

void Buffer::trim() {
  if (!empty() || touched_ == 0) return;
  madvise(memory_ - kLead, kLead + touched_, MADV_DONTNEED);
  begin_ = end_ = touched_ = 0;
}

void Buffer::compact() {
  std::memcpy(memory_, memory_ + begin_, size());
  end_ = size();
  begin_ = 0;
}

}  // namespace dapl::soft::iwarp
