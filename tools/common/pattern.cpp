#include "tools/common/pattern.hpp"

#include <endian.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "tools/common/error.hpp"

namespace client {
namespace {

constexpr std::size_t kWordSize = sizeof(std::uint64_t);

std::uint64_t scramble(std::uint64_t value) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  value = (value + 1) * kGoldenRatio;
  return value ^ value >> 32;
}

}  // namespace

Pattern::Pattern(std::initializer_list<std::uint64_t> identity) {
  for (const std::uint64_t part : identity) seed_ = scramble(seed_ + part);
}

std::uint64_t Pattern::word(std::size_t offset) const { return htole64(scramble(seed_ + offset)); }

void Pattern::fill(std::span<std::byte> bytes) const {
  std::size_t offset = 0;
  for (; bytes.size() - offset >= kWordSize; offset += kWordSize) {
    const std::uint64_t value = word(offset);
    std::memcpy(&bytes[offset], &value, kWordSize);
  }
  const auto tail = std::bit_cast<std::array<std::byte, kWordSize>>(word(offset));
  std::copy_n(tail.begin(), bytes.size() - offset, bytes.subspan(offset).begin());
}

void Pattern::verify(std::span<const std::byte> bytes, const char* what) const {
  std::size_t offset = 0;
  for (; bytes.size() - offset >= kWordSize; offset += kWordSize) {
    const std::uint64_t value = word(offset);
    if (std::memcmp(&bytes[offset], &value, kWordSize) != 0) break;
  }
  // What is left starts with a wrong word, or is shorter than one.
  for (const std::byte wanted : std::bit_cast<std::array<std::byte, kWordSize>>(word(offset))) {
    if (offset == bytes.size()) return;
    if (bytes[offset] != wanted) {
      fail("corrupt data in {}: byte {} of {} is {:#04x}, not {:#04x}", what, offset, bytes.size(),
           std::to_integer<int>(bytes[offset]), std::to_integer<int>(wanted));
    }
    ++offset;
  }
}

}  // namespace client
