#include "support/random.hpp"

#include <fcntl.h>

#include "support/descriptor.hpp"
#include "support/kernel.hpp"

namespace support {

bool fill_randomly(void* bytes, std::size_t size) {
  if (kernel::getrandom(bytes, size) == static_cast<long>(size)) return true;
  const Descriptor device(
      static_cast<int>(syscall(SYS_openat, AT_FDCWD, "/dev/urandom", O_RDONLY | O_CLOEXEC)));
  return device && syscall(SYS_read, device.get(), bytes, size) == static_cast<long>(size);
}

std::uint64_t random_number() {
  std::uint64_t number = 0;
  if (!fill_randomly(&number, sizeof number)) throw_errno("getrandom");
  return number;
}

}  // namespace support
