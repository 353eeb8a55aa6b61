// Diagnostics: one line each, on stderr or in syslog, never on stdout.
#pragma once

#include <fmt/core.h>

#include <span>
#include <string>
#include <string_view>

namespace support {

// The bits of DAT_DBG_TYPE and DAPL_DBG_TYPE. Any bit above the warnings' turns on traces.
enum class Severity : unsigned { Error = 0x1, Warning = 0x2, Trace = ~0x3U };

// The bits of DAT_DBG_DEST and DAPL_DBG_DEST.
inline constexpr unsigned kLogToStderr = 0x1;
inline constexpr unsigned kLogToSyslog = 0x2;

// Each library has its own log. `name` starts its lines and must be a literal.
void configure_log(const char* name, unsigned severities, unsigned destinations);

// Writes "origin: text", with control characters escaped. An empty origin is the library's name.
void write_log(Severity severity, std::string_view origin, fmt::string_view format,
               fmt::format_args arguments);

// fmt::format, compiled once.
std::string vformat(fmt::string_view format, fmt::format_args arguments);
// The same without the heap. Returns how much of `room` it filled.
std::size_t vformat_into(std::span<char> room, fmt::string_view format, fmt::format_args arguments);

template <typename... Args>
std::string text(fmt::format_string<Args...> format, Args&&... arguments) {
  return support::vformat(format, fmt::make_format_args(arguments...));
}

template <typename... Args>
void log_error(fmt::format_string<Args...> format, Args&&... arguments) {
  write_log(Severity::Error, {}, format, fmt::make_format_args(arguments...));
}

template <typename... Args>
void log_warning(fmt::format_string<Args...> format, Args&&... arguments) {
  write_log(Severity::Warning, {}, format, fmt::make_format_args(arguments...));
}

template <typename... Args>
void log_trace(fmt::format_string<Args...> format, Args&&... arguments) {
  write_log(Severity::Trace, {}, format, fmt::make_format_args(arguments...));
}

// An error in a file: `origin` is "FILE:LINE".
template <typename... Args>
void log_error_at(std::string_view origin, fmt::format_string<Args...> format,
                  Args&&... arguments) {
  write_log(Severity::Error, origin, format, fmt::make_format_args(arguments...));
}

std::string errno_text(int error);

}  // namespace support
