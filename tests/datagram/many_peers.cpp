// More peers than there are descriptors for. Each case lowers its own limit, in a child.
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <list>
#include <set>
#include <thread>

#include "tests/conformance/fixture/usage.hpp"
#include "tests/datagram/crowd.hpp"

namespace datagram_tests {
namespace {

constexpr std::uint64_t kRounds = 3;

// Connections close in the background.
void expect_share_for_program(rlim_t limit) {
  eventually([limit] { return static_cast<rlim_t>(Usage().descriptors) <= limit / 8 * 5; });
}

// All handshakes start at once, and so do the datagrams of each round.
void talk_to_crowd(std::size_t size, rlim_t limit, bool crowd_calls, std::uint64_t burst = 4) {
  limit_descriptors(limit);
  const Crowd crowd(size, crowd_calls, burst);
  Station centre(static_cast<DAT_COUNT>(size * burst), sizeof(std::uint64_t));
  centre.post_receives(size * burst);
  for (const Destination& member : crowd.introduce(centre.listen(centre.arrivals).destination)) {
    crowd_calls ? centre.accept_request()
                : OK(start_connect(centre.ep, member, {}, DAT_TIMEOUT_INFINITE));
  }
  std::vector<DAT_IB_ADDR_HANDLE> members(size);
  for (DAT_IB_ADDR_HANDLE& each : members) each = expect_address(centre.connections);
  expect_share_for_program(limit);

  for (std::uint64_t round = 0; round < kRounds; ++round) {
    std::vector<std::uint64_t> answers(size);
    for (std::size_t index = 0; index < size; ++index) {
      centre.post(members[index], (round * size + index) * burst);
    }
    for (std::size_t count = 0; count < size * burst; ++count) {
      const std::uint64_t number = centre.receive_and_repost() - round * size * burst;
      EXPECT(number % burst == answers.at(number / burst)++);
    }
    expect_share_for_program(limit);
  }
  for (const DAT_IB_ADDR_HANDLE& member : members) centre.post(member, Crowd::kFarewell);
  centre.await_sends();
  OK(centre.close());
  crowd.expect_success();
}

// What the ranks of a job share.
struct Job {
  static constexpr std::size_t kSize = 64;

  void await_all(std::size_t step) {
    for (++arrivals; arrivals < step * kSize;) pause_a_moment();
  }

  std::atomic<std::size_t> arrivals;
  std::array<Destination, kSize> points;
};

// It calls the ranks above it, and sends to all.
void run_rank(Job& job, std::size_t rank) {
  constexpr std::size_t kPeers = Job::kSize - 1;
  constexpr std::size_t kEach = kPeers * kRounds * 4;
  limit_descriptors(128);
  Station station(kEach, sizeof(std::uint64_t));
  station.post_receives(kEach);
  job.points.at(rank) = station.listen(station.arrivals).destination;
  job.await_all(1);
  for (std::size_t other = rank + 1; other < Job::kSize; ++other) {
    OK(start_connect(station.ep, job.points.at(other), {}, DAT_TIMEOUT_INFINITE));
  }
  for (std::size_t count = 0; count < rank; ++count) station.accept_request();
  std::array<DAT_IB_ADDR_HANDLE, kPeers> peers{};
  for (DAT_IB_ADDR_HANDLE& peer : peers) peer = expect_address(station.connections);
  std::array<std::uint64_t, Job::kSize> next{};
  for (std::uint64_t first = 0; first < kRounds * 4; first += 4) {
    for (const DAT_IB_ADDR_HANDLE& peer : peers) {
      for (std::uint64_t turn = first; turn < first + 4; ++turn) {
        station.post(peer, turn * Job::kSize + rank);
      }
    }
    for (std::size_t count = 0; count < kPeers * 4; ++count) {
      const std::uint64_t number = station.receive();
      EXPECT(number / Job::kSize == next.at(number % Job::kSize)++);
    }
  }
  job.await_all(2);
}

std::set<std::string> open_sockets() {
  std::set<std::string> sockets;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code closed_meanwhile;
    const std::string target = read_symlink(entry.path(), closed_meanwhile);
    if (target.starts_with("socket:")) sockets.insert(target);
  }
  return sockets;
}

}  // namespace

TEST_CASE("more processes than descriptors lose no datagram", "[crowd]") {
  const bool crowd_calls = GENERATE(false, true);
  CHECK(Child([=](const Channel&) { talk_to_crowd(150, 128, crowd_calls); }).succeeded());
}

TEST_CASE("1,000 processes fit an ordinary user's descriptors", "[.long]") {
  const bool crowd_calls = GENERATE(false, true);
  CHECK(Child([=](const Channel&) { talk_to_crowd(1000, 1024, crowd_calls); }).succeeded());
}

// Connections close under their senders, with whole windows in flight.
TEST_CASE("a flood from more processes than descriptors arrives once and in order", "[.long]") {
  CHECK(Child([](const Channel&) { talk_to_crowd(100, 128, true, 600); }).succeeded());
}

TEST_CASE("more stopped peers than descriptors keep no datagram from a live one, and lose none",
          "[.long]") {
  CHECK(Child([](const Channel&) {
          limit_descriptors(128);
          const Crowd stopped(80, false, 1);
          const Crowd live(1, false, 1);
          Station centre(128);
          centre.post_receives(128);
          const DAT_IB_ADDR_HANDLE to_live = centre.call(live.introduce({}).front());
          std::vector<DAT_IB_ADDR_HANDLE> members;
          for (const Destination& each : stopped.introduce({}))
            members.push_back(centre.call(each));
          stopped.stop();
          for (const DAT_IB_ADDR_HANDLE& member : members) centre.post(member, 0);
          centre.send(to_live, 1);
          EXPECT(centre.receive() == 1);
          expect_share_for_program(128);
          // Long enough for each call to make way several times.
          std::this_thread::sleep_for(std::chrono::seconds(10));
          stopped.resume();
          for (std::size_t count = 0; count < members.size(); ++count)
            EXPECT(centre.receive() == 0);
        }).succeeded());
}

TEST_CASE("ranks that are all short of descriptors lose nothing to each other", "[.long]") {
  void* shared =
      mmap(nullptr, sizeof(Job), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  REQUIRE(shared != MAP_FAILED);
  Job& job = *new (shared) Job{};
  std::list<Child> ranks;
  for (std::size_t rank = 0; rank < Job::kSize; ++rank) {
    ranks.emplace_back([&job, rank](const Channel&) {
      closefrom(STDERR_FILENO + 1);
      run_rank(job, rank);
    });
  }
  for (Child& rank : ranks) REQUIRE(rank.succeeded());
  munmap(shared, sizeof(Job));
}

TEST_CASE("a round of more peers than fit finds some connections still open") {
  CHECK(Child([](const Channel&) {
          constexpr std::size_t kSize = 120;
          limit_descriptors(192);
          const Crowd crowd(kSize, false, 1);
          Station centre;
          centre.post_receives(kQueueDepth);
          std::vector<DAT_IB_ADDR_HANDLE> members;
          for (const Destination& each : crowd.introduce({})) members.push_back(centre.call(each));
          const std::set<std::string> before = open_sockets();
          for (const DAT_IB_ADDR_HANDLE& member : members) {
            centre.send(member, 0);
            EXPECT(centre.receive_and_repost() == 0);
          }
          const auto kept = std::ranges::count_if(
              open_sockets(), [&](const std::string& each) { return before.contains(each); });
          EXPECT(before.size() < kSize && static_cast<std::size_t>(kept) > before.size() / 2);
        }).succeeded());
}

TEST_CASE("1,000 endpoints of one IA share a connection") {
  constexpr std::size_t kCount = 1000;
  Child many([](const Channel& parent) {
    limit_descriptors(1024);
    Station station(kCount, sizeof(std::uint64_t));
    const auto centre = parent.hear<Destination>();
    const Usage before;
    for (std::size_t index = 0; index < kCount; ++index) {
      DAT_EP_HANDLE ep = station.make_ep(datagram_attributes(1));
      const std::size_t offset = index * station.place_size;
      OK(post_receive(ep, station.inbox.local(offset, station.place_size), offset));
      OK(start_connect(ep, centre, {}, DAT_TIMEOUT_INFINITE));
    }
    std::set<std::uint64_t> numbers;
    for (std::size_t count = 0; count < kCount; ++count) numbers.insert(station.receive());
    EXPECT(numbers.size() == kCount);
    eventually([&] { return Usage().descriptors < before.descriptors + 16; });
  });
  Child one([&many](const Channel&) {
    limit_descriptors(1024);
    Station station;
    many.tell(station.listen(station.arrivals).destination);
    for (std::size_t count = 0; count < kCount; ++count) station.accept_request();
    for (std::uint64_t number = 0; number < kCount; ++number) {
      station.send(expect_address(station.connections), number);
    }
  });
  CHECK(one.succeeded());
  CHECK(many.succeeded());
}

}  // namespace datagram_tests
