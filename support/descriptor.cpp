#include "support/descriptor.hpp"

#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <system_error>

#include "support/edge.hpp"
#include "support/inheritance.hpp"
#include "support/thread.hpp"

namespace support {

void throw_errno(const char* call) {
  throw std::system_error(errno, std::generic_category(), call);
}

Descriptor::Descriptor(int fd) : fd_(fd) { withhold(fd); }

void Descriptor::reset() {
  if (fd_ < 0) return;
  stop_withholding(fd_);
  if constexpr (kThreadSanitizer) {
    // Unless it sees the close, it takes the number's next owner for a race.
    const CancelState uncancellable(PTHREAD_CANCEL_DISABLE);
    close(std::exchange(fd_, -1));
  } else {
    syscall(SYS_close, std::exchange(fd_, -1));
  }
}

Doorbell::Doorbell() : fd_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")) {}

void Doorbell::ring() const {
  const std::uint64_t once = 1;
  syscall(SYS_write, fd(), &once, sizeof once);
}

bool Doorbell::clear() const {
  std::uint64_t rings = 0;
  return syscall(SYS_read, fd(), &rings, sizeof rings) > 0;
}

}  // namespace support
