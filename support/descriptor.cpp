#include "support/descriptor.hpp"

#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <system_error>

namespace support {

void throw_errno(const char* call) {
  throw std::system_error(errno, std::generic_category(), call);
}

void Descriptor::reset(int fd) {
  if (fd_ >= 0) syscall(SYS_close, fd_);
  fd_ = fd;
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
