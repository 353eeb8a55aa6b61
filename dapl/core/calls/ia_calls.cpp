// The calls on an IA, and those that take any handle.
#include "dapl/core/calls/calls.hpp"
#include "dapl/core/events/async_events.hpp"

namespace dapl {
namespace {

DAT_RETURN ia_open(DAT_NAME_PTR name, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd,
                   DAT_IA_HANDLE* opened) {
  return guarded<report_failed_open>(
      name, [&] { return Ia::open(name, async_length, async_evd, opened); });
}

DAT_RETURN ia_query(DAT_IA_HANDLE handle, DAT_EVD_HANDLE* async_evd, DAT_IA_ATTR_MASK ia_mask,
                    DAT_IA_ATTR* ia_attributes, DAT_PROVIDER_ATTR_MASK provider_mask,
                    DAT_PROVIDER_ATTR* provider_attributes) {
  return with<Ia>("dat_ia_query", handle, [&](Ia& ia) {
    if (ia_mask != 0) ia.query(output(ia_attributes, 4));
    if (provider_mask != 0) ia.query(output(provider_attributes, 6));
    const Evd* const evd = ia.async_events().evd();
    set_optional(async_evd, evd != nullptr ? evd->handle() : nullptr);
  });
}

// No IA fails over to another.
DAT_RETURN ia_ha_related(DAT_IA_HANDLE handle, DAT_NAME_PTR /*other*/, DAT_BOOLEAN* related) {
  return with<Ia>("dat_registry_providers_related", handle,
                  [&](Ia&) { output(related, 3) = DAT_FALSE; });
}

template <typename Body>
DAT_RETURN with_any(const char* call, DAT_HANDLE handle, Body body) {
  Cell& cell = *static_cast<Cell*>(handle);
  const Kind kind = cell.kind();
  // No lock keeps a free cell from being reused.
  if (kind == Kind::Free) return refuse_handle(call, handle, kind);
  const Entered<Object> entered(handle, kind);
  if (!entered) return refuse_handle(call, handle, kind);
  return guarded(call, [&] { body(cell, kind); });
}

DAT_RETURN set_consumer_context(DAT_HANDLE handle, DAT_CONTEXT context) {
  return with_any("dat_set_consumer_context", handle,
                  [&](Cell& cell, Kind) { cell.context = context; });
}

DAT_RETURN get_consumer_context(DAT_HANDLE handle, DAT_CONTEXT* context) {
  return with_any("dat_get_consumer_context", handle,
                  [&](const Cell& cell, Kind) { output(context, 2) = cell.context; });
}

DAT_RETURN get_handle_type(DAT_HANDLE handle, DAT_HANDLE_TYPE* type) {
  return with_any("dat_get_handle_type", handle, [&](const Cell&, Kind kind) {
    output(type, 2) = static_cast<DAT_HANDLE_TYPE>(kind);
  });
}

}  // namespace

void add_ia_calls(DAT_PROVIDER& table) {
  table.ia_open_func = ia_open;
  table.ia_query_func = ia_query;
  table.ia_close_func = Ia::close;
  table.ia_ha_related_func = ia_ha_related;
  table.set_consumer_context_func = set_consumer_context;
  table.get_consumer_context_func = get_consumer_context;
  table.get_handle_type_func = get_handle_type;
}

}  // namespace dapl
