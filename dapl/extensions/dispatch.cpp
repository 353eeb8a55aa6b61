#include "dapl/core/calls/calls.hpp"
#include "dapl/extensions/operations.hpp"

namespace dapl::extensions {
namespace {

// The registry passes the IA's name in place of a handle.
DAT_RETURN open_query(char* name, va_list arguments) {
  auto* const opened = va_arg(arguments, DAT_IA_HANDLE*);
  const auto ia_mask = va_arg(arguments, DAT_IA_ATTR_MASK);
  auto* const ia_attributes = va_arg(arguments, DAT_IA_ATTR*);
  const auto provider_mask = va_arg(arguments, DAT_PROVIDER_ATTR_MASK);
  auto* const provider_attributes = va_arg(arguments, DAT_PROVIDER_ATTR*);
  return guarded<report_failed_open>(name, [&] {
    DAT_IA_HANDLE& result = output(opened, 2);
    DAT_IA_HANDLE ia = nullptr;
    DAT_EVD_HANDLE async_evd = nullptr;
    Ia::open(name, 1, &async_evd, &ia);
    const DAT_RETURN queried = static_cast<Cell*>(ia)->provider.load()->ia_query_func(
        ia, nullptr, ia_mask, ia_attributes, provider_mask, provider_attributes);
    if (queried == DAT_SUCCESS) {
      result = ia;
    } else {
      Ia::close(ia, DAT_CLOSE_ABRUPT_FLAG);
    }
    return queried;
  });
}

}  // namespace

DAT_RETURN dispatch(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list arguments) {
  switch (operation) {
    case DAT_IB_FETCH_AND_ADD_OP: return fetch_and_add(handle, arguments);
    case DAT_IB_CMP_AND_SWAP_OP: return compare_and_swap(handle, arguments);
    case DAT_IB_RDMA_WRITE_IMMED_OP: return write_with_immediate(handle, arguments);
    case DAT_IB_UD_SEND_OP: return send_datagram(handle, arguments);
    case DAT_IB_UD_CM_FREE_OP: return free_handshake(handle, arguments);
    case DAT_IB_UD_AH_FREE_OP: return free_address_handle(handle, arguments);
    case DAT_IB_QUERY_COUNTERS_OP: return query_counters(handle, arguments);
    case DAT_IB_PRINT_COUNTERS_OP: return print_counters(handle, arguments);
    case DAT_IB_START_COUNTERS_OP: return start_counters(handle, arguments);
    case DAT_IB_STOP_COUNTERS_OP: return stop_counters(handle, arguments);
    case DAT_IB_OPEN_QUERY_OP: return open_query(static_cast<char*>(handle), arguments);
    case DAT_IB_CLOSE_QUERY_OP: return Ia::close(handle, DAT_CLOSE_ABRUPT_FLAG);
    default: break;
  }
  if (operation >= DAT_IB_COLLECTIVE_CREATE_MEMBER_OP &&
      operation <= DAT_IB_COLLECTIVE_BARRIER_OP) {
    return refuse(failure(DAT_MODEL_NOT_SUPPORTED),
                  "dat_extension_op: no provider offloads collectives");
  }
  return refuse(bad_argument(2), "dat_extension_op: unknown operation {}", operation);
}

}  // namespace dapl::extensions
