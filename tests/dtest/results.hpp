// dtest's figures, in the lines and fields where scripts for OpenFabrics DAPL's dtest look for
// them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace dtest {

struct StreamResult {
  // Of both sides together, unless one way.
  std::uint64_t transfers = 0;
  std::size_t size = 0;
  bool one_way = false;
  double seconds = 0;
  std::uint64_t empty_polls = 0;
};

void report_writes(const StreamResult& writes);
void report_read_rate(const StreamResult& reads);
void report_read_times(const StreamResult& reads);
// `kind` is "Message" or "RDMA write".
void report_ping_pong(const char* kind, std::uint64_t rounds, std::size_t size, double seconds);

}  // namespace dtest
