#include "support/cluster_network.hpp"

#include <net/if.h>

#include <algorithm>
#include <charconv>
#include <tuple>

namespace support {
namespace {

// IFF_LOWER_UP, whose header clashes with <net/if.h>. IFF_RUNNING follows it up to a second later.
constexpr unsigned kHasCarrier = 1U << 16;

// RFC 1918 and RFC 4193.
bool is_private(const SocketAddress& address) {
  constexpr std::string_view kPrivate[] = {"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16",
                                           "fc00::/7"};
  return std::ranges::any_of(kPrivate, [&](std::string_view text) {
    const std::optional<Subnet> subnet = Subnet::parse(text);
    return subnet && subnet->contains(address);
  });
}

// What container runtimes, their network plugins and libvirt call the host's end of their networks.
bool has_runtime_name(std::string_view name) {
  constexpr std::string_view kPrefixes[] = {
      "cbr",   "cilium_", "cni", "docker",       "flannel", "incusbr", "kube-",        "lxcbr",
      "lxdbr", "podman",  "sbr", "nodelocaldns", "tunl",    "virbr",   "vxlan.calico", "weave"};
  constexpr std::string_view kDockerNetwork = "br-";
  constexpr std::size_t kDockerIdDigits = 12;
  if (name.starts_with(kDockerNetwork) && name.size() == kDockerNetwork.size() + kDockerIdDigits &&
      name.find_first_not_of("0123456789abcdef", kDockerNetwork.size()) == name.npos) {
    return true;
  }
  return std::ranges::any_of(kPrefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

// A bridge that has a real port is how many hosts reach their own network.
bool joins_only_guests(const Link& link, const std::vector<Link>& links) {
  return link.kind == "bridge" && std::ranges::none_of(links, [&](const Link& port) {
           return port.master == link.index && port.kind != "veth" && port.kind != "tun" &&
                  port.kind != "dummy";
         });
}

const std::uint8_t* bytes_of(const SocketAddress& address) {
  return address.family() == AF_INET ? reinterpret_cast<const std::uint8_t*>(&address.v4().sin_addr)
                                     : address.v6().sin6_addr.s6_addr;
}

}  // namespace

std::optional<Subnet> Subnet::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  if (slash == text.npos) return std::nullopt;
  const std::optional<SocketAddress> base = SocketAddress::parse(text.substr(0, slash));
  Subnet subnet;
  const char* const end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data() + slash + 1, end, subnet.bits_);
  if (!base || error != std::errc() || rest != end ||
      subnet.bits_ > (base->family() == AF_INET ? 32U : 128U)) {
    return std::nullopt;
  }
  subnet.base_ = *base;
  return subnet;
}

bool Subnet::contains(const SocketAddress& address) const {
  if (address.family() != base_.family()) return false;
  for (unsigned bit = 0; bit < bits_; ++bit) {
    const unsigned difference = bytes_of(address)[bit / 8] ^ bytes_of(base_)[bit / 8];
    if ((difference & (0x80U >> bit % 8)) != 0) return false;
  }
  return true;
}

std::vector<InterfaceAddress> outward_addresses() {
  std::vector<InterfaceAddress> addresses = find_addresses();
  std::erase_if(addresses, [](const InterfaceAddress& entry) {
    return (entry.flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP || entry.address.is_link_local() ||
           has_runtime_name(entry.interface);
  });
  if (addresses.empty()) return addresses;

  const std::vector<Link> links = find_links();
  const std::optional<std::uint32_t> routes[] = {find_default_route(AF_INET),
                                                 find_default_route(AF_INET6)};
  // Programs copy 16 bytes of an address to their peers, so IPv4 is best.
  using Rank = std::tuple<bool, bool, bool, std::size_t>;
  std::vector<Rank> ranks;
  for (std::size_t position = 0; position < addresses.size(); ++position) {
    const auto& [label, address, flags] = addresses[position];
    const auto link = std::ranges::find(links, label.substr(0, label.find(':')), &Link::name);
    const bool is_ipv6 = address.family() == AF_INET6;
    const bool is_default = link != links.end() && routes[is_ipv6 ? 1 : 0] == link->index;
    if (link != links.end() && !is_default && joins_only_guests(*link, links)) continue;
    ranks.emplace_back((flags & kHasCarrier) == 0, is_ipv6, !is_default, position);
  }
  std::ranges::sort(ranks);
  std::vector<InterfaceAddress> ranked;
  ranked.reserve(ranks.size());
  for (const Rank& rank : ranks) ranked.push_back(addresses[std::get<std::size_t>(rank)]);
  return ranked;
}

std::optional<SocketAddress> private_address() {
  for (const InterfaceAddress& entry : outward_addresses()) {
    if (is_private(entry.address)) return entry.address;
  }
  return std::nullopt;
}

std::optional<SocketAddress> address_in(const Subnet& subnet) {
  // A wide subnet may hold a container bridge too.
  for (const auto find : {outward_addresses, find_addresses}) {
    for (const InterfaceAddress& entry : find()) {
      if ((entry.flags & IFF_UP) != 0 && subnet.contains(entry.address)) return entry.address;
    }
  }
  return std::nullopt;
}

}  // namespace support
