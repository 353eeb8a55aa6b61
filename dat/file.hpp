// Reading small files whole.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace dat {

// Gives nothing, with errno set, on failure: EFBIG for more than `max_size` bytes. Throws
// when memory or descriptors are short.
std::optional<std::string> read_file(const std::string& path, std::size_t max_size);

}  // namespace dat
