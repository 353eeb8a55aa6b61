#include "support/log.hpp"

#include <fmt/format.h>
#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <system_error>

#include "support/log_outlets.hpp"
#include "support/thread.hpp"

namespace support {
namespace {

std::atomic<const char*> log_name{"dapl"};
std::atomic<unsigned> log_severities{0x3};
std::atomic<unsigned> log_destinations{kLogToStderr};
std::atomic<unsigned> lost_to_stderr{0};
std::atomic<unsigned> lost_to_syslog{0};

// Hashes of the errors and warnings given. Once it is full, every line counts as a repeat.
constinit std::array<std::atomic<std::uint64_t>, 256> given{};

bool is_shown(Severity severity) {
  return (log_severities.load(std::memory_order_relaxed) & static_cast<unsigned>(severity)) != 0;
}

// FNV-1a, less the words with a digit: ports, addresses and sizes vary while the cause stays.
std::uint64_t hash_of_cause(std::string_view origin, std::string_view message) {
  auto hash = 0xcbf29ce484222325 ^ static_cast<std::uint64_t>(getpid());
  const auto mix = [&](std::string_view bytes) {
    for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  };
  mix(origin);
  while (!message.empty()) {
    const std::string_view word = message.substr(0, message.find(' ', 1));
    if (word.find_first_of("0123456789") == std::string_view::npos) mix(word);
    message.remove_prefix(word.size());
  }
  return hash;
}

bool is_new(std::uint64_t cause) {
  for (std::atomic<std::uint64_t>& slot : given) {
    std::uint64_t known = 0;
    if (slot.compare_exchange_strong(known, cause)) return true;
    if (known == cause) break;
  }
  return false;
}

void append_escaped(fmt::memory_buffer& line, std::string_view untrusted) {
  for (const char character : untrusted) {
    const auto byte = static_cast<unsigned char>(character);
    if (byte < 0x20 || byte == 0x7f) {
      fmt::format_to(std::back_inserter(line), "\\x{:02x}", byte);
    } else {
      line.push_back(character);
    }
  }
}

int syslog_priority(Severity severity) {
  if (severity == Severity::Error) return LOG_ERR;
  return severity == Severity::Warning ? LOG_WARNING : LOG_DEBUG;
}

// Offers lines to one destination, and owns up to those that it did not take.
template <typename Offer>
void deliver(std::atomic<unsigned>& lost, Offer offer, std::string_view line,
             std::string_view end) {
  if (const unsigned count = lost.exchange(0); count != 0) {
    std::array<char, 80> note;
    const char* const name = log_name;
    const std::size_t length =
        vformat_into(note, "{}: dropped {} line(s) that the log could not take{}",
                     fmt::make_format_args(name, count, end));
    if (!offer({note.data(), length})) {
      lost += count + 1;
      return;
    }
  }
  if (!offer(line)) ++lost;
}

}  // namespace

void configure_log(const char* name, unsigned severities, unsigned destinations) {
  log_name = name;
  log_severities = severities;
  log_destinations = destinations;
}

void write_log(Severity severity, std::string_view origin, fmt::string_view format,
               fmt::format_args arguments) {
  if (!is_shown(severity)) return;
  const int callers_errno = errno;
  const CancelState uncancellable(PTHREAD_CANCEL_DISABLE);
  try {
    fmt::memory_buffer message;
    fmt::vformat_to(std::back_inserter(message), format, arguments);
    fmt::memory_buffer line;
    append_escaped(line, origin.empty() ? log_name.load() : origin);
    append_escaped(line, ": ");
    append_escaped(line, {message.data(), message.size()});
    if ((log_destinations & kLogToSyslog) != 0) {
      const auto offer = [&](std::string_view text) {
        return offer_to_syslog(syslog_priority(severity), text);
      };
      deliver(lost_to_syslog, offer, {line.data(), line.size()}, "");
    }
    line.push_back('\n');
    if ((log_destinations & kLogToStderr) != 0) {
      deliver(lost_to_stderr, offer_to_stderr, {line.data(), line.size()}, "\n");
    }
  } catch (const std::bad_alloc&) {
    // Only a line longer than the buffers' inline storage allocates; it is lost.
  }
  errno = callers_errno;
}

void write_log_once(Severity severity, std::string_view origin, fmt::string_view format,
                    fmt::format_args arguments) {
  if (!is_shown(severity)) return;
  std::array<char, 512> start;
  const std::size_t length = vformat_into(start, format, arguments);
  const bool first = is_new(hash_of_cause(origin, {start.data(), length}));
  write_log(first ? severity : Severity::Repeat, origin, format, arguments);
}

bool FirstTime::operator()() {
  const pid_t self = getpid();
  return process_.exchange(self) != self;
}

void log_failed_open(Severity severity, std::string_view origin, std::string_view cause) {
  const std::string_view advice =
      is_shown(Severity::Repeat) ? "" : " (if other IAs fail to open, `datinfo` says why)";
  write_log(severity, origin, "{}{}", fmt::make_format_args(cause, advice));
}

std::string vformat(fmt::string_view format, fmt::format_args arguments) {
  return fmt::vformat(format, arguments);
}

std::size_t vformat_into(std::span<char> room, fmt::string_view format,
                         fmt::format_args arguments) {
  return std::min(room.size(), fmt::vformat_to_n(room.data(), room.size(), format, arguments).size);
}

std::string errno_text(int error) { return std::generic_category().message(error); }

}  // namespace support
