#include "dapl/providers/soft/wrong_network.hpp"

#include <net/if.h>

#include "dapl/providers/soft/link.hpp"
#include "support/cluster_network.hpp"
#include "support/log.hpp"

namespace dapl::soft {
namespace {

using support::SocketAddress;

// Programs call a host by its name, which may resolve to another network than soft-net's.
void warn_of_other_subnet(const support::HostAddresses& host, const SocketAddress& own,
                          const SocketAddress& remote) {
  const support::InterfaceAddress* neighbour = nullptr;
  for (const support::InterfaceAddress& entry : host.all()) {
    if (!support::Subnet(entry.address, entry.prefix_bits).contains(remote)) continue;
    if (entry.address.same_host(own) || entry.address.same_host(remote)) return;
    neighbour = &entry;
  }
  if (neighbour == nullptr || is_loopback(remote)) return;
  if ((neighbour->flags & IFF_RUNNING) == 0) {
    return support::log_warning(
        "a connect to {} failed, and {}, the link to its network, has no carrier; repair that, or "
        "set DAPL_SOFT_NETWORK to another subnet on every host",
        remote.host(), neighbour->link());
  }
  support::log_warning(
      "a connect to {} failed, and soft-net is on another network, at {}; set "
      "DAPL_SOFT_NETWORK={}/{} on every host",
      remote.host(), own.host(), neighbour->address.host(), neighbour->prefix_bits);
}

}  // namespace

void warn_of_wrong_network(const AdapterAddress& adapter, const SocketAddress& remote) {
  static constinit support::FirstTime first;
  if (!adapter.stands_for_host || !first()) return;
  try {
    const support::HostAddresses host;
    if (!is_loopback(adapter.address)) return warn_of_other_subnet(host, adapter.address, remote);
    // In a job on several hosts, each has told the others to call 127.0.0.1.
    if (host.reach_other_hosts()) support::log_warning("a connect failed: {}", kLoopbackAdvice);
  } catch (const std::exception& shortage) {
    support::log_trace("no advice on a failed connect: {}", shortage.what());
  }
}

}  // namespace dapl::soft
