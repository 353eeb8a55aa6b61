#include "support/cluster_network.hpp"

#include <net/if.h>

#include <algorithm>
#include <charconv>
#include <tuple>

namespace support {
namespace {

// IFF_LOWER_UP, whose header clashes with <net/if.h>. IFF_RUNNING follows it up to a second later.
constexpr unsigned kHasCarrier = 1U << 16;

bool is_in(const SocketAddress& address, std::initializer_list<std::string_view> subnets) {
  return std::ranges::any_of(subnets, [&](std::string_view text) {
    const std::optional<Subnet> subnet = Subnet::parse(text);
    return subnet && subnet->contains(address);
  });
}

// RFC 1918, and RFC 4193.
bool is_private(const SocketAddress& address) {
  return is_in(address, {"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"});
}

bool is_prefix_and_id(std::string_view name, std::string_view prefix, std::size_t least_digits) {
  return name.starts_with(prefix) && name.size() >= prefix.size() + least_digits &&
         name.find_first_not_of("0123456789abcdef", prefix.size()) == name.npos;
}

// What container runtimes, their network plugins and hypervisors call the host's end of a network.
bool has_gateway_name(std::string_view name) {
  constexpr std::string_view kPrefixes[] = {
      "antrea-", "cali", "cbr",   "cilium_",  "cni",          "docker", "flannel", "incusbr",
      "kube-",   "lxc",  "lxdbr", "mpqemubr", "nodelocaldns", "ovn-",   "podman",  "tunl",
      "vboxnet", "ve-",  "virbr", "vmnet",    "vxlan.calico", "vz-",    "weave"};
  return is_prefix_and_id(name, "br-", 12) || is_prefix_and_id(name, "veth", 7) ||
         std::ranges::any_of(kPrefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

// For an interface without the default route. A bridge that has a real port is how many hosts
// reach their own network, and some clouds give real adapters an address without a subnet.
bool has_gateway_shape(const InterfaceAddress& entry, const Link& link,
                       const std::vector<Link>& links) {
  const auto leads_to_guest = [](const Link& port) {
    return port.kind == "veth" || port.kind == "tun" || port.kind == "dummy";
  };
  if (link.kind == "bridge") {
    return std::ranges::all_of(
        links, [&](const Link& port) { return port.master != link.index || leads_to_guest(port); });
  }
  const bool is_tap = link.kind == "tun" && (entry.flags & IFF_POINTOPOINT) == 0;
  return is_tap || (leads_to_guest(link) && entry.prefix_bits == 8 * entry.address.bytes().size());
}

bool may_lead_outward(const InterfaceAddress& entry) {
  return (entry.flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP && !has_gateway_name(entry.interface) &&
         !is_in(entry.address, {"169.254.0.0/16", "fe80::/10"});
}

}  // namespace

std::optional<Subnet> Subnet::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  if (slash == text.npos) return std::nullopt;
  const std::optional<SocketAddress> base = SocketAddress::parse(text.substr(0, slash));
  unsigned bits = 0;
  const char* const end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data() + slash + 1, end, bits);
  if (!base || error != std::errc() || rest != end || bits > 8 * base->bytes().size()) {
    return std::nullopt;
  }
  return Subnet(*base, bits);
}

bool Subnet::contains(const SocketAddress& address) const {
  if (address.family() != base_.family()) return false;
  for (unsigned bit = 0; bit < bits_; ++bit) {
    const unsigned difference = address.bytes()[bit / 8] ^ base_.bytes()[bit / 8];
    if ((difference & (0x80U >> bit % 8)) != 0) return false;
  }
  return true;
}

HostAddresses::HostAddresses() : all_(find_addresses()) {
  if (std::ranges::none_of(all_, may_lead_outward)) return;
  const std::vector<Link> links = find_links();
  const std::optional<std::uint32_t> ipv4_route = find_default_route(AF_INET);
  const std::optional<std::uint32_t> ipv6_route = find_default_route(AF_INET6);
  using Rank = std::tuple<bool, bool, bool, std::size_t>;
  std::vector<Rank> ranks;
  for (std::size_t position = 0; position < all_.size(); ++position) {
    const InterfaceAddress& entry = all_[position];
    if (!may_lead_outward(entry)) continue;
    const auto link = std::ranges::find(links, entry.link(), &Link::name);
    const bool is_ipv6 = entry.address.family() == AF_INET6;
    const bool is_default =
        link != links.end() && (is_ipv6 ? ipv6_route : ipv4_route) == link->index;
    if (link != links.end() && !is_default && has_gateway_shape(entry, *link, links)) continue;
    ranks.emplace_back((entry.flags & kHasCarrier) == 0, is_ipv6, !is_default, position);
  }
  std::ranges::sort(ranks);
  for (const Rank& rank : ranks) outward_.push_back(all_[std::get<std::size_t>(rank)]);
}

bool HostAddresses::has_ipv4() const {
  return std::ranges::any_of(
      outward_, [](const InterfaceAddress& entry) { return entry.address.family() == AF_INET; });
}

// Many programs pass on only 16 bytes of an address, too few for IPv6.
std::optional<SocketAddress> HostAddresses::private_address() const {
  const sa_family_t family = has_ipv4() ? AF_INET : AF_INET6;
  for (const InterfaceAddress& entry : outward_) {
    if (entry.address.family() == family && is_private(entry.address)) return entry.address;
  }
  return std::nullopt;
}

std::vector<InterfaceAddress> HostAddresses::one_for_each_link() const {
  const sa_family_t family = has_ipv4() ? AF_INET : AF_INET6;
  const bool private_only = private_address().has_value();
  std::vector<InterfaceAddress> chosen;
  for (const InterfaceAddress& entry : outward_) {
    if (entry.address.family() == family && (!private_only || is_private(entry.address)) &&
        std::ranges::count(chosen, entry.link(), &InterfaceAddress::link) == 0) {
      chosen.push_back(entry);
    }
  }
  return chosen;
}

std::optional<SocketAddress> HostAddresses::address_in(const Subnet& subnet) const {
  for (const InterfaceAddress& entry : outward_) {
    if (subnet.contains(entry.address)) return entry.address;
  }
  // A wider subnet holds loopback or a gateway only by chance.
  for (const InterfaceAddress& entry : all_) {
    if ((entry.flags & IFF_UP) != 0 && subnet.bits() >= entry.prefix_bits &&
        subnet.contains(entry.address)) {
      return entry.address;
    }
  }
  return std::nullopt;
}

}  // namespace support
