#include "dapl/providers/rdmacm/interface.hpp"

#include <net/if.h>

#include <charconv>
#include <string>

#include "dapl/transport/error.hpp"
#include "support/descriptor.hpp"
#include "support/interfaces.hpp"

namespace dapl::rdmacm {
namespace {

using support::SocketAddress;

constexpr DAT_RETURN kNoSuchInterface = failure(DAT_INVALID_ADDRESS);
constexpr std::string_view kByPosition = "rdma_dev";

std::optional<Interface> bind_to(EventChannel& channel, const SocketAddress& address) {
  Interface interface { address.with_port(0), channel.create_id(nullptr, RDMA_PS_UDP) };
  // A wildcard or loopback address binds too, but to no device.
  if (rdma_bind_addr(interface.anchor.get(), interface.address.get()) != 0 ||
      interface.anchor->verbs == nullptr) {
    return std::nullopt;
  }
  return interface;
}

Interface find_by_position(EventChannel& channel, std::string_view name, unsigned position) {
  const std::unique_ptr<struct if_nameindex, decltype(&if_freenameindex)> list(if_nameindex(),
                                                                               if_freenameindex);
  if (!list) support::throw_errno("if_nameindex");
  unsigned seen = 0;
  for (const struct if_nameindex* entry = list.get(); entry->if_index != 0; ++entry) {
    const std::optional<SocketAddress> address = SocketAddress::resolve(entry->if_name);
    if (!address || address->is_link_local()) continue;
    std::optional<Interface> interface = bind_to(channel, *address);
    if (interface && seen++ == position) return std::move(*interface);
  }
  throw Error(kNoSuchInterface,
              "there is no {}: the count starts at 0, and this host's RDMA interfaces with an "
              "address number {}",
              name, seen);
}

SocketAddress address_of(const std::string& name) {
  const bool is_interface = if_nametoindex(name.c_str()) != 0;
  // A dat.conf lists many interfaces that a host lacks, and programs try them in turn.
  if (!is_interface && support::looks_like_interface(name)) {
    throw Error(kNoSuchInterface, "there is no interface \"{}\"", name);
  }
  if (const std::optional<SocketAddress> address = SocketAddress::resolve(name)) return *address;
  if (is_interface) throw Error(kNoSuchInterface, "the interface {} has no IP address", name);
  throw Error(kNoSuchInterface, "\"{}\" is no interface, address or host name", name);
}

}  // namespace

Interface find_interface(EventChannel& channel, std::string_view parameters) {
  const std::string name(parameters.substr(0, parameters.find(' ')));
  if (name.starts_with(kByPosition)) {
    unsigned position = 0;
    const char* const end = name.data() + name.size();
    const auto [rest, error] = std::from_chars(name.data() + kByPosition.size(), end, position);
    if (error == std::errc() && rest == end) return find_by_position(channel, name, position);
  }
  const SocketAddress address = address_of(name);
  if (std::optional<Interface> interface = bind_to(channel, address)) return std::move(*interface);
  throw Error(
      kNoSuchInterface,
      "no RDMA device has the address of {} ({}); \"rdma link\" shows which interfaces have "
      "one, and the interface must be up",
      name, address.host());
}

}  // namespace dapl::rdmacm
