// Two of our own ends on one host.
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <deque>
#include <thread>

#include "flood.hpp"
#include "tests/catch.hpp"
#include "tools/common/pattern.hpp"

using namespace iwarp_test;

namespace {

// A connection to an endpoint that shares its queues.
struct Sharer {
  Sharer(const client::Adapter& adapter, const client::EventQueue& events, DAT_SRQ_HANDLE queue,
         const char* ia)
      : remote(ia) {
    DAT_EP_ATTR attributes{};
    attributes.max_recv_dtos = attributes.max_request_dtos = 8;
    attributes.max_recv_iov = attributes.max_request_iov = 1;
    connections.emplace(adapter, 8, DAT_EVD_CONNECTION_FLAG);
    endpoint.create("dat_ep_create_with_srq", [&](DAT_HANDLE* out) {
      return dat_ep_create_with_srq(adapter.get(), adapter.zone(), events.get(), events.get(),
                                    connections->get(), queue, &attributes, out);
    });
    const auto listener = client::Listener::from(adapter, kFirstQualifier);
    port = listener.qualifier();
    remote.start_connect(adapter.address(), port);
    client::check(dat_cr_accept(listener.next(kLimit).handle, endpoint.get(), 0, nullptr),
                  "dat_cr_accept");
    REQUIRE(remote.connection_event() == DAT_CONNECTION_EVENT_ESTABLISHED);
    REQUIRE(connections->next("the connection").event_number == DAT_CONNECTION_EVENT_ESTABLISHED);
  }

  Side remote;
  std::optional<client::EventQueue> connections;
  client::Handle endpoint{dat_ep_free, "dat_ep_free"};
  DAT_CONN_QUAL port;
};

}  // namespace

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

TEST_CASE("completed sends arrive after their sender has gone", "[transfers]") {
  constexpr std::size_t kSize = 4000;
  constexpr unsigned kMoreThanFitInFlight = 250;
  const bool disconnects = GENERATE(false, true);
  Child receiver([&](const Line& parent) {
    Side side("tcp");
    parent.serve(side);
    // The sender never reads this one, so its socket closes with a reset.
    side.endpoint.send(side.memory.segment(0, kSize), 0, client::Endpoint::kSuppress);
    parent.tell(0);
    for (std::uint64_t number = 0, completed = parent.hear(); number < completed; ++number) {
      side.endpoint.receive(side.memory.segment(0, kSize));
      side.transfers.complete("a send that had completed", kLimit);
      client::Pattern{number}.verify(side.memory.bytes(0, kSize), "a late message");
    }
  });
  Child sender([&](const Line& parent) {
    std::optional<Side> side(std::in_place, "tcp");
    receiver.join(*side);
    receiver.hear();
    receiver.pause();
    for (std::uint64_t number = 0; number < kMoreThanFitInFlight; ++number) {
      client::Pattern{number}.fill(side->memory.bytes(number * kSize, kSize));
      side->endpoint.send(side->memory.segment(number * kSize, kSize));
    }
    side->transfers.complete("the first send", kLimit);
    std::uint64_t completed = 1;
    for (DAT_EVENT event; side->transfers.try_next(event, kMoment);) ++completed;
    parent.tell(completed);
    if (disconnects) dat_ep_disconnect(side->endpoint.get(), DAT_CLOSE_ABRUPT_FLAG);
    _exit(0);
  });
  const std::uint64_t completed = sender.hear();
  REQUIRE(sender.succeeded());
  receiver.tell(completed);
  receiver.resume();
  CHECK(receiver.succeeded());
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
  const client::Adapter adapter("auto");
  const client::Buffer slots(adapter, 8 * kSlots);
  const client::EventQueue events(adapter, 16, DAT_EVD_DTO_FLAG,
                                  GENERATE(client::Wait::Block, client::Wait::Poll));
  client::Handle queue(dat_srq_free, "dat_srq_free");
  DAT_SRQ_ATTR attributes{.max_recv_dtos = kSlots, .max_recv_iov = 1, .low_watermark = 0};
  queue.create("dat_srq_create", [&](DAT_HANDLE* out) {
    return dat_srq_create(adapter.get(), adapter.zone(), &attributes, out);
  });
  const auto post = [&](std::uint64_t slot) {
    DAT_LMR_TRIPLET segment = slots.segment(8 * slot, 8);
    client::check(dat_srq_post_recv(queue.get(), 1, &segment, {.as_64 = slot}),
                  "dat_srq_post_recv");
  };
  const Sharer near(adapter, events, queue.get(), "auto");
  CHECK(tcp_connections_at(near.port) == 0);
  const Sharer far(adapter, events, queue.get(), "tcp");
  CHECK(tcp_connections_at(far.port) == 1);

  for (std::uint64_t slot = 0; slot < kSlots; ++slot) post(slot);
  for (std::uint64_t number = 0; number < kEach; ++number) {
    for (const Side* side : {&near.remote, &far.remote}) {
      client::Pattern{side == &far.remote, number}.fill(side->memory.bytes(8 * number, 8));
      side->endpoint.send(side->memory.segment(8 * number, 8));
    }
  }
  for (std::uint64_t next[2] = {}; next[0] + next[1] < 2 * kEach;) {
    const auto done = client::transfer(events.complete("a message", kLimit));
    const bool by_tcp = done.ep_handle == far.endpoint.get();
    client::Pattern{by_tcp, next[by_tcp]++}.verify(slots.bytes(8 * done.user_cookie.as_64, 8),
                                                   "a message");
    post(done.user_cookie.as_64);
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
