#include "dapl/providers/ibverbs/cm/mailbox_address.hpp"
#include "dapl/providers/ibverbs/cm/socket_line.hpp"
#include "tests/catch.hpp"

namespace dapl::ibverbs::cm {
namespace {

constexpr Gid kIpv4Gid{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 192, 0, 2, 7};
constexpr Gid kLinkLocalGid{0xfe, 0x80, 0, 0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8};

TEST_CASE("ucm's address on RoCE is 16 bytes of IPv4 whose port is free") {
  const MailboxAddress mailbox{0, kIpv4Gid, 0xabcdef};
  const support::SocketAddress address = to_ia_address(mailbox);
  CHECK(address.size() == 16);
  CHECK(address.host() == "192.0.2.7");
  CHECK(from_ia_address(address.with_port(0xffff)) == mailbox);
}

TEST_CASE("ucm's address on InfiniBand has the LID as port and the queue pair as flow") {
  const MailboxAddress mailbox{0x1234, kLinkLocalGid, 0x56};
  const support::SocketAddress address = to_ia_address(mailbox);
  CHECK(address.family() == AF_INET6);
  CHECK(address.port() == 0x1234);
  CHECK(ntohl(address.v6().sin6_flowinfo) == 0x56);
  CHECK(from_ia_address(address) == mailbox);
  CHECK(mailbox.identity() == MailboxAddress{0x1234, {}, 0x56});
}

TEST_CASE("ucm's address for an IPv6 GID reads as that address") {
  const MailboxAddress mailbox{0, kLinkLocalGid, 0x56};
  CHECK(to_ia_address(mailbox).host() == "fe80::102:304:506:708");
  CHECK(from_ia_address(to_ia_address(mailbox)) == mailbox);
  CHECK(mailbox.identity() == mailbox);
}

TEST_CASE("a plain IP address names no mailbox") {
  const char* const host = GENERATE("192.0.2.7", "2001:db8::7");
  CHECK(!from_ia_address(support::SocketAddress::resolve(host).value()));
}

TEST_CASE("scm listens 1000 above the qualifier, and never needs a privileged port") {
  const auto [qualifier, own, traditional] = GENERATE(table<DAT_CONN_QUAL, int, int>({
      {45248, 46248, 46248},
      {24, 1024, 1024},
      {23, 65535, 1023},
      {1, 65513, 1001},
      {64535, 65535, 65535},
      {64536, 64512, 64512},
      {65536 + 45248, 46248, 46248},
  }));
  CHECK(ports_of(qualifier).own == own);
  CHECK(ports_of(qualifier).traditional == traditional);
}

}  // namespace
}  // namespace dapl::ibverbs::cm
