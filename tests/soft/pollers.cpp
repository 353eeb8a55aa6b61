// Writes to a target that polls, and stops polling at any moment.
#include <atomic>
#include <csignal>
#include <random>

#include "tests/catch.hpp"
#include "tests/soft/party.hpp"

namespace soft_test {
namespace {

constexpr std::size_t kOutgoing = 3 * kMiB;

bool has_landed(const std::byte& last) {
  return std::atomic_ref(const_cast<std::byte&>(last)).load(std::memory_order_acquire) !=
         std::byte{};
}

// Each side clears what it has received, so a write that landed twice would show in a later round.
void play(const Party& party, bool begins, int rounds) {
  std::mt19937 sizes(1);
  std::mt19937 manners(begins ? 2 : 3);
  std::byte* const incoming = party.buffer.data();
  int outstanding = 0;
  const auto poll = [&] {
    DAT_EVENT event;
    if (!party.requests.poll(event)) return;
    client::EventQueue::check_transfer(event, "a write");
    --outstanding;
  };
  bool polls = true;
  for (int round = 0; round < rounds; ++round) {
    const std::size_t size =
        1 + sizes() % (sizes() % 64 == 0 ? kMiB : std::size_t{8} << sizes() % 10);
    const auto mark = static_cast<std::byte>(1 + round % 251);
    if (manners() % 32 == 0) polls = !polls;
    if (begins == (round % 2 == 0)) {
      expect(client::spin_until([&] { return outstanding == 0 || (poll(), false); }, kLimit),
             "the last write completes");
      std::fill_n(incoming + kOutgoing, size, mark);
      party.endpoint.write(party.buffer.segment(kOutgoing, size), party.remote.segment(0, size));
      ++outstanding;
      continue;
    }
    const auto arrived = [&] {
      if (polls || outstanding != 0) poll();
      return has_landed(incoming[size - 1]);
    };
    expect(client::spin_until(arrived, kLimit), "a write arrives");
    expect(std::count(incoming, incoming + size, mark) == static_cast<long>(size),
           "it is whole, and no earlier one");
    std::fill_n(incoming, size, std::byte{});
  }
}

TEST_CASE("a write lands once, whenever its target stops polling") {
  constexpr int kRounds = 2000;
  Child child([](const Line& line) {
    const Party party(line, Role::Server);
    play(party, false, kRounds);
    line.meet();
  });
  const Party party(child.line(), Role::Client);
  REQUIRE_NOTHROW(play(party, true, kRounds));
  child.line().meet();
  CHECK(child.succeeds());
}

TEST_CASE("a write completes although its poller is suspended between two calls",
          "[one-copy][new-kernel]") {
  const bool sleeps = GENERATE(false, true);
  Child child([](const Line& line) {
    const Party party(line, Role::Server);
    play(party, false, 200);
    raise(SIGSTOP);
    expect(has_landed(party.buffer.data()[2 * kMiB]), "the write is there");
  });
  const Party party(child.line(), Role::Client);
  play(party, true, 200);
  child.await_stop();
  party.endpoint.write(party.buffer.segment(kOutgoing, 1), party.remote.segment(2 * kMiB, 1), 9);
  for (std::uint64_t cookie = 0; cookie != 9;) {
    DAT_EVENT event;
    REQUIRE((sleeps ? party.requests.try_next(event, kLimit)
                    : client::spin_until([&] { return party.requests.poll(event); }, kLimit)));
    REQUIRE(client::transfer(event).status == DAT_DTO_SUCCESS);
    cookie = client::transfer(event).user_cookie.as_64;
  }
  child.resume();
  CHECK(child.succeeds());
}

}  // namespace
}  // namespace soft_test
