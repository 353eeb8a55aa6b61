#include "tools/datinfo/mtu.hpp"

#ifdef DATINFO_HAS_VERBS

#include <dlfcn.h>
#include <infiniband/verbs.h>

#include <memory>
#include <span>

namespace datinfo {
namespace {

// Loaded on demand, since datinfo must also run on a host without rdma-core.
struct Libibverbs {
  template <typename Signature>
  Signature* find(const char* name) const {
    return library ? reinterpret_cast<Signature*>(dlvsym(library, name, "IBVERBS_1.1")) : nullptr;
  }

  using QueryPort = int(ibv_context*, std::uint8_t, ibv_port_attr*);
  void* library = dlopen("libibverbs.so.1", RTLD_NOW);
  decltype(&ibv_get_device_list) list = find<decltype(ibv_get_device_list)>("ibv_get_device_list");
  decltype(&ibv_free_device_list) free_list =
      find<decltype(ibv_free_device_list)>("ibv_free_device_list");
  decltype(&ibv_open_device) open = find<decltype(ibv_open_device)>("ibv_open_device");
  decltype(&ibv_close_device) close = find<decltype(ibv_close_device)>("ibv_close_device");
  QueryPort* query_port = find<QueryPort>("ibv_query_port");
};

}  // namespace

void add_mtu(const dat::Port& port, Item& item) {
  static const Libibverbs verbs;
  if (verbs.list == nullptr) {
    item.add("problem", "libibverbs.so.1 does not load");
    item.add("remedy", "install rdma-core's libibverbs and librdmacm");
    return;
  }
  int count = 0;
  const std::unique_ptr<ibv_device*, decltype(verbs.free_list)> devices(verbs.list(&count),
                                                                        verbs.free_list);
  for (ibv_device* device : std::span(devices.get(), devices ? count : 0)) {
    if (port.device != device->name) continue;
    const std::unique_ptr<ibv_context, decltype(verbs.close)> context(verbs.open(device),
                                                                      verbs.close);
    const auto number = static_cast<std::uint8_t>(std::stoi(port.number));
    ibv_port_attr attributes{};
    if (context && verbs.query_port(context.get(), number, &attributes) == 0) {
      item.add("mtu", 128 << attributes.active_mtu);
      return;
    }
  }
  item.add("problem", "libibverbs cannot open the device");
  item.add("remedy", "install ibverbs-providers, and make /dev/infiniband accessible");
}

}  // namespace datinfo

#else

void datinfo::add_mtu(const dat::Port& /*port*/, Item& /*item*/) {}

#endif
