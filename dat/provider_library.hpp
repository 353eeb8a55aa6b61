// A provider's shared library. Once loaded it stays, since its threads and handles may outlive
// any IA.
#pragma once

#include <dat2/dat_registry.h>

#include <optional>

#include "dat/dat_conf.hpp"

namespace dat {

DAT_PROVIDER_INFO to_info(const Key& key);

class ProviderLibrary {
 public:
  // Empty if it loads.
  static std::string load_error(const std::string& library);
  // Logs the reason when it fails.
  static std::optional<ProviderLibrary> load(const Entry& entry);

  // The provider answers these by adding and removing its table.
  void start(const Entry& entry) const;
  void stop(const Entry& entry) const;

  bool explains_failures() const { return configure_ != nullptr; }

 private:
  explicit ProviderLibrary(void* library);

  DAT_PROVIDER_CONFIGURE_FUNC configure_;
  DAT_PROVIDER_INIT_FUNC init_;
  DAT_PROVIDER_FINI_FUNC fini_;
};

}  // namespace dat
