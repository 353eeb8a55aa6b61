#include "dapl/providers/soft/iwarp/crc32c.hpp"

#include <array>
#include <boost/endian/conversion.hpp>

#if defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace dapl::soft::iwarp {
namespace {

constexpr std::uint32_t kCrcSeed = 0xffffffff;

constexpr auto kCrcTable = [] {
  constexpr std::uint32_t kReflectedPolynomial = 0x82f63b78;
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
    std::uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * kReflectedPolynomial);
    table[byte] = crc;
  }
  return table;
}();

std::uint32_t finish_by_table(std::uint32_t crc, std::span<const std::byte> bytes) {
  for (const std::byte byte : bytes) {
    crc = (crc >> 8) ^ kCrcTable[(crc ^ std::to_integer<std::uint32_t>(byte)) & 0xff];
  }
  return ~crc;
}

// Assembly, because the intrinsics would need the whole file built for a newer CPU.
#if defined(__x86_64__)
bool has_crc_instruction() { return __builtin_cpu_supports("sse4.2"); }
void add_crc_word(std::uint64_t& crc, std::uint64_t word) {
  asm("crc32q %1, %0" : "+r"(crc) : "r"(word));
}
#elif defined(__aarch64__)
bool has_crc_instruction() { return (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0; }
void add_crc_word(std::uint64_t& crc, std::uint64_t word) {
  asm(".arch_extension crc\n\tcrc32cx %w0, %w0, %x1" : "+r"(crc) : "r"(word));
}
#endif

}  // namespace

std::uint32_t crc32c_by_table(std::span<const std::byte> bytes) {
  return finish_by_table(kCrcSeed, bytes);
}

std::uint32_t crc32c(std::span<const std::byte> bytes) {
  std::uint64_t crc = kCrcSeed;
#if defined(__x86_64__) || defined(__aarch64__)
  if (has_crc_instruction()) {
    for (; bytes.size() >= sizeof crc; bytes = bytes.subspan(sizeof crc)) {
      const auto* word = reinterpret_cast<const unsigned char*>(bytes.data());
      add_crc_word(crc, boost::endian::load_little_u64(word));
    }
  }
#endif
  return finish_by_table(static_cast<std::uint32_t>(crc), bytes);
}

}  // namespace dapl::soft::iwarp
