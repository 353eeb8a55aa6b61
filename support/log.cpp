#include "support/log.hpp"

#include <fmt/format.h>
#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "support/thread.hpp"

namespace support {
namespace {

std::atomic<const char*> log_name{"dapl"};
std::atomic<unsigned> log_severities{0x3};
std::atomic<unsigned> log_destinations{kLogToStderr};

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

// Stderr may be a pipe whose reader has gone, and that must not kill the program.
void write_to_stderr(const fmt::memory_buffer& line) {
  const BlockedSignals blocked;
  if (write(STDERR_FILENO, line.data(), line.size()) < 0 && errno == EPIPE) {
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    const timespec now{};
    sigtimedwait(&broken_pipe, nullptr, &now);
  }
}

int syslog_priority(Severity severity) {
  if (severity == Severity::Error) return LOG_ERR;
  return severity == Severity::Warning ? LOG_WARNING : LOG_DEBUG;
}

}  // namespace

void configure_log(const char* name, unsigned severities, unsigned destinations) {
  log_name = name;
  log_severities = severities;
  log_destinations = destinations;
}

void write_log(Severity severity, std::string_view origin, fmt::string_view format,
               fmt::format_args arguments) {
  if ((log_severities.load(std::memory_order_relaxed) & static_cast<unsigned>(severity)) == 0) {
    return;
  }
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
      syslog(LOG_USER | syslog_priority(severity), "%.*s", static_cast<int>(line.size()),
             line.data());
    }
    line.push_back('\n');
    if ((log_destinations & kLogToStderr) != 0) write_to_stderr(line);
  } catch (const std::bad_alloc&) {
    // Only a line longer than the buffers' inline storage allocates; it is lost.
  }
  errno = callers_errno;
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
