#include "support/kernel.hpp"

#include <sys/utsname.h>

#include <cstdlib>
#include <utility>

namespace support::kernel {

bool fork_keeps_pinned_pages() {
  utsname names{};
  uname(&names);
  char* rest = nullptr;
  const long major = std::strtol(names.release, &rest, 10);
  const long minor = std::strtol(rest + 1, nullptr, 10);
  return std::pair(major, minor) >= std::pair(5L, 10L);
}

}  // namespace support::kernel
