// How a hook is written. Files of hooks include no header that declares what they interpose on.
#pragma once

#include <cerrno>

namespace faults {

enum class Library { Ours, Beneath, Other };  // beneath us are libc and rdma-core
Library library_at(void* code);

// Counts the call if our libraries made it. If it returns true, it has set errno to `error`.
bool must_fail(const char* function, void* caller, int error = ENOMEM);
bool allocation_must_fail(const char* function, void* caller);

// Hooked functions take only integers and pointers, so they can be called alike.
using Function = long (*)(long, ...);
Function original(const char* library, const char* name);

}  // namespace faults

// Defines the symbol `name`, with arguments a to f.
#define INTERPOSE(name)                                                                           \
  [[gnu::visibility("default")]] long hook_##name(long, long, long, long, long, long) asm(#name); \
  long hook_##name(long a, long b, long c, long d, long e, long f)

#define HOOK_IF(condition, library, name, failure, error)                                    \
  INTERPOSE(name) {                                                                          \
    if ((condition) && must_fail(#name, __builtin_return_address(0), error)) return failure; \
    static const Function function = original(library, #name);                               \
    return function(a, b, c, d, e, f);                                                       \
  }
#define HOOK(library, name, failure) HOOK_IF(true, library, name, failure, ENOMEM)
