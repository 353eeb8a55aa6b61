// A provider that opens, closes and reports how it was started. Like OpenFabrics' providers, it is
// not linked to libdat2. Its seventh field is "decline", "no-device" or the name of a related IA.
#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_registry.h>

#include <cstring>
#include <list>
#include <string>

namespace {

struct Instance {
  DAT_PROVIDER table{};
  DAT_PROVIDER_INFO info{};
  std::string ia_params;
  std::string configuration;
};

struct Adapter {
  DAT_PROVIDER* table;
  const Instance* instance;
};

std::list<Instance> instances;
std::string last_configuration;

DAT_RETURN open(DAT_NAME_PTR name, DAT_COUNT, DAT_EVD_HANDLE*, DAT_IA_HANDLE* ia) {
  for (Instance& instance : instances) {
    if (instance.table.device_name != name || instance.ia_params == "no-device") continue;
    *ia = new Adapter{&instance.table, &instance};
    return DAT_SUCCESS;
  }
  return DAT_INVALID_ADDRESS;
}

DAT_RETURN close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) {
  if (flags == DAT_CLOSE_GRACEFUL_FLAG) return DAT_INVALID_STATE;
  delete static_cast<Adapter*>(ia);
  return DAT_SUCCESS;
}

DAT_RETURN query(DAT_IA_HANDLE ia, DAT_EVD_HANDLE*, DAT_IA_ATTR_MASK, DAT_IA_ATTR* attributes,
                 DAT_PROVIDER_ATTR_MASK, DAT_PROVIDER_ATTR*) {
  const Instance& instance = *static_cast<Adapter*>(ia)->instance;
  *attributes = {};
  instance.ia_params.copy(attributes->adapter_name, DAT_NAME_MAX_LENGTH - 1);
  instance.configuration.copy(attributes->vendor_name, DAT_NAME_MAX_LENGTH - 1);
  return DAT_SUCCESS;
}

DAT_RETURN related(DAT_IA_HANDLE ia, DAT_NAME_PTR other, DAT_BOOLEAN* answer) {
  *answer = static_cast<Adapter*>(ia)->instance->ia_params == other ? DAT_TRUE : DAT_FALSE;
  return DAT_SUCCESS;
}

DAT_RETURN extension(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list arguments) {
  if (operation == DAT_IB_CLOSE_QUERY_OP) return close(handle, DAT_CLOSE_ABRUPT_FLAG);
  auto* ia = va_arg(arguments, DAT_IA_HANDLE*);
  const auto mask = va_arg(arguments, DAT_IA_ATTR_MASK);
  auto* attributes = va_arg(arguments, DAT_IA_ATTR*);
  const DAT_RETURN code = open(static_cast<DAT_NAME_PTR>(handle), 0, nullptr, ia);
  return code != DAT_SUCCESS ? code : query(*ia, nullptr, mask, attributes, 0, nullptr);
}

}  // namespace

extern "C" void dat_provider_configure(const DAT_PROVIDER_INFO*, const char* platform_params,
                                       const char* origin) {
  last_configuration = std::string(origin) + ' ' + platform_params;
}

extern "C" void dat_provider_init(const DAT_PROVIDER_INFO* info, const char* ia_params) {
  if (std::strcmp(ia_params, "decline") == 0) return;
  Instance& instance = instances.emplace_back(Instance{{}, *info, ia_params, last_configuration});
  instance.table.device_name = instance.info.ia_name;
  instance.table.ia_open_func = open;
  instance.table.ia_close_func = close;
  instance.table.ia_query_func = query;
  instance.table.ia_ha_related_func = related;
  instance.table.handle_extendedop_func = extension;
  dat_registry_add_provider(&instance.table, info);
}

extern "C" void dat_provider_fini(const DAT_PROVIDER_INFO* info) {
  dat_registry_remove_provider(&instances.back().table, info);
  instances.pop_back();
}
