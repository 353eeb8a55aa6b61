#include "dat/provider_library.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <climits>

#include "dat/failure.hpp"
#include "support/log.hpp"

namespace dat {
namespace {

// libdat2 is never unloaded, so the handle needs no closing.
void* open_self(int scope) {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&open_self), &self);
  return dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | scope);
}

std::string path_of(const std::string& library) {
  char folder[PATH_MAX] = "";
  if (void* self = open_self(RTLD_LOCAL)) dlinfo(self, RTLD_DI_ORIGIN, folder);
  const std::string beside = folder + ('/' + library);
  const bool is_beside = library.find('/') == library.npos && access(beside.c_str(), F_OK) == 0;
  return is_beside ? beside : library;
}

// OpenFabrics' providers import libdat2's calls without linking to it, so it must be global for
// them. For no others, since it then also takes the unbound calls of DAT 1 that have no version.
void* open_library(const std::string& path, std::string& error) {
  const auto open = [&] {
    void* const handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    error = handle != nullptr ? "" : dlerror();
    return handle;
  };
  void* const handle = open();
  if (error.find(": dat_") == error.npos && error.find(": dats_") == error.npos) return handle;
  open_self(RTLD_GLOBAL);
  return open();
}

template <typename Function>
Function find_function(void* library, const char* name) {
  return reinterpret_cast<Function>(dlsym(library, name));
}

}  // namespace

DAT_PROVIDER_INFO to_info(const Key& key) {
  DAT_PROVIDER_INFO info{{}, key.major, key.minor, key.thread_safe ? DAT_TRUE : DAT_FALSE};
  key.name.copy(info.ia_name, sizeof info.ia_name - 1);
  return info;
}

std::string ProviderLibrary::load_error(const std::string& library) {
  std::string error;
  open_library(path_of(library), error);
  return error;
}

std::optional<ProviderLibrary> ProviderLibrary::load(const Entry& entry) {
  const std::string path = path_of(entry.library);
  support::log_trace("loading {} for \"{}\" ({})", path, entry.key.name, entry.origin);
  std::string reason;
  void* handle = open_library(path, reason);
  if (handle == nullptr) {
    log_failed_open(entry.origin, support::text("\"{}\" needs a library that does not load: {}",
                                                entry.key.name, reason));
    return std::nullopt;
  }
  const ProviderLibrary library(handle);
  if (library.init_ == nullptr) {
    log_failed_open(entry.origin, support::text("\"{}\" names {}, which is not a DAT provider",
                                                entry.key.name, path));
    return std::nullopt;
  }
  return library;
}

ProviderLibrary::ProviderLibrary(void* library)
    : configure_(
          find_function<DAT_PROVIDER_CONFIGURE_FUNC>(library, DAT_PROVIDER_CONFIGURE_FUNC_STR)),
      init_(find_function<DAT_PROVIDER_INIT_FUNC>(library, DAT_PROVIDER_INIT_FUNC_STR)),
      fini_(find_function<DAT_PROVIDER_FINI_FUNC>(library, DAT_PROVIDER_FINI_FUNC_STR)) {}

void ProviderLibrary::start(const Entry& entry) const {
  const DAT_PROVIDER_INFO info = to_info(entry.key);
  if (configure_ != nullptr) configure_(&info, entry.platform_params.c_str(), entry.origin.c_str());
  init_(&info, entry.ia_params.c_str());
}

void ProviderLibrary::stop(const Entry& entry) const {
  const DAT_PROVIDER_INFO info = to_info(entry.key);
  if (fini_ != nullptr) fini_(&info);
}

}  // namespace dat
