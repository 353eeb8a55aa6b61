#include "tests/dapltest/area.hpp"

#include "tools/common/pattern.hpp"

namespace dapltest {

Area::Area(const Operation& operation, Side side, const client::Buffer& buffer, std::size_t offset)
    : operation_(operation),
      name_(operation.describe()),
      initiates_(operation.initiator == side),
      buffer_(buffer),
      offset_(offset) {
  for (std::size_t segment = 0; segment < operation.segments && operation.bytes() > 0; ++segment) {
    segments_.push_back(buffer.segment(offset_of(segment), operation.segment_size));
  }
}

std::size_t Area::offset_of(std::size_t segment) const {
  const bool listed = initiates_ || is_receive();
  return offset_ + (listed ? operation_.segments - 1 - segment : segment) * operation_.segment_size;
}

void Area::post(const client::Endpoint& endpoint, const client::RemoteBuffer& peer,
                std::uint64_t cookie) const {
  const client::Segments local{std::span(segments_)};
  if (is_receive()) return endpoint.receive(local, cookie);
  const DAT_RMR_TRIPLET remote = peer.segment(offset_, operation_.bytes());
  switch (operation_.transfer) {
    case Transfer::Send: return endpoint.send(local, cookie);
    case Transfer::Read: return endpoint.read(local, remote, cookie);
    case Transfer::Write: return endpoint.write(local, remote, cookie);
  }
}

void Area::fill(std::uint64_t stream, std::uint64_t iteration) const {
  for (std::size_t segment = 0; segment < operation_.segments; ++segment) {
    client::Pattern{stream, iteration, offset_, segment}.fill(
        buffer_.bytes(offset_of(segment), operation_.segment_size));
  }
}

void Area::verify(std::uint64_t stream, std::uint64_t iteration) const {
  for (std::size_t segment = 0; segment < operation_.segments; ++segment) {
    client::Pattern{stream, iteration, offset_, segment}.verify(
        buffer_.bytes(offset_of(segment), operation_.segment_size), name_.c_str());
  }
}

}  // namespace dapltest
