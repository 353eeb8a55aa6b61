#include "support/interfaces.hpp"

#include <ifaddrs.h>
#include <linux/rtnetlink.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <functional>
#include <memory>
#include <span>

#include "support/descriptor.hpp"

namespace support {
namespace {

using Bytes = std::span<const char>;

// Zeros stand for what `bytes` lacks.
template <typename Value>
Value value_at(Bytes bytes) {
  Value value{};
  std::copy_n(bytes.begin(), std::min(bytes.size(), sizeof value), reinterpret_cast<char*>(&value));
  return value;
}

std::string text_at(Bytes bytes) { return {bytes.begin(), std::ranges::find(bytes, '\0')}; }

Bytes after(Bytes bytes, std::size_t size) {
  return bytes.subspan(std::min<std::size_t>(NLMSG_ALIGN(size), bytes.size()));
}

Bytes attribute(Bytes attributes, unsigned type) {
  for (;;) {
    const auto header = value_at<rtattr>(attributes);
    if (header.rta_len < sizeof header || header.rta_len > attributes.size()) return {};
    if ((header.rta_type & ~unsigned{NLA_F_NESTED}) == type) {
      return after(attributes.first(header.rta_len), sizeof header);
    }
    attributes = after(attributes, header.rta_len);
  }
}

// Gives `visit` the body of each message of a table that the kernel dumps.
template <typename Selector>
void dump(std::uint16_t table, Selector selector, const std::function<void(Bytes)>& visit) {
  struct {
    nlmsghdr header;
    Selector selector;
  } request{{sizeof request, table, NLM_F_REQUEST | NLM_F_DUMP, 0, 0}, selector};
  const Descriptor kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_ROUTE));
  if (!kernel || send(kernel.get(), &request, sizeof request, 0) < 0) {
    return throw_if_shortage("asking about the network");
  }
  // The most that the kernel puts in one datagram of a dump.
  std::vector<char> buffer(32768);
  for (;;) {
    const ssize_t size = TEMP_FAILURE_RETRY(recv(kernel.get(), buffer.data(), buffer.size(), 0));
    if (size < 0) return throw_if_shortage("asking about the network");
    Bytes rest(buffer.data(), static_cast<std::size_t>(size));
    do {
      const auto header = value_at<nlmsghdr>(rest);
      if (header.nlmsg_type < NLMSG_MIN_TYPE || header.nlmsg_len < sizeof header ||
          header.nlmsg_len > rest.size()) {
        return;
      }
      visit(after(rest.first(header.nlmsg_len), sizeof header));
      rest = after(rest, header.nlmsg_len);
    } while (!rest.empty());
  }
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
