// What the provider asks of the system: counted, never timed.
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <deque>
#include <filesystem>
#include <fstream>
#include <thread>

#include "tests/catch.hpp"
#include "tests/soft/pages.hpp"

namespace soft_test {
namespace {

// But for eventfds, which belong to the EVDs that were waited on.
long count_descriptors() {
  long count = 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    if (std::filesystem::read_symlink(entry) != "anon_inode:[eventfd]") ++count;
  }
  return count;
}

long status_kib(std::string_view field) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != field) {
  }
  long kib = -1;
  status >> kib;
  return kib;
}

long count_wake_ups() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_nvcsw;
}

void poll_for_one(const client::EventQueue& queue) {
  DAT_EVENT event;
  while (!queue.poll(event)) {
  }
  client::EventQueue::check_transfer(event, "a message");
}

void write_to_poller(const Party& from, const Party& to) {
  const std::atomic_ref arrival(to.buffer.data()[0]);
  arrival = std::byte{0};
  from.buffer.data()[8] = std::byte{1};
  from.endpoint.write(from.buffer.segment(8, 1), to.buffer.remote().segment(0, 1));
  DAT_EVENT event;
  do {
    expect(!to.receives.poll(event), "a write gives its target no event");
  } while (arrival.load() == std::byte{0});
}

// One thread plays both sides, so the result does not depend on having two free processors.
void ping_pong_until_quiet(const std::atomic<long>& system_calls, bool writes) {
  constexpr int kRoundTrips = 2000;
  Party server;
  Party caller;
  const client::Listener listener = listen_anywhere(server.adapter);
  std::thread acceptor([&] { server.endpoint.accept(listener.next(kLimit)); });
  caller.endpoint.connect(server.adapter.address(), listener.qualifier());
  acceptor.join();
  expect(system_calls != 0, "system calls are being counted");

  const auto deadline = client::Clock::now() + kLimit;
  for (;;) {
    expect(client::Clock::now() < deadline, "2,000 round trips in a row make no system call");
    const long before = system_calls;
    for (int message = 0; message < 2 * kRoundTrips; ++message) {
      const Party& from = message % 2 == 0 ? caller : server;
      const Party& to = message % 2 == 0 ? server : caller;
      if (writes) {
        write_to_poller(from, to);
      } else {
        to.endpoint.receive(to.buffer.segment(0, 8));
        from.endpoint.send(from.buffer.segment(8, 8));
        poll_for_one(to.receives);
      }
      poll_for_one(from.requests);
    }
    if (system_calls == before) return;
  }
}

TEST_CASE("a polled ping-pong makes no system call", "[once]") {
  const bool writes = GENERATE(false, true);
  void* const shared =
      mmap(nullptr, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  REQUIRE(shared != MAP_FAILED);
  auto& system_calls = *new (shared) std::atomic<long>(0);
  Child child([&](const Line&) {
    support::checked(ptrace(PTRACE_TRACEME, 0, nullptr, nullptr), "ptrace");
    raise(SIGSTOP);
    ping_pong_until_quiet(system_calls, writes);
  });
  siginfo_t change{};
  // It looks without reaping, which is left to `child`.
  while (waitid(P_PID, static_cast<id_t>(child.id()), &change, WEXITED | WNOWAIT) == 0 &&
         change.si_code == CLD_TRAPPED) {
    ++system_calls;
    ptrace(PTRACE_SYSCALL, child.id(), nullptr, nullptr);
  }
  CHECK(child.succeeds());
  munmap(shared, sizeof(long));
}

// Elsewhere, stepping through an atomic operation makes it start again.
#ifdef __x86_64__
long instructions_to_register_beside(std::size_t regions) {
  Child child([regions](const Line&) {
    const client::Adapter adapter("soft");
    const std::span memory = map_pages(2 * kPage);
    std::deque<client::Region> others;
    while (others.size() < regions) others.emplace_back(adapter, memory.first(1));
    static_cast<void>(client::Region(adapter, memory.last(kPage)));
    support::checked(ptrace(PTRACE_TRACEME, 0, nullptr, nullptr), "ptrace");
    raise(SIGSTOP);
    const client::Region region(adapter, memory.last(kPage));
    _exit(0);
  });
  long steps = 0;
  for (siginfo_t change{};
       waitid(P_PID, static_cast<id_t>(child.id()), &change, WEXITED | WNOWAIT) == 0 &&
       change.si_code == CLD_TRAPPED;
       ++steps) {
    ptrace(PTRACE_SINGLESTEP, child.id(), nullptr, nullptr);
  }
  CHECK(child.succeeds());
  return steps;
}

TEST_CASE("a registration does not visit the other regions", "[shared-pages]") {
  constexpr long kRegions = 10000;
  const long alone = instructions_to_register_beside(1);
  REQUIRE(alone > 100);
  CHECK(instructions_to_register_beside(kRegions) < alone + alone / 10 + kRegions);
}
#endif

constexpr int kConnections = 1000;
constexpr std::size_t kTraffic = 30000;

TEST_CASE("idle connections hold no descriptors and little memory, and wake nobody", "[once]") {
  Child child([](const Line& line) {
    const Party party;
    std::deque<client::Endpoint> endpoints;
    const client::Listener listener = listen_anywhere(party.adapter);
    line.tell(listener.qualifier());
    for (int i = 0; i < kConnections; ++i) {
      client::Endpoint& endpoint =
          endpoints.emplace_back(party.adapter, party.receives, party.requests);
      for (int j = 0; j < 3; ++j) endpoint.receive(party.buffer.segment(0, kTraffic));
      endpoint.accept(listener.next(kLimit));
      for (int j = 0; j < 3; ++j) party.receives.complete("a message", kLimit);
    }
    line.meet();
    _exit(0);
  });
  const Party party;
  std::deque<client::Endpoint> endpoints;
  const auto qualifier = child.line().hear<DAT_CONN_QUAL>();
  const long descriptors_before = count_descriptors();
  const long shared_before = status_kib("RssShmem:");
  for (int i = 0; i < kConnections; ++i) {
    client::Endpoint& endpoint =
        endpoints.emplace_back(party.adapter, party.receives, party.requests);
    endpoint.connect(party.adapter.address(), qualifier);
    for (int j = 0; j < 3; ++j) endpoint.send(party.buffer.segment(0, kTraffic));
    for (int j = 0; j < 3; ++j) party.requests.complete("a send", kLimit);
  }

  CHECK(count_descriptors() - descriptors_before <= 8);
  // The rest of the 64 KiB is for the endpoint's private queues.
  CHECK(eventually([&] { return status_kib("RssShmem:") - shared_before <= 32L * kConnections; }));
  CHECK(eventually([] {
    const long before = count_wake_ups();
    std::this_thread::sleep_for(std::chrono::milliseconds(600));
    return count_wake_ups() - before <= 1;
  }));
  endpoints.clear();
  CHECK(eventually([&] { return status_kib("RssShmem:") <= shared_before + 64; }));
  child.line().meet();
  CHECK(child.succeeds());
}

}  // namespace
}  // namespace soft_test
