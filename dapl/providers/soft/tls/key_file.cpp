#include "dapl/providers/soft/tls/key_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <string_view>

#include "dapl/transport/error.hpp"
#include "support/descriptor.hpp"

namespace dapl::soft::tls {
namespace {

constexpr std::size_t kMinKeyDigits = 64;
constexpr std::size_t kMaxKeyFileSize = 65536;
constexpr std::string_view kHowToMakeKey = "make one with `(umask 077; datinfo --new-key >FILE)`";

[[noreturn]] void refuse_key_file(const std::string& path, std::string_view cause,
                                  std::string_view remedy) {
  throw Error(failure(DAT_INVALID_PARAMETER), "DAPL_SOFT_KEY_FILE \"{}\" {}; {}", path, cause,
              remedy);
}

[[noreturn]] void refuse_unreadable(const std::string& path) {
  support::throw_if_shortage("reading DAPL_SOFT_KEY_FILE");
  const int error = errno;
  const std::string cause = support::text("cannot be read: {}", support::errno_text(error));
  if (error == EACCES) refuse_key_file(path, cause, "name a copy that this user owns");
  if (path.starts_with('~')) refuse_key_file(path, cause, "write the full path in place of ~");
  refuse_key_file(path, cause, "give the full path of a key file that is on this host");
}

// Text that never moves as it grows, and is erased at the end.
class SecretText {
 public:
  SecretText() = default;
  SecretText(const SecretText&) = delete;
  SecretText& operator=(const SecretText&) = delete;
  ~SecretText() {
    // glibc 2.17 has no explicit_bzero. The barrier keeps the compiler from dropping the stores.
    std::memset(room_.data(), 0, size_);
    asm volatile("" : : "r"(room_.data()) : "memory");
  }

  std::string_view view() const { return {room_.data(), size_}; }
  void append(char character) { room_[size_++] = character; }

  // Reads to the end of the file, or to one byte past the limit. False with errno if that fails.
  bool read_from(int fd) {
    while (size_ < room_.size()) {
      const long count = syscall(SYS_read, fd, room_.data() + size_, room_.size() - size_);
      if (count == 0) break;
      if (count < 0 && errno != EINTR) return false;
      if (count > 0) size_ += static_cast<std::size_t>(count);
    }
    return true;
  }

 private:
  std::vector<char> room_ = std::vector<char>(kMaxKeyFileSize + 1);
  std::size_t size_ = 0;
};

support::Descriptor open_private_file(const std::string& path) {
  // Without O_NONBLOCK, opening a FIFO waits for a writer.
  support::Descriptor file(static_cast<int>(
      syscall(SYS_openat, AT_FDCWD, path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) refuse_unreadable(path);
  if (S_ISDIR(status.st_mode)) refuse_key_file(path, "is a directory", "name the key file itself");
  if (!S_ISREG(status.st_mode)) {
    refuse_key_file(path, "is a pipe or a device", "save the shared key in an ordinary file");
  }
  if ((status.st_mode & (S_IRGRP | S_IWGRP | S_IROTH | S_IWOTH)) != 0) {
    refuse_key_file(path,
                    support::text("is open to other users (mode {:o})", status.st_mode & 0777),
                    "run `chmod 600` on it");
  }
  return file;
}

constexpr std::string_view kBlank = " \t\r\n\v\f";
constexpr std::string_view kDigits = "0123456789abcdefABCDEF";

// Then it must stay out of the messages, which end up in logs.
bool looks_like_shared_key(std::string_view path) {
  const auto is_digit = [](char each) { return kDigits.find(each) != std::string_view::npos; };
  return path.find('/') == std::string_view::npos &&
         static_cast<std::size_t>(std::ranges::count_if(path, is_digit)) >= kMinKeyDigits;
}

void collect_digits(const std::string& path, std::string_view content, SecretText& digits) {
  constexpr std::string_view kUtf8Mark = "\ufeff";
  if (content.find('\0') != std::string_view::npos) {
    refuse_key_file(path, "is not plain text (UTF-16 or raw bytes, perhaps)",
                    "save the hexadecimal digits as UTF-8");
  }
  if (content.starts_with(kUtf8Mark)) content.remove_prefix(kUtf8Mark.size());
  std::size_t at = content.find_first_not_of(kBlank);
  if (at == std::string_view::npos) return;
  if (content.substr(at, 2) == "0x" || content.substr(at, 2) == "0X") at += 2;
  for (; at < content.size(); ++at) {
    if (kDigits.find(content[at]) != std::string_view::npos) {
      digits.append(content[at]);
    } else if (kBlank.find(content[at]) == std::string_view::npos) {
      const std::string_view before = content.substr(0, at);
      const std::size_t line_start = before.rfind('\n') + 1;
      refuse_key_file(path,
                      support::text("has something other than a hexadecimal digit in line {}, "
                                    "column {}",
                                    std::ranges::count(before, '\n') + 1, at - line_start + 1),
                      "leave only the shared key's digits in the file");
    }
  }
}

}  // namespace

std::vector<std::byte> read_key_file(const std::string& path) {
  if (path.empty()) {
    throw Error(failure(DAT_INVALID_PARAMETER),
                "DAPL_SOFT_KEY_FILE is set but empty; give it the path of a key file, or unset it "
                "to leave traffic unprotected");
  }
  if (looks_like_shared_key(path)) {
    throw Error(failure(DAT_INVALID_PARAMETER),
                "DAPL_SOFT_KEY_FILE seems to hold the shared key itself; save that in a file, and "
                "give the file's full path");
  }
  const support::Descriptor file = open_private_file(path);
  SecretText content;
  if (!content.read_from(file.get())) refuse_unreadable(path);
  if (content.view().size() > kMaxKeyFileSize) {
    refuse_key_file(path, support::text("is larger than the limit of {} bytes", kMaxKeyFileSize),
                    kHowToMakeKey);
  }

  SecretText digits;
  collect_digits(path, content.view(), digits);
  std::string_view rest = digits.view();
  if (rest.size() < kMinKeyDigits) {
    refuse_key_file(path,
                    support::text("has {} hexadecimal digits, and a shared key needs at least {}",
                                  rest.size(), kMinKeyDigits),
                    kHowToMakeKey);
  }

  std::vector<std::byte> shared_key((rest.size() + 1) / 2);
  for (std::byte& byte : shared_key) {
    const std::size_t width = rest.size() % 2 == 0 ? 2 : 1;
    unsigned value = 0;
    std::from_chars(rest.data(), rest.data() + width, value, 16);
    byte = static_cast<std::byte>(value);
    rest.remove_prefix(width);
  }
  return shared_key;
}

}  // namespace dapl::soft::tls
