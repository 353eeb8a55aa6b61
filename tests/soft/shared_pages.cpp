// DAPL_SOFT_SHARE_PAGES=1, which these cases need: what is shared, and what peers see of a move.
#include <sys/resource.h>

#include <atomic>
#include <deque>

#include "tests/catch.hpp"
#include "tests/soft/pages.hpp"

namespace soft_test {
namespace {

// No other mapping has this size.
constexpr std::size_t kSharedSize = std::size_t{7} * 65536;

TEST_CASE("an atomic completes on shared pages while their owner is stopped", "[shared-pages]") {
  Child child([](const Line& line) {
    const Party party(line, Role::Server);
    line.meet();
    expect(*reinterpret_cast<std::uint64_t*>(party.buffer.data()) == 7, "the sum is in place");
  });
  const Party party(child.line(), Role::Client);
  child.stop();
  party.endpoint.fetch_add(party.buffer.segment(0, 8), party.remote.segment(0, 8), 7);
  CHECK(party.next_request().status == DAT_DTO_SUCCESS);
  child.resume();
  child.line().meet();
  CHECK(child.succeeds());
}

TEST_CASE("whole pages are shared until their region is freed", "[shared-pages]") {
  const client::Adapter adapter("soft");
  const std::span memory = map_pages(kSharedSize);
  std::byte* const middle = &memory[kSharedSize / 2];
  client::Pattern{1}.fill(memory);

  // The second round finds what the first left.
  for (int round = 0; round < 2; ++round) {
    {
      const client::Region region(adapter, memory.subspan(1, kSharedSize - 2));
      CHECK(is_shared(middle));
      CHECK_FALSE(is_shared(&memory[1]));
      CHECK_FALSE(is_shared(&memory[kSharedSize - 2]));
    }
    CHECK_FALSE(is_shared(middle));
    client::Pattern{1}.verify(memory, "memory that moved twice");
  }

  const client::Region local(adapter, memory, DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
  CHECK_FALSE(is_shared(middle));
}

TEST_CASE("neighbouring regions come and go by themselves", "[shared-pages]") {
  const client::Adapter adapter("soft");
  constexpr std::size_t kPart = 65536;
  const std::span memory = map_pages(4 * kPart);
  client::Pattern{1}.fill(memory);
  std::array<std::optional<client::Region>, 4> parts;
  for (std::size_t i = 0; i < 4; ++i) parts[i].emplace(adapter, memory.subspan(i * kPart, kPart));
  for (const std::size_t freed : {1U, 3U, 0U, 2U}) {
    parts[freed].reset();
    for (std::size_t i = 0; i < 4; ++i)
      CHECK(is_shared(&memory[i * kPart]) == parts[i].has_value());
    client::Pattern{1}.verify(memory, "the parts");
  }
}

TEST_CASE("pages become private again when no descriptor is left", "[shared-pages]") {
  const client::Adapter adapter("soft");
  const std::span memory = map_pages(kSharedSize);
  std::optional<client::Region> region(std::in_place, adapter, memory);
  REQUIRE(is_shared(memory.data()));
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none{0, usual.rlim_max};
  REQUIRE(setrlimit(RLIMIT_NOFILE, &none) == 0);
  region.reset();
  setrlimit(RLIMIT_NOFILE, &usual);
  CHECK_FALSE(is_shared(memory.data()));
}

TEST_CASE("a mapping that the program shares already is left alone", "[shared-pages]") {
  const client::Adapter adapter("soft");
  const std::span memory = map_pages(kSharedSize, MAP_SHARED);
  static_cast<void>(client::Region(adapter, memory));
  CHECK(is_shared(memory.data()));
}

TEST_CASE("regions that come and go do not use up the process's mappings", "[shared-pages]") {
  Child child([](const Line&) {
    constexpr std::size_t kRegions = 9000;
    const client::Adapter adapter("soft");
    const std::span memory = map_pages(kRegions * kPage);
    const std::size_t before = mappings_of("").size();
    auto& regions = *new std::deque<client::Region>;
    // Downwards, so that an old kernel's list of mappings has each near its start.
    for (std::size_t i = kRegions; i-- != 0;) {
      regions.emplace_back(adapter, memory.subspan(i * kPage, kPage));
      if (i % 1000 == 0) regions.pop_front();
    }
    expect(mappings_of("").size() < before + 8300, "they stop at the limit");

    munmap(memory.data(), memory.size());
    const std::span later = map_pages(kPage);
    for (int i = 0; i < 300; ++i) regions.emplace_back(adapter, later);
    expect(is_shared(later.data()), "pages are shared again once there is room");
    _exit(0);
  });
  CHECK(child.succeeds());
}

// Counts up in the second word with writes, and perhaps in the first with atomics.
void count_at_peer(const Line& line, bool atomics, const std::atomic<bool>& stop) {
  const Party party(line, Role::Client);
  const auto target = line.hear<client::RemoteBuffer>();
  auto* const words = reinterpret_cast<std::uint64_t*>(party.buffer.data());
  std::uint64_t count = 0;
  for (; !stop; ++count) {
    words[1] = count;
    party.endpoint.write(party.buffer.segment(8, 8), target.segment(8, 8));
    party.requests.complete("a write", kLimit);
    party.endpoint.read(party.buffer.segment(16, 8), target.segment(8, 8));
    party.requests.complete("a read", kLimit);
    expect(words[2] == count, "no write is lost");
    if (!atomics || count % 16 != 0) continue;
    party.endpoint.fetch_add(party.buffer.segment(0, 8), target.segment(0, 8), 16);
    party.requests.complete("an atomic", kLimit);
    expect(words[0] == count, "each atomic is applied once");
  }
}

TEST_CASE("a peer loses no access while pages move under it", "[shared-pages]") {
  enum class Mover { SameIa, OtherIa, Fork };
  const Mover mover = GENERATE(Mover::SameIa, Mover::OtherIa, Mover::Fork);
  CAPTURE(mover);
  auto& stop = *new (map_pages(kPage, MAP_SHARED).data()) std::atomic<bool>(false);
  // Without shared pages, an atomic would wait out each move in the rings.
  Child child([&](const Line& line) { count_at_peer(line, mover == Mover::Fork, stop); });
  const Party party(child.line(), Role::Server);
  const client::Adapter other("soft");
  const std::span memory = map_pages(kSharedSize);
  std::memset(memory.data(), 0, kSharedSize);
  // Of less than a page, it shares nothing itself.
  const client::Region region(party.adapter, mover == Mover::Fork ? memory : memory.first(16),
                              client::kAtomicAccess);
  child.line().tell(region.remote());
  const std::atomic_ref count(*reinterpret_cast<std::uint64_t*>(&memory[8]));
  REQUIRE(eventually([&] { return count > 100; }));

  for (int round = 0; round < (mover == Mover::Fork ? 1 : 100); ++round) {
    if (mover == Mover::Fork) {
      CHECK(Child([](const Line&) {}).succeeds());
    } else {
      const client::Region moved(mover == Mover::SameIa ? party.adapter : other, memory);
      REQUIRE(is_shared(memory.data()));
    }
  }
  const std::uint64_t so_far = count;
  CHECK(eventually([&] { return count > so_far + 100; }));
  stop = true;
  CHECK(child.succeeds());
}

// Stops between its checks and its store to the last page, and tells how that write ended.
void write_with_a_stop(const Line& line) {
  const Party party(line, Role::Server);
  const auto target = line.hear<client::RemoteBuffer>();
  party.buffer.data()[0] = std::byte{0xaa};
  party.endpoint.write(party.buffer.segment(0, 1), target.segment(0, 1));
  party.requests.complete("the first write", kLimit);
  stop_at_next_access(kSharedSize);
  party.endpoint.write(party.buffer.segment(0, 1), target.segment(kSharedSize - 1, 1));
  line.tell(party.next_request().status);
}

TEST_CASE("a stopped peer's write to a page that was never touched", "[shared-pages]") {
  Child child(write_with_a_stop);
  const Party party(child.line(), Role::Client);
  const std::span memory = map_pages(kSharedSize);
  std::optional<client::Region> region(std::in_place, party.adapter, memory);
  child.line().tell(region->remote());
  child.await_stop();

  SECTION("does not land after a free") {
    region.reset();
    child.resume();
    CHECK(child.line().hear<DAT_DTO_COMPLETION_STATUS>() == DAT_DTO_ERR_REMOTE_ACCESS);
    CHECK(memory.back() == std::byte{});
  }
  SECTION("lands after a fork, and only in the parent") {
    Child forked([&](const Line& line) {
      memory[1] = std::byte{1};
      line.meet();
      expect(memory.front() == std::byte{0xaa} && memory.back() == std::byte{}, "it has a copy");
    });
    child.resume();
    CHECK(child.line().hear<DAT_DTO_COMPLETION_STATUS>() == DAT_DTO_SUCCESS);
    forked.line().meet();
    CHECK(forked.succeeds());
    CHECK((memory[1] == std::byte{} && memory.back() == std::byte{0xaa}));
  }
}

}  // namespace
}  // namespace soft_test
