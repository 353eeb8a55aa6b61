#include "support/mptcp.hpp"

#include <linux/genetlink.h>
#include <netinet/tcp.h>

#include <cerrno>

#include "support/descriptor.hpp"
#include "support/kernel.hpp"
#include "support/log.hpp"
#include "support/netlink.hpp"

namespace support::mptcp {
namespace {

using netlink::attribute;
using netlink::Bytes;
using netlink::value_at;

// Of <linux/mptcp.h>, which old systems lack.
enum Command : std::uint8_t { kGetAddresses = 3, kGetLimits = 6 };
enum Attribute : std::uint8_t { kEndpoint = 1, kAcceptedAddresses, kSubflows };
enum EndpointAttribute : std::uint8_t { kFamily = 1, kId, kIpv4, kIpv6, kPort, kFlags, kLink };

constexpr const char* kNewerKernel = "use Linux 6.10 or later, or a recent update of 6.1";

template <typename Body>
void ask(std::uint16_t family, int flags, const Body& body, const netlink::Visitor& visit) {
  netlink::ask(NETLINK_GENERIC, family, flags, body,
               [&](Bytes message) { visit(netlink::after(message, sizeof(genlmsghdr))); });
}

void ask_path_manager(Command command, int flags, const netlink::Visitor& visit) {
  const struct {
    genlmsghdr header{CTRL_CMD_GETFAMILY, 1, 0};
    nlattr attribute{sizeof attribute + sizeof name, CTRL_ATTR_FAMILY_NAME};
    char name[12] = "mptcp_pm";
  } question;
  std::uint16_t family = 0;
  ask(GENL_ID_CTRL, 0, question, [&](Bytes attributes) {
    family = value_at<std::uint16_t>(attribute(attributes, CTRL_ATTR_FAMILY_ID));
  });
  if (family != 0) ask(family, flags, genlmsghdr{command, 1, 0}, visit);
}

SocketAddress address_of(Bytes endpoint) {
  const auto port = htons(value_at<std::uint16_t>(attribute(endpoint, kPort)));
  if (value_at<std::uint16_t>(attribute(endpoint, kFamily)) == AF_INET) {
    const sockaddr_in ipv4{AF_INET, port, value_at<in_addr>(attribute(endpoint, kIpv4)), {}};
    return SocketAddress(reinterpret_cast<const sockaddr&>(ipv4));
  }
  const sockaddr_in6 ipv6{AF_INET6, port, 0, value_at<in6_addr>(attribute(endpoint, kIpv6)),
                          value_at<std::uint32_t>(attribute(endpoint, kLink))};
  return SocketAddress(reinterpret_cast<const sockaddr&>(ipv6));
}

Obstacle obstacle_to_sockets(int error) {
  if (error == ENOPROTOOPT) {
    return {"Multipath TCP is turned off", "as root, run `sysctl net.mptcp.enabled=1`"};
  }
  if (error == EPERM || error == EACCES) {
    return {"a security policy forbids Multipath TCP", "let it allow sockets of IPPROTO_MPTCP"};
  }
  return {text("this kernel has no Multipath TCP ({})", errno_text(error)),
          text("{}, with CONFIG_MPTCP", kNewerKernel)};
}

}  // namespace

// Of the options and ioctls that connections need, the keepalive's times came last.
std::optional<Obstacle> find_obstacle() {
  const Descriptor probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, kernel::kIpProtoMptcp));
  if (!probe) {
    throw_if_shortage("socket");
    return obstacle_to_sockets(errno);
  }
  const int seconds = 1;
  kernel::SubflowTable table;
  socklen_t size = sizeof table;
  if (setsockopt(probe.get(), IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds) == 0 &&
      getsockopt(probe.get(), kernel::kSolMptcp, kernel::kMptcpTcpInfo, &table, &size) == 0) {
    return std::nullopt;
  }
  throw_if_shortage("trying Multipath TCP");
  return Obstacle{"this kernel's Multipath TCP is too old to notice a silent peer in time",
                  kNewerKernel};
}

std::vector<PathEndpoint> find_path_endpoints() {
  std::vector<PathEndpoint> endpoints;
  ask_path_manager(kGetAddresses, NLM_F_DUMP, [&](Bytes attributes) {
    const Bytes endpoint = attribute(attributes, kEndpoint);
    endpoints.push_back({address_of(endpoint), value_at<std::uint8_t>(attribute(endpoint, kId)),
                         value_at<std::uint32_t>(attribute(endpoint, kFlags)),
                         value_at<std::uint32_t>(attribute(endpoint, kLink))});
  });
  return endpoints;
}

Limits find_limits() {
  Limits limits;
  ask_path_manager(kGetLimits, 0, [&](Bytes attributes) {
    limits = {value_at<std::uint32_t>(attribute(attributes, kSubflows)),
              value_at<std::uint32_t>(attribute(attributes, kAcceptedAddresses))};
  });
  return limits;
}

}  // namespace support::mptcp
