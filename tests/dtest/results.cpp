#include "tests/dtest/results.hpp"

#include "tools/common/markers.hpp"

namespace dtest {
namespace {

double microseconds_each(const StreamResult& stream) {
  return stream.seconds * 1e6 / static_cast<double>(stream.transfers);
}

double megabytes_a_second(const StreamResult& stream) {
  return static_cast<double>(stream.size) / microseconds_each(stream);
}

}  // namespace

void report_writes(const StreamResult& writes) {
  client::say(
      "{}: RDMA write ({}-direction): Total={:6.2f} usec, itime={:6.2f} us, poll={}, {} x {}, "
      "{:4.2f} MB/sec",
      client::pid(), writes.one_way ? "uni" : "bi", writes.seconds * 1e6, microseconds_each(writes),
      writes.empty_polls, writes.transfers, writes.size, megabytes_a_second(writes));
}

void report_read_rate(const StreamResult& reads) {
  client::say("RDMA read, {}: {} x {} bytes, {:.2f} MB/s", reads.one_way ? "one way" : "both ways",
              reads.one_way ? reads.transfers : reads.transfers / 2, reads.size,
              megabytes_a_second(reads));
}

void report_read_times(const StreamResult& reads) {
  client::say("{}: RDMA read:   Total={:10.2f} usec,   {} bursts, itime={:10.2f} usec, pc={}",
              client::pid(), reads.seconds * 1e6, reads.transfers, microseconds_each(reads),
              reads.empty_polls);
}

void report_ping_pong(const char* kind, std::uint64_t rounds, std::size_t size, double seconds) {
  const double one_way = seconds * 1e6 / static_cast<double>(2 * rounds);
  client::say("{}: {} PingPong: ({} x {}) Total {:6.2f} us: latency {:3.2f} us, BW {:4.2f} MB/s",
              client::pid(), kind, rounds, size, seconds * 1e6, one_way,
              static_cast<double>(size) / one_way);
}

}  // namespace dtest
