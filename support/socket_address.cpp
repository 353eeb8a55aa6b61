#include "support/socket_address.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include <array>
#include <cstring>
#include <memory>

#include "support/descriptor.hpp"

namespace support {
namespace {

// Programs copy 16 bytes of an address to their peers, so IPv4 is best; a link-local address
// needs a scope that a peer cannot know, so it is last.
int preference(const SocketAddress& address) {
  if (address.family() == AF_INET) return 3;
  if (address.family() != AF_INET6) return 0;
  return address.is_link_local() ? 1 : 2;
}

void keep_better(SocketAddress& best, const sockaddr* candidate) {
  if (candidate == nullptr) return;
  const SocketAddress address(*candidate);
  if (preference(address) > preference(best)) best = address;
}

SocketAddress address_of_interface(const std::string& name) {
  ifaddrs* list = nullptr;
  checked(getifaddrs(&list), "getifaddrs");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(list, freeifaddrs);
  SocketAddress best;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (name == entry->ifa_name) keep_better(best, entry->ifa_addr);
  }
  return best;
}

SocketAddress address_of_host(const std::string& name) {
  addrinfo* list = nullptr;
  if (getaddrinfo(name.c_str(), nullptr, nullptr, &list) != 0) return {};
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(list, freeaddrinfo);
  SocketAddress best;
  for (const addrinfo* entry = list; entry != nullptr; entry = entry->ai_next) {
    keep_better(best, entry->ai_addr);
  }
  return best;
}

}  // namespace

SocketAddress::SocketAddress(const sockaddr& address) {
  if (address.sa_family != AF_INET && address.sa_family != AF_INET6) return;
  storage_.any.sa_family = address.sa_family;
  std::memcpy(&storage_, &address, size());
}

std::optional<SocketAddress> SocketAddress::parse(std::string_view text) {
  const std::string digits(text);
  SocketAddress address;
  if (inet_pton(AF_INET, digits.c_str(), &address.storage_.v4.sin_addr) == 1) {
    address.storage_.v4.sin_family = AF_INET;
  } else if (inet_pton(AF_INET6, digits.c_str(), &address.storage_.v6.sin6_addr) == 1) {
    address.storage_.v6.sin6_family = AF_INET6;
  } else {
    return std::nullopt;
  }
  return address;
}

std::optional<SocketAddress> SocketAddress::resolve(const std::string& name) {
  SocketAddress address = address_of_interface(name);
  if (address.family() == AF_UNSPEC && if_nametoindex(name.c_str()) == 0) {
    address = address_of_host(name);
  }
  if (address.family() == AF_UNSPEC) return std::nullopt;
  return address;
}

socklen_t SocketAddress::size() const {
  return family() == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in);
}

std::span<const std::uint8_t> SocketAddress::bytes() const {
  if (family() == AF_INET6) return v6().sin6_addr.s6_addr;
  return {reinterpret_cast<const std::uint8_t*>(&v4().sin_addr), sizeof(in_addr)};
}

SocketAddress SocketAddress::with_port(std::uint16_t port) const {
  SocketAddress copy = *this;
  copy.storage_.v4.sin_port = htons(port);
  return copy;
}

bool SocketAddress::is_wildcard() const {
  return family() == AF_INET6 ? IN6_IS_ADDR_UNSPECIFIED(&v6().sin6_addr)
                              : v4().sin_addr.s_addr == htonl(INADDR_ANY);
}

bool SocketAddress::is_link_local() const {
  return family() == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&v6().sin6_addr);
}

bool SocketAddress::same_host(const SocketAddress& other) const {
  if (family() != other.family()) return false;
  return family() == AF_INET6 ? IN6_ARE_ADDR_EQUAL(&v6().sin6_addr, &other.v6().sin6_addr)
                              : v4().sin_addr.s_addr == other.v4().sin_addr.s_addr;
}

std::array<char, INET6_ADDRSTRLEN> SocketAddress::digits() const {
  std::array<char, INET6_ADDRSTRLEN> text{"(no address)"};
  const void* bytes = family() == AF_INET6 ? static_cast<const void*>(&v6().sin6_addr)
                                           : static_cast<const void*>(&v4().sin_addr);
  inet_ntop(family(), bytes, text.data(), text.size());
  return text;
}

}  // namespace support
