#include "dapl/providers/soft/areas.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>

namespace dapl::soft {

support::Descriptor open_area_list() {
  return support::Descriptor(open("/proc/self/maps", O_RDONLY | O_CLOEXEC));
}

bool AreaReader::read_line() {
  line_ = {};
  for (std::size_t used = 0;;) {
    if (unread_.empty()) {
      const ssize_t size = support::checked(pread(list_, block_.data(), block_.size(), position_),
                                            "reading /proc/self/maps");
      if (size == 0) return false;
      position_ += size;
      unread_ = {block_.data(), static_cast<std::size_t>(size)};
    }
    const std::size_t end = unread_.find('\n');
    used += unread_.substr(0, end).copy(line_.data() + used, line_.size() - 1 - used);
    if (end != std::string_view::npos) {
      unread_.remove_prefix(end + 1);
      return true;
    }
    unread_ = {};
  }
}

// "begin-end rwxp offset major:minor inode   name"
std::optional<Area> AreaReader::next() {
  if (!read_line()) return std::nullopt;
  Area area{};
  char* rest = line_.data();
  area.range.begin = std::strtoull(rest, &rest, 16);
  area.range.end = std::strtoull(rest + 1, &rest, 16);
  area.protection = (rest[1] == 'r' ? PROT_READ : 0) | (rest[2] == 'w' ? PROT_WRITE : 0) |
                    (rest[3] == 'x' ? PROT_EXEC : 0);
  area.shared = rest[4] == 's';
  area.offset = std::strtoull(rest + 5, &rest, 16);
  area.inode = std::strtoull(rest + 1 + std::strcspn(rest + 1, " "), &rest, 10);
  area.name = rest + std::strspn(rest, " ");
  return area;
}

}  // namespace dapl::soft
