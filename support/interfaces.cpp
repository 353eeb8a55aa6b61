#include "support/interfaces.hpp"

#include <ifaddrs.h>
#include <linux/rtnetlink.h>

#include <algorithm>
#include <bit>
#include <memory>

#include "support/descriptor.hpp"
#include "support/netlink.hpp"

namespace support {
namespace {

using netlink::after;
using netlink::attribute;
using netlink::Bytes;
using netlink::text_at;
using netlink::value_at;

template <typename Selector>
void dump(std::uint16_t table, Selector selector, const netlink::Visitor& visit) {
  netlink::ask(NETLINK_ROUTE, table, NLM_F_DUMP, selector, visit);
}

}  // namespace

std::vector<InterfaceAddress> find_addresses() {
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) {
    throw_if_shortage("getifaddrs");
    return {};
  }
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(list, freeifaddrs);
  std::vector<InterfaceAddress> addresses;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr) continue;
    const SocketAddress address(*entry->ifa_addr);
    if (address.family() == AF_UNSPEC || entry->ifa_netmask == nullptr) continue;
    const SocketAddress mask(*entry->ifa_netmask);
    unsigned bits = 0;
    for (const std::uint8_t byte : mask.bytes()) bits += static_cast<unsigned>(std::popcount(byte));
    addresses.push_back({entry->ifa_name, address, bits, entry->ifa_flags});
  }
  return addresses;
}

std::vector<Link> find_links() {
  std::vector<Link> links;
  dump(RTM_GETLINK, ifinfomsg{}, [&](Bytes message) {
    const Bytes attributes = after(message, sizeof(ifinfomsg));
    links.push_back({text_at(attribute(attributes, IFLA_IFNAME)),
                     text_at(attribute(attribute(attributes, IFLA_LINKINFO), IFLA_INFO_KIND)),
                     static_cast<std::uint32_t>(value_at<ifinfomsg>(message).ifi_index),
                     value_at<std::uint32_t>(attribute(attributes, IFLA_MASTER))});
  });
  return links;
}

std::optional<std::uint32_t> find_default_route(sa_family_t family) {
  rtmsg selector{};
  selector.rtm_family = static_cast<unsigned char>(family);
  std::optional<std::uint32_t> best;
  std::uint32_t best_metric = 0;
  dump(RTM_GETROUTE, selector, [&](Bytes message) {
    const auto route = value_at<rtmsg>(message);
    if (route.rtm_family != family || route.rtm_dst_len != 0 || route.rtm_type != RTN_UNICAST ||
        route.rtm_table != RT_TABLE_MAIN) {
      return;
    }
    const Bytes attributes = after(message, sizeof route);
    const auto metric = value_at<std::uint32_t>(attribute(attributes, RTA_PRIORITY));
    if (best && best_metric <= metric) return;
    const Bytes hops = attribute(attributes, RTA_MULTIPATH);
    best = hops.empty() ? value_at<std::uint32_t>(attribute(attributes, RTA_OIF))
                        : static_cast<std::uint32_t>(value_at<rtnexthop>(hops).rtnh_ifindex);
    best_metric = metric;
  });
  return best;
}

bool looks_like_interface(std::string_view name) {
  constexpr std::string_view kPrefixes[] = {"bond", "em",  "eno", "enp", "enP", "ens",  "eth", "ib",
                                            "ibo",  "ibp", "ibP", "ibs", "mic", "team", "vlan"};
  const std::size_t digit = name.find_first_of("0123456789");
  const bool has_domain = name.find_first_not_of(".0123456789", name.find('.')) != name.npos;
  return digit != std::string_view::npos && !has_domain &&
         std::ranges::count(kPrefixes, name.substr(0, digit)) > 0;
}

}  // namespace support
