// libdaploscm: queue pairs connected by a handshake over TCP.
#include <ifaddrs.h>
#include <net/if.h>

#include "dapl/providers/ibverbs/cm/handshaking_device.hpp"
#include "dapl/providers/ibverbs/cm/socket_listener.hpp"

namespace dapl::ibverbs::cm {
namespace {

// As OpenFabrics DAPL chooses, since programs reach it by host name: the first IPv4 interface that
// is not IPoIB, or else the first that is.
std::optional<support::SocketAddress> default_socket_address() {
  ifaddrs* list = nullptr;
  support::checked(getifaddrs(&list), "getifaddrs");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(list, freeifaddrs);
  std::optional<support::SocketAddress> over_infiniband;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET ||
        (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) {
      continue;
    }
    const support::SocketAddress address(*entry->ifa_addr);
    if (std::string_view(entry->ifa_name).find("ib") == std::string_view::npos) return address;
    if (!over_infiniband) over_infiniband = address;
  }
  return over_infiniband;
}

void require_local(const support::SocketAddress& address) {
  const support::Descriptor probe = open_stream_socket(address.family());
  if (bind(probe.get(), address.get(), address.size()) != 0 && errno == EADDRNOTAVAIL) {
    throw Error(failure(DAT_INVALID_ADDRESS), "DAPL_SCM_NETDEV gives {}, which this host lacks",
                address.host());
  }
}

support::SocketAddress socket_address(const support::Settings& settings) {
  const std::string name(settings.text("DAPL_SCM_NETDEV"));
  if (const auto address =
          name.empty() ? default_socket_address() : support::SocketAddress::resolve(name)) {
    if (!name.empty()) require_local(*address);
    return *address;
  }
  if (name.empty()) {
    throw Error(failure(DAT_INVALID_ADDRESS),
                "scm makes its connections over TCP, and no interface has an IPv4 address: name "
                "one in DAPL_SCM_NETDEV (lo serves one host)");
  }
  throw Error(failure(DAT_INVALID_ADDRESS),
              "DAPL_SCM_NETDEV is \"{}\", which is no interface with an IP address", name);
}

class ScmDevice final : public HandshakingDevice {
 public:
  explicit ScmDevice(const transport::DeviceContext& context)
      : HandshakingDevice(context),
        sockets_{context.loop, context.observer, socket_address(context.settings),
                 std::chrono::milliseconds(context.settings.number("DAPL_SCM_HANDSHAKE_TIME"))} {
    info_.address = sockets_.address;
  }

 private:
  std::unique_ptr<transport::Listener> open_listener(DAT_CONN_QUAL qualifier,
                                                     RequestHandler handler) override {
    return listen_on_socket(sockets_, qualifier, std::move(handler));
  }

  std::unique_ptr<HandshakeLine> open_line(const transport::ConnectSpec& spec) override {
    return std::make_unique<SocketLine>(sockets_, spec.remote, spec.qualifier);
  }

  SocketContext sockets_;
};

std::unique_ptr<transport::Device> open_scm(const transport::DeviceContext& context) {
  return std::make_unique<ScmDevice>(context);
}

}  // namespace
}  // namespace dapl::ibverbs::cm

const dapl::transport::ProviderDescription& dapl::transport::exported_provider() {
  static constexpr ProviderDescription kScm{"SCM", declared_settings::kScm, ibverbs::cm::open_scm};
  return kScm;
}
