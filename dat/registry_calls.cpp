#include "dat/registry_calls.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "dat/catalog.hpp"
#include "dat/dat1_calls.hpp"
#include "dat/failure.hpp"
#include "dat/handles.hpp"
#include "dat/provider_library.hpp"
#include "dat/registry.hpp"
#include "support/log.hpp"
#include "support/thread.hpp"

namespace dat {
namespace {

// These calls take locks and read files, so they put off cancellation. No exception leaves them.
template <typename Body>
DAT_RETURN guarded(Body body) {
  const support::CancelState uncancellable(PTHREAD_CANCEL_DISABLE);
  try {
    return body();
  } catch (const std::invalid_argument& bad_setting) {
    support::log_error("{}", bad_setting.what());
    return failure(DAT_INVALID_PARAMETER);
  } catch (const std::exception& error) {
    support::log_error("{}", error.what());
    return failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
  }
}

bool is_name(const char* name) {
  if (name != nullptr && strnlen(name, DAT_NAME_MAX_LENGTH) < DAT_NAME_MAX_LENGTH) return true;
  support::log_cause("an IA name must be a string of at most {} bytes", DAT_NAME_MAX_LENGTH - 1);
  return false;
}

DAT_RETURN bad_argument(DAT_RETURN_SUBTYPE which) { return failure(DAT_INVALID_PARAMETER, which); }

DAT_RETURN change_registration(DAT_RETURN (*change)(const DAT_PROVIDER*, const Key&),
                               const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info) {
  if (provider == nullptr) return bad_argument(DAT_INVALID_ARG1);
  if (info == nullptr || !is_name(info->ia_name)) return bad_argument(DAT_INVALID_ARG2);
  return guarded([&] {
    return change(provider, {info->ia_name, info->dapl_version_major, info->dapl_version_minor,
                             info->is_thread_safe != DAT_FALSE});
  });
}

// A table's own string, by whose address a provider can tell two entries of one name apart.
DAT_NAME_PTR name_of(const DAT_PROVIDER& provider) {
  return const_cast<DAT_NAME_PTR>(provider.device_name);
}

DAT_RETURN open_ia(const DAT_PROVIDER& provider, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd,
                   DAT_IA_HANDLE* ia) {
  DAT_IA_HANDLE object = nullptr;
  const DAT_RETURN code =
      provider.ia_open_func(name_of(provider), async_length, async_evd, &object);
  if (code != DAT_SUCCESS) return code;
  if (DAT_IA_HANDLE number = add_ia(object)) {
    *ia = number;
    return DAT_SUCCESS;
  }
  provider.ia_close_func(object, DAT_CLOSE_ABRUPT_FLAG);
  support::log_error("a process can have {} IAs open, and no more", kMaxOpenIas);
  return failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_DEVICE);
}

// `generation` is that of the library that the program called. The two lay out their structures
// differently, so neither may open an IA for a program of the other.
DAT_RETURN open_for(std::uint32_t generation, DAT_NAME_PTR name, DAT_COUNT async_length,
                    DAT_EVD_HANDLE* async_evd, DAT_IA_HANDLE* ia, DAT_UINT32 major,
                    DAT_UINT32 minor, DAT_BOOLEAN thread_safe) {
  if (!is_name(name)) return bad_argument(DAT_INVALID_ARG1);
  if (ia == nullptr) return failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA);
  if (async_evd == nullptr) return bad_argument(DAT_INVALID_ARG3);
  return guarded([&] {
    if ((major == 1) != (generation == 1)) {
      process_conf();  // It sets up the log.
      log_failed_open({},
                      support::text("the program asked the library of DAT {} for version {}.{}; "
                                    "DAT 1 is in libdat.so.1, and DAT 2 in libdat2.so.2",
                                    generation, major, minor));
      return kNotFound;
    }
    return open_with_provider({name, major, minor, thread_safe != DAT_FALSE},
                              [&](const DAT_PROVIDER& provider) {
                                return open_ia(provider, async_length, async_evd, ia);
                              });
  });
}

DAT_RETURN list_for(std::uint32_t major, DAT_COUNT capacity, DAT_COUNT* count,
                    DAT_PROVIDER_INFO* list[]) {
  if (count == nullptr) return bad_argument(DAT_INVALID_ARG2);
  return guarded([&]() -> DAT_RETURN {
    *count = 0;
    Host host(load_error);
    const std::vector<Entry> entries = listed_entries(process_conf(major), host, major);
    *count = static_cast<DAT_COUNT>(entries.size());
    if (capacity <= 0) return bad_argument(DAT_INVALID_ARG1);
    const DAT_COUNT filled = std::min(capacity, *count);
    if (list == nullptr || std::count(list, list + filled, nullptr) != 0) {
      return bad_argument(DAT_INVALID_ARG3);
    }
    for (std::size_t index = 0; index < static_cast<std::size_t>(filled); ++index) {
      *list[index] = to_info(entries[index].key);
    }
    *count = filled;
    return DAT_SUCCESS;
  });
}

// Opens the IA `name` for long enough to ask whether it is related to `other`.
DAT_RETURN ask_relationship(DAT_NAME_PTR name, DAT_NAME_PTR other, DAT_HA_RELATIONSHIP& answer) {
  Key key{name};
  Host host(load_error);
  key.thread_safe = candidates(process_conf(), host, key).empty() &&
                    !candidates(process_conf(), host, {name, key.major, key.minor, true}).empty();
  return open_with_provider(key, [&](const DAT_PROVIDER& provider) {
    constexpr DAT_COUNT kAsyncLength = 8;
    DAT_EVD_HANDLE async_evd = nullptr;
    DAT_IA_HANDLE object = nullptr;
    const DAT_RETURN code =
        provider.ia_open_func(name_of(provider), kAsyncLength, &async_evd, &object);
    if (code != DAT_SUCCESS) return code;
    DAT_BOOLEAN related = DAT_FALSE;
    if (provider.ia_ha_related_func != nullptr &&
        provider.ia_ha_related_func(object, other, &related) == DAT_SUCCESS) {
      answer = related == DAT_FALSE ? DAT_HA_FALSE : DAT_HA_TRUE;
    }
    return provider.ia_close_func(object, DAT_CLOSE_ABRUPT_FLAG);
  });
}

DAT_HA_RELATIONSHIP combine(DAT_HA_RELATIONSHIP first, DAT_HA_RELATIONSHIP second) {
  if (first == DAT_HA_UNKNOWN) return second;
  return second == DAT_HA_UNKNOWN || second == first ? first : DAT_HA_CONFLICTING;
}

}  // namespace

DAT_RETURN open_for_query(DAT_EXTENDED_OP operation, va_list arguments) {
  char* name = va_arg(arguments, char*);
  if (!is_name(name)) return bad_argument(DAT_INVALID_ARG3);
  va_list rest;
  va_copy(rest, arguments);
  const DAT_RETURN result = guarded([&] {
    return open_with_provider({name}, [&](const DAT_PROVIDER& provider) {
      if (provider.handle_extendedop_func == nullptr) return failure(DAT_NOT_IMPLEMENTED);
      va_list unread;
      va_copy(unread, rest);
      const DAT_RETURN code = provider.handle_extendedop_func(name_of(provider), operation, unread);
      va_end(unread);
      return code;
    });
  });
  va_end(rest);
  return result;
}

}  // namespace dat

DAT_RETURN dat_ia_openv(DAT_NAME_PTR name, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd,
                        DAT_IA_HANDLE* ia, DAT_UINT32 major, DAT_UINT32 minor,
                        DAT_BOOLEAN thread_safe) {
  return dat::open_for(2, name, async_length, async_evd, ia, major, minor, thread_safe);
}

DAT_RETURN dats_dat1_ia_openv(DAT_NAME_PTR name, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd,
                              DAT_IA_HANDLE* ia, DAT_UINT32 major, DAT_UINT32 minor,
                              DAT_BOOLEAN thread_safe) {
  return dat::open_for(1, name, async_length, async_evd, ia, major, minor, thread_safe);
}

DAT_RETURN dat_ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) {
  using namespace dat;
  DAT_IA_HANDLE number = ia_number(ia);
  DAT_IA_HANDLE object = ia_object(number);
  if (object == nullptr) return refuse_handle(ia, DAT_INVALID_HANDLE_IA, __func__);
  const DAT_RETURN code = DAT_SLOT(object, ia_close_func)(object, flags);
  if (code == DAT_SUCCESS) remove_ia(number);
  return code;
}

DAT_RETURN dat_registry_list_providers(DAT_COUNT capacity, DAT_COUNT* count,
                                       DAT_PROVIDER_INFO* list[]) {
  return dat::list_for(2, capacity, count, list);
}

DAT_RETURN dats_dat1_list_providers(DAT_COUNT capacity, DAT_COUNT* count,
                                    DAT_PROVIDER_INFO* list[]) {
  return dat::list_for(1, capacity, count, list);
}

DAT_RETURN dat_registry_add_provider(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info) {
  return dat::change_registration(dat::add_provider, provider, info);
}

DAT_RETURN dat_registry_remove_provider(const DAT_PROVIDER* provider,
                                        const DAT_PROVIDER_INFO* info) {
  return dat::change_registration(dat::remove_provider, provider, info);
}

DAT_RETURN dat_registry_providers_related(DAT_NAME_PTR first_name, DAT_NAME_PTR second_name,
                                          DAT_HA_RELATIONSHIP* relationship) {
  using namespace dat;
  if (!is_name(first_name)) return bad_argument(DAT_INVALID_ARG1);
  if (!is_name(second_name)) return bad_argument(DAT_INVALID_ARG2);
  if (relationship == nullptr) return bad_argument(DAT_INVALID_ARG3);
  return guarded([&] {
    DAT_HA_RELATIONSHIP first = DAT_HA_UNKNOWN;
    DAT_HA_RELATIONSHIP second = DAT_HA_UNKNOWN;
    DAT_RETURN code = ask_relationship(first_name, second_name, first);
    if (code == DAT_SUCCESS) code = ask_relationship(second_name, first_name, second);
    if (code == DAT_SUCCESS) *relationship = combine(first, second);
    return code;
  });
}
