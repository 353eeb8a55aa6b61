// DAPL_SOFT_SHARE_PAGES=1, which these cases need.
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>

#include "tests/catch.hpp"
#include "tests/soft/party.hpp"

namespace soft_test {
namespace {

constexpr std::size_t kSharedSize = std::size_t{4} * 65536;

std::byte* map_anonymous(int flags, void* place = nullptr) {
  void* memory = mmap(place, kSharedSize, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);
  REQUIRE(memory != MAP_FAILED);
  return static_cast<std::byte*>(memory);
}

// Whether a forked child's store shows here.
bool is_shared(std::byte* place) {
  const std::byte before = *place;
  Child child([=](const Line&) { *place = ~before; });
  REQUIRE(child.succeeds());
  return std::exchange(*place, before) != before;
}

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

TEST_CASE("whole pages are shared until their last region is freed", "[shared-pages]") {
  const client::Adapter adapter("soft");
  std::byte* const memory = map_anonymous(MAP_PRIVATE);
  std::byte* const middle = memory + kSharedSize / 2;
  client::Pattern{1}.fill({memory, kSharedSize});

  std::optional<client::Region> first(std::in_place, adapter,
                                      std::span(memory + 1, kSharedSize - 2));
  CHECK(is_shared(middle));
  CHECK_FALSE(is_shared(memory + 1));
  CHECK_FALSE(is_shared(memory + kSharedSize - 2));
  std::optional<client::Region> second(std::in_place, adapter, std::span(middle, 8));
  first.reset();
  CHECK(is_shared(middle));
  second.reset();
  CHECK_FALSE(is_shared(middle));
  client::Pattern{1}.verify({memory, kSharedSize}, "memory that moved twice");

  const client::Region local(adapter, {memory, kSharedSize}, DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
  CHECK_FALSE(is_shared(middle));
}

TEST_CASE("neighbouring regions come and go by themselves", "[shared-pages]") {
  const client::Adapter adapter("soft");
  std::byte* const memory = map_anonymous(MAP_PRIVATE);
  constexpr std::size_t kPart = kSharedSize / 4;
  std::array<std::optional<client::Region>, 4> parts;
  for (std::size_t i = 0; i < 4; ++i)
    parts[i].emplace(adapter, std::span(memory + i * kPart, kPart));
  for (const std::size_t freed : {1U, 3U, 0U, 2U}) {
    parts[freed].reset();
    for (std::size_t i = 0; i < 4; ++i)
      CHECK(is_shared(memory + i * kPart) == parts[i].has_value());
  }
}

TEST_CASE("pages become private again when no descriptor is left", "[shared-pages]") {
  const client::Adapter adapter("soft");
  std::byte* const memory = map_anonymous(MAP_PRIVATE);
  std::optional<client::Region> region(std::in_place, adapter, std::span(memory, kSharedSize));
  REQUIRE(is_shared(memory));
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none{0, usual.rlim_max};
  REQUIRE(setrlimit(RLIMIT_NOFILE, &none) == 0);
  region.reset();
  setrlimit(RLIMIT_NOFILE, &usual);
  CHECK_FALSE(is_shared(memory));
}

TEST_CASE("memory mapped over part of a share ends up private", "[shared-pages]") {
  const client::Adapter adapter("soft");
  std::byte* const memory = map_anonymous(MAP_PRIVATE);
  std::byte* const last = memory + kSharedSize - 1;
  std::optional<client::Region> whole(std::in_place, adapter, std::span(memory, kSharedSize));
  std::optional<client::Region> keeper(std::in_place, adapter, std::span(last, 1));
  whole.reset();
  REQUIRE(mmap(memory, kSharedSize / 2, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == memory);
  static_cast<void>(client::Region(adapter, {memory, kSharedSize / 2}));
  keeper.reset();
  CHECK_FALSE(is_shared(memory));
  CHECK_FALSE(is_shared(last));
}

TEST_CASE("the program's own mappings are left alone", "[shared-pages]") {
  const client::Adapter adapter("soft");
  SECTION("one that it shares already") {
    std::byte* const memory = map_anonymous(MAP_SHARED);
    static_cast<void>(client::Region(adapter, {memory, kSharedSize}));
    CHECK(is_shared(memory));
  }
  SECTION("one that replaced registered memory") {
    std::byte* const memory = map_anonymous(MAP_PRIVATE);
    std::optional<client::Region> region(std::in_place, adapter, std::span(memory, kSharedSize));
    client::Pattern{2}.fill({map_anonymous(MAP_PRIVATE | MAP_FIXED, memory), kSharedSize});
    region.reset();
    CHECK_NOTHROW(client::Pattern{2}.verify({memory, kSharedSize}, "the new mapping"));
  }
}

}  // namespace
}  // namespace soft_test
