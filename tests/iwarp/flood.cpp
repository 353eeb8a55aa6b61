#include "flood.hpp"

#include <vector>

#include "tools/common/pattern.hpp"

namespace iwarp_test {
namespace {

constexpr unsigned kSlots = 16;
constexpr std::size_t kSlotSize = 512 << 10;
// Each area has kSlots slots.
enum Area : unsigned { kSource, kWritten, kReceived, kFetched };
constexpr std::size_t kCounter = kSlots * kSlotSize - 8;
constexpr std::size_t kOldValues = kCounter - 8 * kSlots;

class Flood {
 public:
  Flood(Side& side, const client::RemoteBuffer& peer, bool first, FloodShape shape)
      : side_(side), peer_(peer), shape_(shape), expected_(2 * kSlotSize) {
    client::Pattern{first}.fill(side.memory.bytes(0, expected_.size()));
    client::Pattern{!first}.fill(expected_);
  }

  void run() {
    // With one receive fewer than slots, order alone keeps a write off a slot not yet checked.
    for (unsigned round = 0; round < kSlots - 1; ++round) post_receive(round);
    for (unsigned round = 0; round < kSlots; ++round) post_requests(round);
    for (unsigned left = 2 * shape_.rounds; left != 0; --left) {
      const auto done = client::transfer(side_.transfers.complete("the flood", 3 * kLimit));
      const auto round = static_cast<unsigned>(done.user_cookie.as_64 / 2);
      if (done.user_cookie.as_64 % 2 == 0) {
        if (done.transfered_length != length(round)) client::fail("wrong length in {}", round);
        verify(kWritten, round);
        verify(kReceived, round);
        post_receive(round + kSlots - 1);
      } else {
        verify(kFetched, round);
        std::uint64_t count = 0;
        std::memcpy(&count, side_.memory.data() + old_value(round), sizeof count);
        if (count != round) client::fail("the counter was {} in round {}", count, round);
        post_requests(round + kSlots);
      }
    }
  }

 private:
  static std::size_t slot(Area area, unsigned round) {
    return (area * kSlots + round % kSlots) * kSlotSize;
  }
  static std::size_t old_value(unsigned round) { return kOldValues + 8 * (round % kSlots); }
  static std::size_t start(unsigned round) { return round * 4099U % kSlotSize; }
  std::size_t length(unsigned round) const {
    const unsigned any = (round + 1) * 2654435761U >> 7;
    return 2 + any % (round % 3 == 0 ? 100 : shape_.longest - 1);
  }

  void post_receive(unsigned round) const {
    if (round >= shape_.rounds) return;
    side_.endpoint.receive(side_.memory.segment(slot(kReceived, round), kSlotSize), 2 * round);
  }

  void post_requests(unsigned round) const {
    if (round >= shape_.rounds) return;
    const std::size_t size = length(round);
    const auto halves = [&](std::size_t offset) {
      return std::array{side_.memory.segment(offset, size / 2),
                        side_.memory.segment(offset + size / 2, size - size / 2)};
    };
    const auto source = halves(start(round));
    const auto sink = halves(slot(kFetched, round));
    const auto quiet = client::Endpoint::kSuppress;
    side_.endpoint.write({source}, peer_.segment(slot(kWritten, round), size), 0, quiet);
    side_.endpoint.send({source}, 0, quiet);
    side_.endpoint.read({sink}, peer_.segment(start(round), size), 0, quiet);
    side_.endpoint.fetch_add(side_.memory.segment(old_value(round), 8), peer_.segment(kCounter, 8),
                             1, 2 * round + 1);
  }

  void verify(Area area, unsigned round) const {
    if (std::memcmp(side_.memory.data() + slot(area, round), &expected_[start(round)],
                    length(round)) != 0) {
      client::fail("wrong data in area {} in round {}", unsigned{area}, round);
    }
  }

  Side& side_;
  client::RemoteBuffer peer_;
  FloodShape shape_;
  std::vector<std::byte> expected_;
};

}  // namespace

void flood(Side& side, const client::RemoteBuffer& peer, const Line& line, bool first,
           FloodShape shape) {
  const auto meet = [&] {
    line.tell(0);
    line.hear();
  };
  Flood traffic(side, peer, first, shape);
  meet();
  traffic.run();
  meet();
  first ? side.endpoint.disconnect() : side.endpoint.await_disconnect();
}

void serve_flood(const Line& line, const char* ia, FloodShape shape) {
  Side side(ia, kFloodMemory);
  flood(side, line.serve(side), line, false, shape);
}

void join_flood(const Line& line, const char* ia, const char* host, FloodShape shape) {
  Side side(ia, kFloodMemory);
  flood(side, line.join(side, host), line, true, shape);
}

void flood_between(const char* server, const char* caller, const char* host, FloodShape shape) {
  Child child([&](const Line& parent) { serve_flood(parent, server, shape); });
  join_flood(child, caller, host, shape);
  if (!child.succeeded()) client::fail("the server failed");
}

}  // namespace iwarp_test
