#include "dapl/providers/ibverbs/cm/mailbox_address.hpp"

#include <algorithm>
#include <bit>

namespace dapl::ibverbs::cm {
namespace {

constexpr std::array<std::uint8_t, 12> kIpv4Prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
// Tells our sin_zero from the zeros of a plain address. The last byte is this layout's version.
constexpr std::array<char, 4> kMailboxMark{'u', 'c', 'm', 1};

// Overlays sockaddr_in. Programs overwrite the port.
struct Ipv4Mailbox {
  sa_family_t family;
  in_port_t unused_port;
  std::array<std::uint8_t, 4> host;
  std::uint32_t big_endian_number;
  std::array<char, 4> mark;
};

}  // namespace

bool is_ipv4(const Gid& gid) {
  return std::equal(kIpv4Prefix.begin(), kIpv4Prefix.end(), gid.begin());
}

support::SocketAddress to_ia_address(const MailboxAddress& mailbox) {
  if (mailbox.lid == 0 && is_ipv4(mailbox.gid)) {
    Ipv4Mailbox address{AF_INET, 0, {}, htonl(mailbox.number), kMailboxMark};
    std::ranges::copy(std::span(mailbox.gid).last(address.host.size()), address.host.begin());
    return support::SocketAddress(std::bit_cast<sockaddr>(address));
  }
  const auto address = std::bit_cast<sockaddr_in6>(encode_address({.family = AF_INET6,
                                                                   .lid = mailbox.lid,
                                                                   .number = mailbox.number,
                                                                   .gid = mailbox.gid,
                                                                   .type = PairType::Datagram}));
  return support::SocketAddress(reinterpret_cast<const sockaddr&>(address));
}

std::optional<MailboxAddress> from_ia_address(const support::SocketAddress& address) {
  MailboxAddress mailbox;
  if (address.family() == AF_INET6) {
    const PairAddress pair = decode_address(std::bit_cast<AddressField>(address.v6()));
    mailbox = {pair.lid, pair.gid, pair.number};
  } else if (const auto ipv4 = std::bit_cast<Ipv4Mailbox>(address.v4());
             ipv4.mark == kMailboxMark) {
    std::ranges::copy(ipv4.host, std::ranges::copy(kIpv4Prefix, mailbox.gid.begin()).out);
    mailbox.number = ntohl(ipv4.big_endian_number);
  }
  if (mailbox.number == 0 || mailbox.number > kLargestPairNumber) return std::nullopt;
  return mailbox;
}

}  // namespace dapl::ibverbs::cm
