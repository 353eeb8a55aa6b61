// CRC32C, the checksum of MPA (RFC 5044, 4.4).
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace dapl::soft::iwarp {

// Uses the CPU's instruction on x86-64 and aarch64, where it has one.
std::uint32_t crc32c(std::span<const std::byte> bytes);
std::uint32_t crc32c_by_table(std::span<const std::byte> bytes);

}  // namespace dapl::soft::iwarp
