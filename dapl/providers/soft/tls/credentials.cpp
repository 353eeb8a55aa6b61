#include "dapl/providers/soft/tls/credentials.hpp"

#include <dlfcn.h>

#include <climits>

#include "dapl/providers/soft/tls/fork_guard.hpp"
#include "dapl/providers/soft/tls/key_file.hpp"
#include "dapl/transport/error.hpp"

namespace dapl::soft::tls {
namespace {

// Only the one beside this library is sure to be of its release.
std::string module_path() {
  Dl_info self{};
  void* library = nullptr;
  char folder[PATH_MAX] = "";
  dladdr1(reinterpret_cast<void*>(&module_path), &self, &library, RTLD_DL_LINKMAP);
  dlinfo(library, RTLD_DI_ORIGIN, folder);
  return std::string(folder) + "/libdaplosoft-tls.so.2";
}

// The module is never unloaded, so its handle needs no closing.
decltype(&dapl_soft_tls_credentials) load_module() {
  void* const module = dlopen(module_path().c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const symbol = module != nullptr ? dlsym(module, "dapl_soft_tls_credentials") : nullptr;
  if (symbol == nullptr) {
    throw Error(failure(DAT_PROVIDER_NOT_FOUND),
                "DAPL_SOFT_KEY_FILE needs the TLS module, which does not load: {}; install "
                "opendat's archive or packages, or build it with -DOPENDAT_TLS=ON",
                dlerror());
  }
  return reinterpret_cast<decltype(&dapl_soft_tls_credentials)>(symbol);
}

}  // namespace

std::unique_ptr<Credentials> load_credentials(const support::Settings& settings) {
  if (!settings.is_set("DAPL_SOFT_KEY_FILE")) return nullptr;
  const auto make_credentials = load_module();
  std::vector<std::byte> key = read_key_file(std::string(settings.text("DAPL_SOFT_KEY_FILE")));
  const char* reason = "";
  std::unique_ptr<Credentials> credentials =
      make_guarded_credentials(make_credentials, key, reason);
  for (volatile std::byte& byte : key) byte = std::byte{0};
  if (!credentials) {
    throw Error(failure(DAT_INSUFFICIENT_RESOURCES), "the TLS library does not start: {}", reason);
  }
  return credentials;
}

std::unique_ptr<Cipher> make_cipher(const Credentials& credentials, Side side, Wire& wire) {
  std::unique_ptr<Cipher> cipher(credentials.make_cipher(side, wire));
  if (!cipher) throw std::bad_alloc();
  return cipher;
}

}  // namespace dapl::soft::tls
