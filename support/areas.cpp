#include "support/areas.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "support/descriptor.hpp"

namespace support {
namespace {

// PROCMAP_QUERY of Linux 6.11, which older headers lack.
struct AreaQuery {
  static constexpr std::uint64_t kReadable = 1;
  static constexpr std::uint64_t kWritable = 2;
  static constexpr std::uint64_t kExecutable = 4;
  static constexpr std::uint64_t kShared = 8;
  static constexpr std::uint64_t kCoveringOrNext = 16;

  std::uint64_t size = sizeof(AreaQuery);
  std::uint64_t wanted = kCoveringOrNext;
  std::uint64_t address = 0;
  PageRange range{};
  std::uint64_t flags = 0;
  std::uint64_t page_size = 0;
  std::uint64_t offset = 0;
  std::uint64_t inode = 0;
  std::array<std::uint32_t, 2> device{};
  std::uint32_t name_size = 0;
  std::uint32_t build_id_size = 0;
  std::uint64_t name = 0;
  std::uint64_t build_id = 0;
};
constexpr unsigned long kQueryArea = _IOWR('f', 17, AreaQuery);

}  // namespace

int open_area_list() {
  return static_cast<int>(syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC));
}

std::optional<Area> AreaReader::next() {
  std::optional<Area> area = answers_queries_ ? query() : std::nullopt;
  while (!answers_queries_ && (area = parse_line()) && area->range.end <= from_) {
    if (skips_left_-- == 0) throw std::length_error("the process has too many mappings");
  }
  if (area) from_ = area->range.end;
  return area;
}

std::optional<Area> AreaReader::query() {
  line_ = {};
  AreaQuery query{.address = from_,
                  .name_size = sizeof line_,
                  .name = reinterpret_cast<std::uintptr_t>(line_.data())};
  int result = ioctl(list_, kQueryArea, &query);
  if (result != 0 && errno == ENAMETOOLONG) {
    query = {.address = from_};
    result = ioctl(list_, kQueryArea, &query);
  }
  if (result != 0) {
    answers_queries_ = errno == ENOENT;
    return std::nullopt;
  }
  const auto has = [&query](std::uint64_t flag) { return (query.flags & flag) != 0; };
  return Area{.range = query.range,
              .protection = (has(AreaQuery::kReadable) ? PROT_READ : 0) |
                            (has(AreaQuery::kWritable) ? PROT_WRITE : 0) |
                            (has(AreaQuery::kExecutable) ? PROT_EXEC : 0),
              .shared = has(AreaQuery::kShared),
              .offset = query.offset,
              .inode = query.inode,
              .name = line_.data()};
}

bool AreaReader::read_line() {
  line_ = {};
  for (std::size_t used = 0;;) {
    if (unread_.empty()) {
      const ssize_t size =
          checked(syscall(SYS_pread64, list_, block_.data(), block_.size(), position_),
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
std::optional<Area> AreaReader::parse_line() {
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

}  // namespace support
