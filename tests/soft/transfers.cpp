// InfiniBand's promises, between two processes.
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "tests/catch.hpp"
#include "tests/seccomp.hpp"
#include "tests/soft/party.hpp"

namespace soft_test {
namespace {

using client::Pattern;

// Makes every thread's cross-memory calls fail with `error`.
void forbid_cross_memory(int error) {
  expect(forbid_system_calls(Threads::All, {SYS_process_vm_readv, SYS_process_vm_writev}, error),
         "the filter is installed");
  expect(syscall(SYS_process_vm_readv, getpid(), nullptr, 0, nullptr, 0, 0) < 0 && errno == error,
         "the filter works");
}

// Uneven, so that no boundary meets one of the other side's.
std::vector<DAT_LMR_TRIPLET> split(const client::Region& region, std::size_t size,
                                   std::size_t share) {
  const std::size_t first = size / share;
  return {region.segment(0, first), region.segment(first, size - first)};
}

// It only posts a receive for each size, and waits on the line while the operations run.
void be_target(const Party& party, const Line& line) {
  for (const std::size_t size : kSizes) {
    party.endpoint.receive({split(party.buffer, size, 7)});
    line.meet();
    line.meet();
    const auto received = party.next_receive();
    expect(received.status == DAT_DTO_SUCCESS && received.transfered_length == size, "it arrives");
    Pattern{size, 1}.verify(party.buffer.bytes(0, size), "a send");
    line.meet();
    line.meet();
    Pattern{size, 2}.verify(party.buffer.bytes(3, size), "a write");
  }
  std::fill_n(party.buffer.data(), 8, std::byte{});
  line.meet();
  line.meet();
}

void be_initiator(const Party& party, const Line& line) {
  const client::Buffer& buffer = party.buffer;
  const auto complete = [&] { party.requests.complete("an operation", kLimit); };
  for (const std::size_t size : kSizes) {
    Pattern{size, 1}.fill(buffer.bytes(0, size));
    line.meet();
    party.endpoint.send({split(buffer, size, 3)});
    complete();
    line.meet();
    line.meet();
    Pattern{size, 2}.fill(buffer.bytes(0, size));
    party.endpoint.write({split(buffer, size, 3)}, party.remote.segment(3, size));
    complete();
    std::fill_n(buffer.data(), size, std::byte{});
    party.endpoint.read({split(buffer, size, 5)}, party.remote.segment(3, size));
    complete();
    Pattern{size, 2}.verify(buffer.bytes(0, size), "a read");
    line.meet();
  }
  line.meet();
  const DAT_RMR_TRIPLET word = party.remote.segment(0, 8);
  party.endpoint.fetch_add(buffer.segment(0, 8), word, 5);
  party.endpoint.compare_swap(buffer.segment(8, 8), word, 5, 9);
  party.endpoint.read(buffer.segment(16, 8), word);
  for (int i = 0; i < 3; ++i) complete();
  const std::array<std::uint64_t, 3> seen{0, 5, 9};
  expect(std::memcmp(buffer.data(), seen.data(), sizeof seen) == 0, "the atomics apply in order");
  line.meet();
}

TEST_CASE("a target that makes no DAT call gets every operation", "[any-link]") {
  Child child([](const Line& line) { be_target(Party(line, Role::Server), line); });
  be_initiator(Party(child.line(), Role::Client), child.line());
  CHECK(child.succeeds());
}

TEST_CASE("a seccomp filter against cross-memory calls changes no result") {
  const bool from_the_start = GENERATE(true, false);
  CAPTURE(from_the_start);
  Child child([from_the_start](const Line& line) {
    if (from_the_start) forbid_cross_memory(ENOSYS);
    const Party party(line, Role::Server);
    if (!from_the_start) forbid_cross_memory(EPERM);
    be_target(party, line);
    be_initiator(party, line);
  });
  const Party party(child.line(), Role::Client);
  be_initiator(party, child.line());
  be_target(party, child.line());
  CHECK(child.succeeds());
}

TEST_CASE("whoever sees a message's last byte sees all of it", "[any-link]") {
  const bool sends = GENERATE(true, false);
  const std::size_t size = GENERATE(std::size_t{29}, 1000, 40003, kMiB + 5);
  CAPTURE(sends, size);
  const int rounds = size < kMiB ? 100 : 10;

  Child child([=](const Line& line) {
    const Party party(line, Role::Server);
    const std::byte* const bytes = party.buffer.data();
    for (int round = 1; round <= rounds; ++round) {
      const auto value = static_cast<std::byte>(round);
      if (sends) party.endpoint.receive(party.buffer.segment(0, size));
      line.tell(round);
      await_byte(bytes + size - 1, value);
      // Where a copy would still be at work: in a few cache lines, and then anywhere.
      expect(bytes[0] == value && bytes[size / 2 - 9] == value && bytes[size - 9] == value &&
                 std::memcmp(bytes, bytes + 1, size - 1) == 0,
             "the last byte lands last");
    }
    line.meet();
  });
  const Party party(child.line(), Role::Client);
  for (int round = 1; round <= rounds; ++round) {
    std::memset(party.buffer.data(), round, size);
    child.line().hear<int>();
    if (sends) {
      party.endpoint.send(party.buffer.segment(0, size));
    } else {
      party.endpoint.write(party.buffer.segment(0, size), party.remote.segment(0, size));
    }
    party.requests.complete("a message", kLimit);
  }
  child.line().meet();
  CHECK(child.succeeds());
}

TEST_CASE("a send without a receive holds up later requests, and no responses") {
  Child child([](const Line& line) {
    const Party party(line, Role::Server);
    line.meet();
    party.endpoint.read(party.buffer.segment(kMiB, kMiB), party.remote.segment(0, kMiB));
    party.requests.complete("a read against the waiting send", kLimit);
    Pattern{1}.verify(party.buffer.bytes(kMiB, kMiB), "the read");
    expect(std::count(party.buffer.data(), party.buffer.data() + kMiB, std::byte{}) == kMiB,
           "the write does not overtake the send");
    party.endpoint.receive(party.buffer.segment(2 * kMiB, 8));
    line.meet();
    Pattern{1}.verify(party.buffer.bytes(0, kMiB), "the write");
  });
  const Party party(child.line(), Role::Client);
  Pattern{1}.fill(party.buffer.bytes(0, kMiB));
  party.endpoint.send(party.buffer.segment(0, 8), 1);
  party.endpoint.write(party.buffer.segment(0, kMiB), party.remote.segment(0, kMiB), 2);
  child.line().meet();
  client::expect_transfer(party.requests.complete("the send", kLimit), "the send", 1, 8);
  client::expect_transfer(party.requests.complete("the write", kLimit), "the write", 2, kMiB);
  child.line().meet();
  CHECK(child.succeeds());
}

// Each side posts far more than the rings hold before it reaps anything.
void flood(const Party& party, const Line& line) {
  constexpr std::size_t kPlace = 20011;
  constexpr std::size_t kOutgoing = kDepth * kPlace;
  const auto size_of = [](std::size_t message) { return message % 3 == 0 ? kPlace : message % 70; };
  Pattern{7}.fill(party.buffer.bytes(kOutgoing, kPlace));
  for (int round = 0; round < 4; ++round) {
    std::memset(party.buffer.data(), 0, kOutgoing);
    line.meet();
    for (std::size_t i = 0; i < kDepth; ++i) {
      const DAT_LMR_TRIPLET place = party.buffer.segment(i * kPlace, size_of(i));
      if (i % 4 == 3) {
        party.endpoint.read(place, party.remote.segment(kOutgoing, size_of(i)), i);
      } else {
        party.endpoint.send(party.buffer.segment(kOutgoing, size_of(i)), i);
        party.endpoint.receive(place, i);
      }
    }
    for (std::size_t i = 0; i < kDepth; ++i) {
      client::expect_transfer(party.requests.complete("a request", kLimit), "it", i, size_of(i));
      if (i % 4 != 3) {
        client::expect_transfer(party.receives.complete("a receive", kLimit), "it", i, size_of(i));
      }
      Pattern{7}.verify(party.buffer.bytes(i * kPlace, size_of(i)), "the flood");
    }
  }
  line.meet();
}

TEST_CASE("two sides that flood each other both finish") {
  Child child([](const Line& line) { flood(Party(line, Role::Server), line); });
  flood(Party(child.line(), Role::Client), child.line());
  CHECK(child.succeeds());
}

}  // namespace
}  // namespace soft_test
