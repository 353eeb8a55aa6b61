// Shared pages and the C library's heap, which a sanitizer replaces.
#include <malloc.h>

#include <thread>

#include "tests/catch.hpp"
#include "tests/soft/pages.hpp"

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
namespace soft_test {

void* libc_malloc(std::size_t size) asm("__libc_malloc");

namespace {

thread_local long allocations = 0;

// A block after which malloc puts all later ones, since this uses up the free blocks before it.
std::byte* mark_heap() {
  constexpr std::size_t kBlock = 300000;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread allocates
  expect(mallopt(M_MMAP_THRESHOLD, 16 * kMiB) == 1, "large blocks come from the heap");
  std::byte* mark = nullptr;
  for (const void* top = sbrk(0); mark < top;) mark = static_cast<std::byte*>(libc_malloc(kBlock));
  for (std::size_t size = 1024; size != 0; size -= 16) {
    while (libc_malloc(size) < mark) {
    }
  }
  return mark;
}

TEST_CASE("a span of the heap registers while the library works in it", "[shared-pages]") {
  const bool spans_the_locks = GENERATE(true, false);
  CAPTURE(spans_the_locks);
  Child child([=](const Line&) {
    constexpr int kWrites = 1000;
    constexpr std::size_t kLength = 65536;
    alarm(60);
    std::byte* const before_locks = mark_heap();
    const client::Adapter adapter("soft");
    const client::EventQueue requests(adapter, 4 * kWrites);
    const client::EventQueue at_target(adapter, 32);
    client::Endpoint writer(adapter, requests, requests, {.requests = kWrites});
    client::Endpoint target(adapter, at_target, at_target);
    const client::Listener listener = listen_anywhere(adapter);
    const client::Region memory(adapter, map_pages(2 * kLength, MAP_SHARED));
    std::byte* const before_queues = mark_heap();
    std::thread acceptor([&] { target.accept(listener.next(kLimit)); });
    writer.connect(adapter.address(), listener.qualifier());
    acceptor.join();
    const std::span span(spans_the_locks ? before_locks : before_queues, mark_heap() + 4 * kPage);

    for (int round = 0; round < 15; ++round) {
      // They queue up behind a send, so the service thread carries them during the registration.
      writer.send({});
      for (std::uint64_t write = 1; write < kWrites; ++write) {
        writer.write(memory.segment(0, kLength), memory.remote().segment(kLength, kLength), write);
      }
      target.receive({});
      const client::Region region(adapter, span);
      expect(is_shared(&span[kPage]) != spans_the_locks, "only locks keep the pages private");
      for (std::uint64_t write = 0; write < kWrites; ++write) {
        const auto done =
            requests.next("a completion", kLimit).event_data.dto_completion_event_data;
        expect(done.status == DAT_DTO_SUCCESS && done.user_cookie.as_64 == write, "none is lost");
      }
      at_target.complete("the send", kLimit);
    }
  });
  CHECK(child.succeeds());
}

TEST_CASE("a span of the heap stays private for the locks of an IA with no region",
          "[shared-pages]") {
  Child child([](const Line&) {
    const client::Adapter adapter("soft");
    std::byte* const start = mark_heap();
    const client::Adapter other("soft");
    const client::Region region(adapter, {start, mark_heap() + kPage});
    expect(!is_shared(start + kPage), "it is private");
  });
  CHECK(child.succeeds());
}

TEST_CASE("a steady stream of writes to shared pages allocates nothing", "[shared-pages]") {
  Child child([](const Line& line) {
    const Party party(line, Role::Server);
    line.meet();
  });
  const long at_first = allocations;
  const Party party(child.line(), Role::Client);
  REQUIRE(allocations > at_first);
  // The provider looks for idle mappings every 250 ms, which a round outlasts.
  const auto allocates_in_a_round = [&] {
    const long before = allocations;
    for (int write = 0; write < 600; ++write) {
      party.endpoint.write(party.buffer.segment(0, 8), party.remote.segment(0, 8));
      party.requests.complete("a write", kLimit);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return allocations != before;
  };
  CHECK(eventually([&] { return !allocates_in_a_round(); }));
  child.line().meet();
  CHECK(child.succeeds());
}

}  // namespace

[[gnu::visibility("default")]] void* counted_malloc(std::size_t size) asm("malloc");
void* counted_malloc(std::size_t size) {
  ++allocations;
  return libc_malloc(size);
}

}  // namespace soft_test
#endif
