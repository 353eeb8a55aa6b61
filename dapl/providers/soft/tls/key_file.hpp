// The file that DAPL_SOFT_KEY_FILE names: a shared key as 64 or more hexadecimal digits.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace dapl::soft::tls {

// Takes either case, a leading byte order mark and 0x, and blank space and line ends anywhere. An
// odd count of digits reads as with a leading zero. Throws Error, which never quotes the file.
// The result is the only copy left in memory.
std::vector<std::byte> read_key_file(const std::string& path);

}  // namespace dapl::soft::tls
