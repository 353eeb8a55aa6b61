#include "tests/faults/fault.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>

#include "tests/faults/hook.hpp"

namespace faults {
namespace {

std::atomic<bool> in_force{false};
std::atomic<bool> has_struck{false};
std::mutex state_mutex;
Fault current;
Census tallies;

bool is_in(void* code, std::string_view library) {
  dl_find_object found;
  if (_dl_find_object(code, &found) != 0) return false;
  const char* slash = std::strrchr(found.dlfo_link_map->l_name, '/');
  return slash && std::string_view(slash + 1).starts_with(library);
}

long count_call(const char* function, bool allocates) {
  Tally* tally = tallies.data();
  while (tally->function && std::strcmp(tally->function, function) != 0) ++tally;
  tally->function = function;
  tally->allocates = allocates;
  return tally->calls++;
}

// The C++ runtime sets aside memory for exceptions as a library loads. Without that and without a
// heap it cannot throw, so a shortage that begins there is not made to last.
bool is_loading() {
  std::array<void*, 16> frames{};
  backtrace(frames.data(), frames.size());
  return std::ranges::any_of(frames, [](void* frame) { return is_in(frame, "ld"); });
}

bool decide(const char* function, void* caller, bool allocates) {
  if (!in_force || library_at(caller) != Library::Ours) return false;
  const std::lock_guard held(state_mutex);
  if (count_call(function, allocates) != current.skipped ||
      std::strcmp(function, current.function) != 0) {
    return allocates && current.lasting && has_struck;
  }
  write_backtrace("the fault:\n");
  current.lasting = current.lasting && !is_loading();
  return has_struck = true;
}

}  // namespace

Injection::Injection(const Fault& fault) {
  void* frame = nullptr;
  backtrace(&frame, 1);  // its first call loads a library
  const std::lock_guard held(state_mutex);
  current = fault;
  tallies = {};
  has_struck = false;
  in_force = true;
}

Injection::~Injection() { in_force = false; }

bool Injection::struck() { return has_struck; }

Census Injection::census() {
  const std::lock_guard held(state_mutex);
  return tallies;
}

void write_backtrace(std::string_view title) {
  std::array<void*, 24> frames{};
  const int depth = backtrace(frames.data(), frames.size());
  if (write(STDERR_FILENO, title.data(), title.size()) < 0) return;
  backtrace_symbols_fd(frames.data(), depth, STDERR_FILENO);
}

Library library_at(void* code) {
  if (is_in(code, "libdaplo") || is_in(code, "libdat2.")) return Library::Ours;
  for (const char* library : {"libc.", "libibverbs.", "librdmacm.", "librxe"}) {
    if (is_in(code, library)) return Library::Beneath;
  }
  return Library::Other;
}

bool must_fail(const char* function, void* caller, int error) {
  if (!decide(function, caller, false)) return false;
  errno = error;
  return true;
}

bool allocation_must_fail(const char* function, void* caller) {
  if (!decide(function, caller, true)) return false;
  errno = ENOMEM;
  return true;
}

Function original(const char* library, const char* name) {
  return reinterpret_cast<Function>(dlsym(dlopen(library, RTLD_LAZY | RTLD_NOLOAD), name));
}

}  // namespace faults
