#include "dat/failure.hpp"

#include <utility>

#include "support/log.hpp"
#include "support/settings.hpp"

namespace {

constinit support::FirstTime first_failed_open;
constinit thread_local bool expected = false;

support::Severity severity() {
  if (expected) return support::Severity::Trace;
  return first_failed_open() ? support::Severity::Error : support::Severity::Repeat;
}

}  // namespace

// For this project's providers, and in no header: with libdat2, they explain one failed open.
extern "C" [[gnu::visibility("default")]] support::Severity dats_severity_of_failed_open() {
  return severity();
}

// Likewise, they warn once of a setting's value.
extern "C" [[gnu::visibility("default")]] bool dats_is_first_warning(const char* setting) {
  return support::is_first_warning_here(setting);
}

void dat::log_failed_open(std::string_view origin, std::string_view cause) {
  support::log_failed_open(severity(), origin, cause);
}

dat::ExpectedFailure::ExpectedFailure(bool is_expected)
    : outer_(std::exchange(expected, is_expected)) {}

dat::ExpectedFailure::~ExpectedFailure() { expected = outer_; }
