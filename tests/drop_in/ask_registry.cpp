// Shows the registry as a program of DAT 1 or DAT 2 sees it: the list, or what each name opens.
//
//   ask_registry 1|2 [IA...]
#include <array>
#include <cstdio>
#include <span>

#include "dat/dat1_calls.hpp"
#include "support/socket_address.hpp"

namespace {

struct Generation {
  DAT_UINT32 major;
  DAT_UINT32 minor;
  decltype(&dat_ia_openv) open;
  decltype(&dat_registry_list_providers) list;
};

bool print_list(const Generation& generation) {
  std::array<DAT_PROVIDER_INFO, 200> entries{};
  std::array<DAT_PROVIDER_INFO*, entries.size()> pointers{};
  for (std::size_t index = 0; index < entries.size(); ++index) pointers[index] = &entries[index];
  DAT_COUNT count = 0;
  if (generation.list(entries.size(), &count, pointers.data()) != DAT_SUCCESS) return false;
  for (const DAT_PROVIDER_INFO& entry : std::span(entries).first(count)) {
    if (entry.dapl_version_major != generation.major) return false;
    if (entry.dapl_version_minor != generation.minor) return false;
    std::printf("%s ", entry.ia_name);
  }
  return true;
}

bool print_adapter(const Generation& generation, char* name) {
  DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
  DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
  DAT_IA_ATTR attributes{};
  DAT_PROVIDER_ATTR provider{};
  if (generation.open(name, 8, &async_evd, &ia, generation.major, generation.minor, DAT_FALSE) !=
          DAT_SUCCESS ||
      dat_ia_query(ia, nullptr, DAT_IA_FIELD_ALL, &attributes, DAT_PROVIDER_FIELD_ALL, &provider) !=
          DAT_SUCCESS) {
    return false;
  }
  const char* kind = "";
  for (const DAT_NAMED_ATTR& named :
       std::span(provider.provider_specific_attr, provider.num_provider_specific_attr)) {
    if (std::string_view(named.name) == "DAT_IB_PROVIDER_NAME") kind = named.value;
  }
  std::printf("%s: %s on %s at %s\n", name, kind, attributes.adapter_name,
              support::SocketAddress(*attributes.ia_address_ptr).digits().data());
  return dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG) == DAT_SUCCESS;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const Generation generation = *argv[1] == '1'
                                    ? Generation{1, 2, dats_dat1_ia_openv, dats_dat1_list_providers}
                                    : Generation{2, 0, dat_ia_openv, dat_registry_list_providers};
  bool succeeded = argc > 2 || print_list(generation);
  for (char* name : std::span(argv + 2, argv + argc)) succeeded &= print_adapter(generation, name);
  return succeeded ? 0 : 1;
}
