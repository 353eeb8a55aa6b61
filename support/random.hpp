// Bytes that no other process can guess.
#pragma once

#include <cstddef>

namespace support {

// For at most 256 bytes. Returns false if the kernel gives none. It is no cancellation point.
[[nodiscard]] bool fill_randomly(void* bytes, std::size_t size);

}  // namespace support
