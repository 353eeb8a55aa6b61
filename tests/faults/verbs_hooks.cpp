// Verbs and rdma_cm. Calls that destroy are left out: what they refuse to free cannot but leak.
#include <infiniband/verbs.h>

#include "tests/faults/hook.hpp"

namespace faults {
namespace {

constexpr char kVerbs[] = "libibverbs.so.1";
constexpr char kRdmacm[] = "librdmacm.so.1";

// The data path's verbs are inline calls through a table. A run uses one driver.
ibv_context_ops driver;

#define HOOK_OPERATION(name, failure)                                           \
  if (table.name) {                                                             \
    table.name = [](auto... arguments) -> decltype(driver.name(arguments...)) { \
      if (must_fail("ibv_" #name, __builtin_return_address(0))) return failure; \
      return driver.name(arguments...);                                         \
    };                                                                          \
  }

void hook_operations(ibv_context_ops& table) {
  driver = table;
  HOOK_OPERATION(alloc_mw, nullptr)
  HOOK_OPERATION(bind_mw, ENOMEM)
  HOOK_OPERATION(post_send, ENOMEM)
  HOOK_OPERATION(post_recv, ENOMEM)
  HOOK_OPERATION(post_srq_recv, ENOMEM)
  HOOK_OPERATION(poll_cq, -1)
  HOOK_OPERATION(req_notify_cq, ENOMEM)
}

}  // namespace

[[gnu::visibility("default")]] ibv_context* hook_open_device(ibv_device*) asm("ibv_open_device");
ibv_context* hook_open_device(ibv_device* device) {
  if (must_fail("ibv_open_device", __builtin_return_address(0))) return nullptr;
  static const auto function = original(kVerbs, "ibv_open_device");
  auto* context = reinterpret_cast<ibv_context*>(function(reinterpret_cast<long>(device)));
  if (context) hook_operations(context->ops);
  return context;
}

HOOK(kVerbs, ibv_get_device_list, 0)
HOOK(kVerbs, ibv_query_device, ENOMEM)
HOOK(kVerbs, ibv_query_pkey, -1)
HOOK(kVerbs, _ibv_query_gid_table, -ENOMEM)
HOOK(kVerbs, ibv_alloc_pd, 0)
HOOK(kVerbs, ibv_reg_mr, 0)
HOOK(kVerbs, ibv_reg_mr_iova2, 0)
HOOK(kVerbs, ibv_create_comp_channel, 0)
HOOK(kVerbs, ibv_create_cq, 0)
HOOK(kVerbs, ibv_resize_cq, ENOMEM)
HOOK(kVerbs, ibv_create_srq, 0)
HOOK(kVerbs, ibv_modify_srq, ENOMEM)
HOOK(kVerbs, ibv_create_qp, 0)
HOOK(kVerbs, ibv_modify_qp, ENOMEM)
HOOK(kVerbs, ibv_query_qp, ENOMEM)
HOOK(kVerbs, ibv_create_ah, 0)
HOOK_IF(true, kVerbs, ibv_get_cq_event, -1, EINTR)
HOOK_IF(true, kVerbs, ibv_get_async_event, -1, EINTR)

HOOK(kRdmacm, rdma_get_devices, 0)
HOOK(kRdmacm, rdma_create_event_channel, 0)
HOOK(kRdmacm, rdma_create_id, -1)
HOOK(kRdmacm, rdma_set_option, -1)
HOOK(kRdmacm, rdma_bind_addr, -1)
HOOK(kRdmacm, rdma_listen, -1)
HOOK(kRdmacm, rdma_resolve_addr, -1)
HOOK(kRdmacm, rdma_resolve_route, -1)
HOOK(kRdmacm, rdma_init_qp_attr, -1)
HOOK(kRdmacm, rdma_connect, -1)
HOOK(kRdmacm, rdma_accept, -1)
HOOK(kRdmacm, rdma_reject, -1)
HOOK(kRdmacm, rdma_establish, -1)
HOOK(kRdmacm, rdma_notify, -1)
HOOK(kRdmacm, rdma_disconnect, -1)
HOOK(kRdmacm, rdma_get_cm_event, -1)

}  // namespace faults
