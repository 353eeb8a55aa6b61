// Keeps what one group's thread uses off the cache lines that other threads write.
#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>

namespace support {

inline constexpr std::size_t kCacheLine = 64;

struct FreeLines {
  void operator()(void* lines) const { operator delete (lines, std::align_val_t{kCacheLine}); }
};

template <typename Item>
using LoneArray = std::unique_ptr<Item[], FreeLines>;

// An array that shares no cache line. It is left untouched, and so is not yet resident.
template <typename Item>
LoneArray<Item> make_lone_array(std::size_t count) {
  static_assert(std::is_trivially_copyable_v<Item>);
  if (count == 0) return nullptr;
  const std::size_t size = (count * sizeof(Item) + kCacheLine - 1) & ~(kCacheLine - 1);
  return LoneArray<Item>(static_cast<Item*>(operator new (size, std::align_val_t{kCacheLine})));
}

}  // namespace support
