// The bytes of datagrams, and of the handshakes of the connections that carry them.
#pragma once

#include <array>
#include <boost/endian/arithmetic.hpp>
#include <optional>

#include "dapl/providers/soft/link.hpp"

namespace dapl::soft::datagram {

inline constexpr std::uint32_t kMaxPayload = 4096;

// Starts each send on a carrier. The payload follows.
struct Label {
  static constexpr std::uint32_t kSolicited = 0x1;

  boost::endian::big_uint32_t queue_pair;
  boost::endian::big_uint32_t flags;
};

// An IP address as RoCE makes a GID of it.
using Gid = std::array<std::uint8_t, 16>;
Gid gid_of(const support::SocketAddress& address);
support::SocketAddress address_of(const Gid& gid);

// The 40 bytes that a receive gets before the payload: InfiniBand's global route header.
struct RouteHeader {
  boost::endian::big_uint32_t version_and_flow = 6U << 28;
  boost::endian::big_uint16_t payload_length;
  std::uint8_t next_header = 0x1b;
  std::uint8_t hop_limit = 64;
  Gid source;
  Gid destination;
};
static_assert(sizeof(RouteHeader) == 40);

enum class Purpose : std::uint8_t {
  Resolve = 1,  // a program's request, to a service point
  Redial,       // a request to a hub's own listener
  Accept,
  Busy,  // a rejection: descriptors are short just now, so call again
};

// The private data of a carrier's handshake. It is longer than a program's can be.
struct Card {
  static constexpr std::uint64_t kMagic = 0x4441'545f'5544'0001;  // "DAT_UD", and the version

  // Empty unless `bytes` is a well-formed one.
  static std::optional<Card> decode(transport::PrivateData bytes);
  static Card busy();

  transport::PrivateData bytes() const { return std::as_bytes(std::span(this, 1)); }
  transport::PrivateData program_data() const { return {data.data(), data_size}; }
  void set_program_data(transport::PrivateData given);

  boost::endian::big_uint64_t magic = kMagic;
  boost::endian::big_uint64_t hub = 0;  // the sender's id
  // What a hub's own listener asks for. A resolution tells the sender's; a redial shows the
  // receiver's.
  boost::endian::big_uint64_t ticket = 0;
  Gid address{};  // of the sender's own listener
  boost::endian::big_uint16_t port = 0;
  boost::endian::big_uint32_t queue_pair = 0;
  Purpose purpose{};
  boost::endian::big_uint16_t data_size = 0;
  std::array<std::byte, kPrivateDataLimit> data{};
};
static_assert(alignof(Card) == 1 && sizeof(Card) > kPrivateDataLimit &&
              sizeof(Card) <= kHandshakeDataLimit);

}  // namespace dapl::soft::datagram
