#include "dapl/core/objects/provider_entry.hpp"

#include <cstring>
#include <deque>

#include "dapl/core/calls/calls.hpp"
#include "dapl/transport/error.hpp"

namespace dapl {
namespace {

std::deque<ProviderEntry>& all_entries() {
  static auto* const entries = new std::deque<ProviderEntry>;
  return *entries;
}

std::unique_lock<std::mutex> lock_entries() {
  require_clean_fork();
  return std::unique_lock(process_mutex());
}

bool same_key(const DAT_PROVIDER_INFO& left, const DAT_PROVIDER_INFO& right) {
  return std::strncmp(left.ia_name, right.ia_name, DAT_NAME_MAX_LENGTH) == 0 &&
         left.dapl_version_major == right.dapl_version_major &&
         left.dapl_version_minor == right.dapl_version_minor &&
         left.is_thread_safe == right.is_thread_safe;
}

ProviderEntry& entry_for(const transport::ProviderDescription& provider,
                         const DAT_PROVIDER_INFO& info) {
  for (ProviderEntry& entry : all_entries()) {
    if (same_key(entry.info, info)) return entry;
  }
  ProviderEntry& entry = all_entries().emplace_back();
  entry.info = info;
  entry.provider = provider;
  entry.table = {};
  entry.table.device_name = entry.info.ia_name;
  add_ia_calls(entry.table);
  add_memory_calls(entry.table);
  add_event_calls(entry.table);
  add_endpoint_calls(entry.table);
  add_post_calls(entry.table);
  add_service_point_calls(entry.table);
  return entry;
}

}  // namespace

void configure_entry(const transport::ProviderDescription& provider, const DAT_PROVIDER_INFO& info,
                     const char* settings, const char* origin) {
  const auto held = lock_entries();
  EntryFields& fields = entry_for(provider, info).fields;
  fields.settings = settings;
  fields.origin = origin;
}

void register_entry(const transport::ProviderDescription& provider, const DAT_PROVIDER_INFO& info,
                    const char* parameters, DAT_HANDLE_EXTENDEDOP_FUNC extensions) {
  auto held = lock_entries();
  ProviderEntry& entry = entry_for(provider, info);
  entry.fields.parameters = parameters;
  entry.table.handle_extendedop_func = extensions;
  entry.registered = true;
  held.unlock();
  dat_registry_add_provider(&entry.table, &entry.info);
}

void unregister_entry(const transport::ProviderDescription& provider,
                      const DAT_PROVIDER_INFO& info) {
  auto held = lock_entries();
  ProviderEntry& entry = entry_for(provider, info);
  entry.registered = false;
  held.unlock();
  dat_registry_remove_provider(&entry.table, &entry.info);
}

// Two entries may differ only in thread safety. Our registry tells them apart by passing the
// table's own copy of the name.
ProviderEntry& find_entry(const char* name) {
  const auto held = lock_entries();
  ProviderEntry* namesake = nullptr;
  for (ProviderEntry& entry : all_entries()) {
    if (name == entry.table.device_name) return entry;
    if (entry.registered && std::strcmp(name, entry.table.device_name) == 0) namesake = &entry;
  }
  if (namesake == nullptr) {
    throw Error(failure(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED),
                "this provider was not loaded for an IA named \"{}\"", name);
  }
  return *namesake;
}

}  // namespace dapl
