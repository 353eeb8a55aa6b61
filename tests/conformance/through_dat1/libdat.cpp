#include "tests/conformance/through_dat1/libdat.hpp"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace through_dat1 {

void* find_in_libdat(const char* name) {
  static void* const library = dlopen(BUILT_LIBDAT, RTLD_NOW | RTLD_LOCAL);
  void* const found = library != nullptr ? dlvsym(library, name, "DAT_1.2") : nullptr;
  if (found == nullptr) {
    std::fprintf(stderr, "%s\n", dlerror());
    std::abort();
  }
  return found;
}

// By the subtype's name, so as not to repeat the library's arithmetic.
DAT_RETURN code_from_v1(DAT_RETURN code) {
  if (DAT_GET_SUBTYPE(code) == DAT_NO_SUBTYPE) return code;
  const char* wanted = nullptr;
  V1(dat_strerror)(code, nullptr, &wanted);
  for (DAT_RETURN subtype = 0; subtype <= DAT_THREAD_SAFETY_NOT_FOUND; ++subtype) {
    const char* name = nullptr;
    dat_strerror(subtype, nullptr, &name);
    if (std::string_view(name) == wanted) return code - DAT_GET_SUBTYPE(code) + subtype;
  }
  std::abort();
}

}  // namespace through_dat1
