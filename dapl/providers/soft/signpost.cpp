#include "dapl/providers/soft/signpost.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

#include "dapl/providers/soft/mapping.hpp"
#include "support/kernel.hpp"
#include "support/log.hpp"

namespace dapl::soft {
namespace {

struct Signpost {
  std::int64_t descriptor;
  std::uint64_t device;
  std::uint64_t inode;
};

struct stat status_of(int file) {
  struct stat status {};
  support::checked(fstat(file, &status), "fstat");
  return status;
}

}  // namespace

support::Descriptor create_signpost(int file) {
  namespace kernel = support::kernel;
  const struct stat status = status_of(file);
  const Signpost signpost{file, status.st_dev, status.st_ino};
  support::Descriptor note = create_fixed_memory("dapl-signpost", sizeof signpost);
  support::checked(pwrite(note.get(), &signpost, sizeof signpost, 0), "writing a signpost");
  support::checked(fcntl(note.get(), kernel::kAddSeals, kernel::kSealWrite | kernel::kSealSeal),
                   "sealing a signpost");
  return note;
}

support::Descriptor follow_if_signpost(support::Descriptor received, pid_t owner) {
  Signpost signpost{};
  if (status_of(received.get()).st_size != sizeof signpost) return received;
  require_sealed(received.get(), 0, sizeof signpost);
  support::checked(syscall(SYS_pread64, received.get(), &signpost, sizeof signpost, 0L),
                   "reading a signpost");
  // The number may have come to mean a device or a pipe, which a real open would disturb.
  const auto open_path = [](const std::string& path, int flags) {
    return support::Descriptor(static_cast<int>(
        support::checked(syscall(SYS_openat, AT_FDCWD, path.c_str(), flags | O_CLOEXEC),
                         "opening the peer's file through /proc")));
  };
  const support::Descriptor place =
      open_path(support::text("/proc/{}/fd/{}", owner, signpost.descriptor), O_PATH);
  const struct stat found = status_of(place.get());
  if (!S_ISREG(found.st_mode) || found.st_dev != signpost.device ||
      found.st_ino != signpost.inode) {
    throw std::system_error(ESTALE, std::generic_category(), "the peer has closed its file");
  }
  return open_path(support::text("/proc/self/fd/{}", place.get()), O_RDONLY | O_NONBLOCK);
}

}  // namespace dapl::soft
