// All that a provider library exports.
#include "dapl/core/calls/calls.hpp"
#include "dapl/extensions/operations.hpp"

using dapl::transport::exported_provider;

#pragma GCC visibility push(default)
extern "C" {

// Only our registry calls this, before dat_provider_init, with what stock's interface leaves out.
void dat_provider_configure(const DAT_PROVIDER_INFO* info, const char* settings,
                            const char* origin) {
  dapl::guarded(info->ia_name,
                [&] { dapl::configure_entry(exported_provider(), *info, settings, origin); });
}

void dat_provider_init(const DAT_PROVIDER_INFO* info, const char* parameters) {
  dapl::guarded<dapl::report_failed_open>(info->ia_name, [&] {
    dapl::register_entry(exported_provider(), *info, parameters, dapl::extensions::dispatch);
  });
}

void dat_provider_fini(const DAT_PROVIDER_INFO* info) {
  dapl::guarded(info->ia_name, [&] { dapl::unregister_entry(exported_provider(), *info); });
}

DAT_RETURN dapl_extensions(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list arguments) {
  return dapl::extensions::dispatch(handle, operation, arguments);
}
}
#pragma GCC visibility pop
