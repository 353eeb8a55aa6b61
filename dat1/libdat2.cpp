// libdat2 is loaded here, and not by linking. Otherwise dlsym on this library's handle would also
// find the calls that only 2.0 has, and a program that probes for them would take this for 2.0.
#include "dat1/libdat2.hpp"

#include <dlfcn.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "support/log.hpp"

namespace dat1 {
namespace {

constexpr const char* kFileName = "libdat2.so.2";

constinit char why_missing[1024] = "";

void* open_beside_self() {
  Dl_info self{};
  char folder[PATH_MAX] = ".";
  if (dladdr(why_missing, &self) != 0 && realpath(self.dli_fname, folder) != nullptr) {
    *std::strrchr(folder, '/') = '\0';
  }
  char path[PATH_MAX + NAME_MAX];
  std::snprintf(path, sizeof path, "%s/%s", folder, kFileName);
  return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

// Providers register with the first library of that name, so a second copy would be of no use.
void* load_libdat2() {
  void* library = dlopen(kFileName, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
  if (library == nullptr) library = open_beside_self();
  if (library != nullptr && dlsym(library, "dats_dat1_ia_openv") != nullptr) return library;
  std::snprintf(why_missing, sizeof why_missing, "%s", dlerror());
  return nullptr;
}

}  // namespace

void* find_in_libdat2(const char* name) {
  static void* const library = load_libdat2();
  return library != nullptr ? dlsym(library, name) : nullptr;
}

DAT_RETURN report_missing_libdat2() {
  configure_logging();
  support::log_error(
      "libdat.so.1 needs the {} that came with it; keep the two in one folder, and put that first "
      "in LD_LIBRARY_PATH: {}",
      kFileName, static_cast<const char*>(why_missing));
  return failure(DAT_PROVIDER_NOT_FOUND);
}

}  // namespace dat1
