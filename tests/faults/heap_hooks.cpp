// The allocator. A block that counts as held carries a mark in an extra word at its end.
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "tests/faults/fault.hpp"
#include "tests/faults/hook.hpp"

namespace faults {

// dlsym allocates, so the originals go by glibc's other names for them.
void* libc_malloc(std::size_t size) asm("__libc_malloc");
void* libc_calloc(std::size_t count, std::size_t size) asm("__libc_calloc");
void* libc_realloc(void* block, std::size_t size) asm("__libc_realloc");
void* libc_memalign(std::size_t alignment, std::size_t size) asm("__libc_memalign");
void libc_free(void* block) asm("__libc_free");
std::size_t usable_size(void* block) asm("malloc_usable_size");

namespace {

using Mark = std::uintptr_t;
std::atomic<long> marked_blocks{0};

Mark mark_for(void* block) { return reinterpret_cast<Mark>(block) ^ 0x5bd1e9955bd1e995; }

Mark& last_word(void* block) {
  return static_cast<Mark*>(block)[usable_size(block) / sizeof(Mark) - 1];
}

void* marked(void* block, void* caller) {
  if (!block || library_at(caller) == Library::Other) return block;
  last_word(block) = mark_for(block);
  ++marked_blocks;
  return block;
}

void* unmarked(void* block) {
  if (!block || last_word(block) != mark_for(block)) return block;
  last_word(block) = 0;
  --marked_blocks;
  return block;
}

}  // namespace

long blocks_held() { return marked_blocks; }

#define ALLOCATOR(name, parameters, call)                                        \
  [[gnu::visibility("default")]] void* hook_##name parameters asm(#name);        \
  void* hook_##name parameters {                                                 \
    void* const caller = __builtin_return_address(0);                            \
    return allocation_must_fail(#name, caller) ? nullptr : marked(call, caller); \
  }

ALLOCATOR(malloc, (std::size_t size), libc_malloc(size + sizeof(Mark)))
ALLOCATOR(calloc, (std::size_t count, std::size_t size), libc_calloc(1, count* size + sizeof(Mark)))
ALLOCATOR(realloc, (void* old, std::size_t size), libc_realloc(unmarked(old), size + sizeof(Mark)))
ALLOCATOR(aligned_alloc, (std::size_t alignment, std::size_t size),
          libc_memalign(alignment, size + sizeof(Mark)))

[[gnu::visibility("default")]] void hook_free(void* block) asm("free");
void hook_free(void* block) { libc_free(unmarked(block)); }

}  // namespace faults
