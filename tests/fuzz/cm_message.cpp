// Any bytes as a connection message of scm or ucm. What decodes must encode to the same message.
#include <cstdlib>

#include "dapl/providers/ibverbs/cm/message.hpp"

namespace cm = dapl::ibverbs::cm;

namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

void check_decoded(const cm::Decoded& decoded, std::size_t input_size) {
  if (!decoded.message) return;
  require(decoded.fault.empty() && decoded.size <= input_size);
  require(decoded.size >= cm::kPrefixSize && decoded.size <= cm::kMaxMessageSize);
  if (decoded.size == cm::kPrefixSize) return;
  std::array<std::byte, cm::kMaxMessageSize> wire{};
  const std::size_t size = cm::encode(*decoded.message, wire);
  require(cm::decode_datagram(cm::Bytes(wire).first(size)).message == decoded.message);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const cm::Bytes input = std::as_bytes(std::span(data, size));
  const cm::Decoded from_socket = cm::decode_stream(input);
  check_decoded(from_socket, size);
  // A socket's buffer holds one message, so a full one must get a verdict.
  require(size < cm::kMaxMessageSize || from_socket.message || !from_socket.fault.empty());

  const cm::Decoded from_datagram = cm::decode_datagram(input);
  check_decoded(from_datagram, size);
  require(from_datagram.message || !from_datagram.fault.empty());
  return 0;
}
