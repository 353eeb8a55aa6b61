// Where a ucm IA takes connection messages, and how that appears to programs.
#pragma once

#include <compare>
#include <optional>

#include "dapl/providers/ibverbs/cm/message.hpp"
#include "support/socket_address.hpp"

namespace dapl::ibverbs::cm {

struct MailboxAddress {
  std::uint16_t lid = 0;  // 0 on Ethernet
  Gid gid{};
  std::uint32_t number = 0;

  // Without the GID where there is a LID, since programs and peers may then leave it out.
  MailboxAddress identity() const { return {lid, lid == 0 ? gid : Gid{}, number}; }
  auto operator<=>(const MailboxAddress&) const = default;  // NOLINT(modernize-use-nullptr)
};

// The address of a ucm IA. For an IPv4 GID it is a sockaddr_in that has the mailbox's number in
// sin_zero. Otherwise it is OpenFabrics DAPL's: a PairAddress that calls itself AF_INET6.
support::SocketAddress to_ia_address(const MailboxAddress& mailbox);
// None if it names no mailbox.
std::optional<MailboxAddress> from_ia_address(const support::SocketAddress& address);

// Whether it is ::ffff:a.b.c.d, as the GID of an IPv4 address is.
bool is_ipv4(const Gid& gid);

}  // namespace dapl::ibverbs::cm
