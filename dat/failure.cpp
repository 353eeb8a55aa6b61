#include "dat/failure.hpp"

#include "support/log.hpp"

namespace {

constinit support::FirstTime first_failed_open;

}  // namespace

// For this project's providers, and in no header: with libdat2, they explain one failed open.
extern "C" [[gnu::visibility("default")]] bool dats_is_first_failed_open() {
  return first_failed_open();
}

void dat::log_failed_open(std::string_view origin, std::string_view cause) {
  support::log_failed_open(first_failed_open(), origin, cause);
}
