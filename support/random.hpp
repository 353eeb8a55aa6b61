// Bytes that no other process can guess.
#pragma once

#include <cstddef>
#include <cstdint>

namespace support {

// For at most 256 bytes. Returns false if the kernel gives none. It is no cancellation point.
[[nodiscard]] bool fill_randomly(void* bytes, std::size_t size);
// Throws std::system_error if the kernel gives none.
std::uint64_t random_number();

}  // namespace support
