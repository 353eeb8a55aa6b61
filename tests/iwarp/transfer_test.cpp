// Two of our own ends on one host.
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <deque>
#include <thread>

#include "flood.hpp"
#include "sharing.hpp"
#include "tests/catch.hpp"
#include "tools/common/pattern.hpp"

using namespace iwarp_test;

TEST_CASE("two sides that flood each other never deadlock", "[transfers]") {
  const auto [server, caller] = GENERATE(table<const char*, const char*>(
      {{"tcp", "tcp"}, {"crc", "tcp"}, {"tcp", "crc"}, {"tcp", "revision1"}}));
  const FloodShape shape = GENERATE(FloodShape{300, 512 << 10}, FloodShape{2000, 300});
  CAPTURE(server, caller, shape.longest);
  CHECK_NOTHROW(flood_between(server, caller, "127.0.0.1", shape));
}

TEST_CASE("a killed peer breaks the connection and flushes every operation", "[transfers]") {
  Child peer([](const Line& parent) {
    Side side("tcp");
    parent.serve(side);
    parent.hear();
  });
  Side side("tcp");
  const client::RemoteBuffer remote = peer.join(side);
  side.endpoint.receive(side.memory.segment(0, 8));
  const bool busy = GENERATE(false, true);
  peer.pause();
  const int posted = busy ? post_of_each_kind(side, remote) : 0;
  peer.kill();
  CHECK(side.connection_event() == DAT_CONNECTION_EVENT_BROKEN);
  for (int count = 0; count <= posted; ++count) {
    CHECK(side.completion().status == DAT_DTO_ERR_FLUSHED);
  }
}

TEST_CASE("a later write does not overtake a long read of the same memory", "[transfers]") {
  constexpr std::size_t kSize = 16 << 20;
  Side reader("tcp", kSize + 8), target("tcp", kSize);
  connect(reader, target);
  std::memset(reader.memory.data() + kSize, 1, 8);
  reader.endpoint.read(reader.memory.segment(0, kSize), target.memory.remote().segment(0, kSize));
  reader.endpoint.write(reader.memory.segment(kSize, 8),
                        target.memory.remote().segment(kSize - 8, 8));
  CHECK(reader.completion().status == DAT_DTO_SUCCESS);
  CHECK(reader.completion().status == DAT_DTO_SUCCESS);
  CHECK(all_zero(reader.memory.bytes(0, kSize)));
  CHECK_FALSE(all_zero(target.memory.bytes(kSize - 8, 8)));
}

TEST_CASE("a long read completes before the refusal of a later request", "[transfers]") {
  constexpr std::size_t kSize = 16 << 20;
  Side reader("tcp", kSize), target("tcp", kSize);
  connect(reader, target);
  reader.endpoint.read(reader.memory.segment(0, kSize), target.memory.remote().segment(0, kSize));
  reader.endpoint.read(reader.memory.segment(0, 8), target.memory.remote().segment(kSize, 8));
  CHECK(reader.completion().status == DAT_DTO_SUCCESS);
  CHECK(reader.completion().status == DAT_DTO_ERR_REMOTE_ACCESS);
}

TEST_CASE("a stream of posts arrives though its sender makes no further call", "[transfers]") {
  Side writer("tcp"), target("tcp");
  connect(writer, target);
  std::memset(writer.memory.data(), 1, 100);
  for (std::size_t offset = 0; offset < 100; ++offset) {
    writer.endpoint.write(writer.memory.segment(offset, 1),
                          target.memory.remote().segment(offset, 1), 0,
                          client::Endpoint::kSuppress);
  }
  CHECK_NOTHROW(
      eventually("the last write", [&] { return !all_zero(target.memory.bytes(99, 1)); }));
}

TEST_CASE("one EVD and one SRQ serve shared memory and TCP at once", "[transfers]") {
  constexpr unsigned kSlots = 4;
  constexpr unsigned kEach = 100;
  const SharingServer server("auto", kSlots, 8, GENERATE(client::Wait::Block, client::Wait::Poll));
  const Sharer near(server, "auto");
  CHECK(tcp_connections_at(near.port) == 0);
  const Sharer far(server, "tcp");
  CHECK(tcp_connections_at(far.port) == 1);

  for (std::uint64_t slot = 0; slot < kSlots; ++slot) server.post(slot);
  for (std::uint64_t number = 0; number < kEach; ++number) {
    for (const Side* side : {&near.remote, &far.remote}) {
      client::Pattern{side == &far.remote, number}.fill(side->memory.bytes(8 * number, 8));
      side->endpoint.send(side->memory.segment(8 * number, 8));
    }
  }
  for (std::uint64_t next[2] = {}; next[0] + next[1] < 2 * kEach;) {
    const auto done = client::transfer(server.events.complete("a message", kLimit));
    const bool by_tcp = done.ep_handle == far.endpoint.get();
    client::Pattern{by_tcp, next[by_tcp]++}.verify(server.message(done), "a message");
    server.post(done.user_cookie.as_64);
  }
}

TEST_CASE("idle connections add no system calls to a poll", "[transfers]") {
  constexpr int kConnections = 100;
  constexpr int kPolls = 500;
  Child poller([](const Line& /*parent*/) {
    const Side active("tcp"), passive("tcp");
    const auto listener = client::Listener::from(passive.adapter, kFirstQualifier);
    std::deque<client::Endpoint> callers, called;
    for (int count = 0; count < kConnections; ++count) {
      auto& caller = callers.emplace_back(active.adapter, active.transfers, active.transfers);
      auto& other = called.emplace_back(passive.adapter, passive.transfers, passive.transfers);
      const std::jthread acceptor([&] { other.accept(listener.next(kLimit)); });
      caller.connect(passive.adapter.address(), listener.qualifier());
      caller.read(active.memory.segment(0, 8), passive.memory.remote().segment(0, 8));
      active.transfers.complete("a read", kLimit);
    }
    support::checked(ptrace(PTRACE_TRACEME, 0, nullptr, nullptr), "ptrace");
    raise(SIGSTOP);
    DAT_EVENT event;
    for (int count = 0; count < kPolls; ++count) active.transfers.poll(event);
    _exit(0);
  });
  int stops = 0;  // two for each system call
  for (siginfo_t change{};
       waitid(P_PID, static_cast<id_t>(poller.id()), &change, WEXITED | WNOWAIT) == 0 &&
       change.si_code == CLD_TRAPPED;
       ++stops) {
    ptrace(PTRACE_SYSCALL, poller.id(), nullptr, nullptr);
  }
  CHECK(poller.succeeded());
  CHECK(stops > 0);
  CHECK(stops / 2 <= 2 * kPolls);
}
