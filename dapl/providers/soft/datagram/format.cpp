#include "dapl/providers/soft/datagram/format.hpp"

#include <algorithm>
#include <cstring>

namespace dapl::soft::datagram {

Gid gid_of(const support::SocketAddress& address) {
  Gid gid{};
  if (address.family() == AF_INET) gid[10] = gid[11] = 0xff;
  std::ranges::copy_backward(address.bytes(), gid.end());
  return gid;
}

support::SocketAddress address_of(const Gid& gid) {
  sockaddr_in6 v6{};
  v6.sin6_family = AF_INET6;
  std::memcpy(&v6.sin6_addr, gid.data(), gid.size());
  if (!IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr)) {
    return support::SocketAddress(reinterpret_cast<const sockaddr&>(v6));
  }
  sockaddr_in v4{};
  v4.sin_family = AF_INET;
  std::memcpy(&v4.sin_addr, &gid[gid.size() - sizeof v4.sin_addr], sizeof v4.sin_addr);
  return support::SocketAddress(reinterpret_cast<const sockaddr&>(v4));
}

std::optional<Card> Card::decode(transport::PrivateData bytes) {
  if (bytes.size() != sizeof(Card)) return std::nullopt;
  Card card;
  std::memcpy(&card, bytes.data(), sizeof card);
  if (card.magic != kMagic || card.data_size > card.data.size()) return std::nullopt;
  return card;
}

Card Card::busy() {
  Card card;
  card.purpose = Purpose::Busy;
  return card;
}

void Card::set_program_data(transport::PrivateData given) {
  data_size = static_cast<std::uint16_t>(std::min(given.size(), data.size()));
  std::copy_n(given.begin(), data_size.value(), data.begin());
}

}  // namespace dapl::soft::datagram
