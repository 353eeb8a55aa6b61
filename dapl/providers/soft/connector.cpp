#include "dapl/providers/soft/connector.hpp"

#include <ifaddrs.h>

#include "dapl/providers/soft/queue_pair.hpp"
#include "dapl/providers/soft/shm/fabric.hpp"

namespace dapl::soft {
namespace {

using support::SocketAddress;

// As the rdma_cm provider maps them, except that privileged ports move to the top of the range,
// above those that the kernel hands out.
std::uint16_t port_for(DAT_CONN_QUAL qualifier) {
  if (qualifier < 1024) return static_cast<std::uint16_t>(qualifier + 64512);
  return static_cast<std::uint16_t>(qualifier <= 65535 ? qualifier : qualifier % 32001 + 33534);
}

bool is_loopback(const SocketAddress& address) {
  return address.family() == AF_INET ? ntohl(address.v4().sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                                     : IN6_IS_ADDR_LOOPBACK(&address.v6().sin6_addr);
}

bool is_own_address(const SocketAddress& address) {
  if (is_loopback(address)) return true;
  ifaddrs* list = nullptr;
  support::checked(getifaddrs(&list), "getifaddrs");
  bool found = false;
  for (const ifaddrs* entry = list; entry != nullptr && !found; entry = entry->ifa_next) {
    found = entry->ifa_addr != nullptr && SocketAddress(*entry->ifa_addr).same_host(address);
  }
  freeifaddrs(list);
  return found;
}

// With SO_REUSEADDR only a listener is in the way of a bind, which in turn is in nobody's way.
bool nobody_listens_at(const SocketAddress& address) {
  const support::Descriptor probe(socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  return probe && setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
         bind(probe.get(), address.get(), address.size()) == 0;
}

struct BothListeners final : transport::Listener {
  std::unique_ptr<transport::Listener> network;
  std::unique_ptr<transport::Listener> local;
};

}  // namespace

Connector::Connector(const FabricContext& context, Memory& memory)
    : address_(context.address),
      network_(iwarp::open_fabric(context)),
      local_(context.settings.text("DAPL_SOFT_TRANSPORT") == "tcp"
                 ? nullptr
                 : shm::open_fabric(context, memory)) {}

// The TCP port decides who has the qualifier. If the socket's name is taken, clients use TCP.
std::unique_ptr<transport::Listener> Connector::listen(DAT_CONN_QUAL qualifier,
                                                       transport::ListenerObserver& observer) {
  auto both = std::make_unique<BothListeners>();
  both->network = network_->listen(port_for(qualifier), observer);
  if (!both->network) return nullptr;
  if (local_) both->local = local_->listen(port_for(qualifier), observer);
  return both;
}

// Programs name this host by its host name, while a server on loopback listens only there.
SocketAddress Connector::destination(const SocketAddress& remote) const {
  const bool means_own_adapter =
      remote.is_wildcard() || (is_loopback(address_) && !remote.same_host(address_) &&
                               is_own_address(remote) && nobody_listens_at(remote));
  return means_own_adapter ? address_.with_port(remote.port()) : remote;
}

std::unique_ptr<transport::Connection> Connector::connect(transport::QueuePair& pair,
                                                          const transport::ConnectSpec& spec,
                                                          transport::ConnectionObserver& observer) {
  if (spec.remote.family() == AF_UNSPEC) {
    throw Error(failure(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED),
                "the remote address is neither IPv4 nor IPv6");
  }
  const SocketAddress remote = destination(spec.remote.with_port(port_for(spec.qualifier)));
  if (local_) {
    if (auto made = local_->connect(QueuePair::from(pair), remote, spec.data, observer))
      return made;
  }
  return network_->connect(QueuePair::from(pair), remote, spec.data, observer);
}

}  // namespace dapl::soft
