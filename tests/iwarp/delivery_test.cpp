// A send that succeeds has arrived, and one that finds no receive waits without doing harm.
#include <unistd.h>

#include <deque>
#include <fstream>
#include <random>
#include <thread>

#include "mock_peer.hpp"
#include "sharing.hpp"
#include "tests/catch.hpp"
#include "tools/common/pattern.hpp"

using namespace iwarp_test;

namespace {

std::int64_t resident_bytes() {
  std::int64_t mapped = 0;
  std::int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

// Polls, which takes the traffic over from the service thread.
DAT_DTO_COMPLETION_EVENT_DATA polled_completion(const Side& side) {
  DAT_EVENT event;
  if (!client::spin_until([&] { return side.transfers.poll(event); })) {
    client::fail("no completion came");
  }
  return client::transfer(event);
}

}  // namespace

TEST_CASE("sends outlast their sender's graceful disconnect until they are received",
          "[delivery]") {
  constexpr std::size_t kSize = 1024;
  constexpr std::size_t kCount = 10;
  const char* ia = GENERATE("tcp", "auto");
  Side sender(ia), receiver(ia);
  connect(sender, receiver);
  for (std::size_t number = 0; number < kCount; ++number) {
    client::Pattern{number}.fill(sender.memory.bytes(number * kSize, kSize));
    sender.endpoint.send(sender.memory.segment(number * kSize, kSize));
  }
  CHECK(sender.stays_quiet());
  REQUIRE(dat_ep_disconnect(sender.endpoint.get(), DAT_CLOSE_GRACEFUL_FLAG) == DAT_SUCCESS);
  REQUIRE(receiver.connection_event(std::chrono::seconds(3)) == 0);
  for (std::size_t number = 0; number < kCount; ++number) {
    receiver.endpoint.receive(receiver.memory.segment(0, kSize));
    REQUIRE(receiver.completion().status == DAT_DTO_SUCCESS);
    client::Pattern{number}.verify(receiver.memory.bytes(0, kSize), "a late message");
    CHECK(sender.completion().status == DAT_DTO_SUCCESS);
  }
  CHECK(sender.connection_event() == DAT_CONNECTION_EVENT_DISCONNECTED);
  CHECK(receiver.connection_event() == DAT_CONNECTION_EVENT_DISCONNECTED);
}

TEST_CASE("a receiver that disconnects has every send that succeeded", "[delivery]") {
  const char* ia = GENERATE("tcp", "revision1", "auto");
  for (int round = 0; round < 100; ++round) {
    Side sender(ia, 64), receiver(ia, 64);
    receiver.endpoint.receive(receiver.memory.segment(0, 64));
    connect(sender, receiver);
    sender.endpoint.send(sender.memory.segment(0, 64));
    REQUIRE(polled_completion(sender).status == DAT_DTO_SUCCESS);
    dat_ep_disconnect(receiver.endpoint.get(), DAT_CLOSE_ABRUPT_FLAG);
    REQUIRE(receiver.completion().status == DAT_DTO_SUCCESS);
  }
}

TEST_CASE("in a stream that its receiver cuts off, the sends that arrived are those that succeed",
          "[delivery]") {
  std::mt19937 random(Catch::rngSeed());
  for (int round = 0; round < 40; ++round) {
    const std::size_t size = std::size_t{1} << random() % 20;
    const unsigned sends = 1 + random() % 64;
    const unsigned receives = 1 + random() % 64;
    CAPTURE(size, sends, receives);
    Side sender("tcp"), receiver("tcp");
    connect(sender, receiver);
    for (unsigned count = 0; count < receives; ++count) {
      receiver.endpoint.receive(receiver.memory.segment(0, size));
    }
    for (unsigned count = 0; count < sends; ++count) {
      sender.endpoint.send(sender.memory.segment(0, size));
    }
    const auto successes = [](const Side& side, unsigned completions) {
      unsigned count = 0;
      while (completions-- != 0) count += side.completion().status == DAT_DTO_SUCCESS ? 1 : 0;
      return count;
    };
    const auto early = static_cast<unsigned>(random() % std::min(sends, receives));
    REQUIRE(successes(receiver, early) == early);
    dat_ep_disconnect(receiver.endpoint.get(), DAT_CLOSE_ABRUPT_FLAG);
    CHECK(early + successes(receiver, receives - early) == successes(sender, sends));
  }
}

TEST_CASE("completed sends arrive after their sender has gone", "[delivery]") {
  constexpr std::size_t kSize = 4000;
  constexpr unsigned kMoreThanFitInFlight = 250;
  const bool disconnects = GENERATE(false, true);
  Child receiver([&](const Line& parent) {
    Side side("tcp");
    for (std::uint64_t number = 0; number < kMoreThanFitInFlight; ++number) {
      side.endpoint.receive(side.memory.segment(number * kSize, kSize));
    }
    parent.serve(side);
    for (std::uint64_t number = 0, completed = parent.hear(); number < completed; ++number) {
      side.transfers.complete("a send that had completed", kLimit);
      client::Pattern{number}.verify(side.memory.bytes(number * kSize, kSize), "a message");
    }
  });
  Child sender([&](const Line& parent) {
    Side side("tcp");
    receiver.join(side);
    for (std::uint64_t number = 0; number < kMoreThanFitInFlight; ++number) {
      client::Pattern{number}.fill(side.memory.bytes(number * kSize, kSize));
      side.endpoint.send(side.memory.segment(number * kSize, kSize));
      if (number != 0) continue;
      side.transfers.complete("the first send", kLimit);
      receiver.pause();
    }
    std::uint64_t completed = 1;
    for (DAT_EVENT event; side.transfers.try_next(event, kMoment);) ++completed;
    parent.tell(completed);
    if (disconnects) dat_ep_disconnect(side.endpoint.get(), DAT_CLOSE_ABRUPT_FLAG);
    _exit(0);
  });
  const std::uint64_t completed = sender.hear();
  REQUIRE(sender.succeeded());
  receiver.tell(completed);
  receiver.resume();
  CHECK(receiver.succeeded());
}

TEST_CASE("a send succeeds though its receiver exits as soon as it has polled it", "[delivery]") {
  constexpr int kRounds = 200;
  Child receiver([](const Line& parent) {
    Side side("tcp");
    for (int round = 0; round <= kRounds; ++round) side.endpoint.receive({});
    parent.serve(side);
    for (int round = 0; round < kRounds; ++round) {
      polled_completion(side);
      side.endpoint.send({}, 0, client::Endpoint::kSuppress);
    }
    polled_completion(side);
    std::exit(0);
  });
  Side side("tcp");
  receiver.join(side);
  for (int round = 0; round < kRounds; ++round) {
    side.endpoint.receive({});
    side.endpoint.send({}, 0, client::Endpoint::kSuppress);
    REQUIRE(polled_completion(side).status == DAT_DTO_SUCCESS);
  }
  side.endpoint.send({});
  CHECK(side.completion().status == DAT_DTO_SUCCESS);
  CHECK(receiver.succeeded());
}

TEST_CASE("a send that waits for its receive holds up no earlier write and no response",
          "[delivery]") {
  constexpr std::size_t kTotal = 32 << 20;
  const std::size_t size = kTotal / GENERATE(1U, 200U);
  const char* ia = GENERATE("impatient", "auto");
  Side sender(ia, kTotal), receiver(ia, kTotal);
  connect(sender, receiver);
  client::Pattern{size}.fill(sender.memory.bytes(0, size));
  sender.endpoint.write(sender.memory.segment(0, 8), receiver.memory.remote().segment(0, 8));
  for (std::size_t count = 0; count < kTotal / size; ++count) {
    sender.endpoint.send(sender.memory.segment(0, size));
  }
  CHECK(sender.completion().status == DAT_DTO_SUCCESS);
  REQUIRE(sender.stays_quiet());

  receiver.endpoint.read(receiver.memory.segment(0, 8), sender.memory.remote().segment(0, 8));
  REQUIRE(receiver.completion().status == DAT_DTO_SUCCESS);
  for (std::size_t count = 0; count < kTotal / size; ++count) {
    receiver.endpoint.receive(receiver.memory.segment(0, size));
    REQUIRE(receiver.completion().transfered_length == size);
    REQUIRE(sender.completion().status == DAT_DTO_SUCCESS);
  }
  client::Pattern{size}.verify(receiver.memory.bytes(0, size), "the last message");
}

TEST_CASE("clients cannot make a server without receives hold their messages", "[delivery]") {
  constexpr int kClients = 24;
  constexpr std::size_t kEach = 15 << 20;
  const std::size_t first = GENERATE(false, true) ? kEach : 8;
  const bool then_writes = GENERATE(false, true);
  Child clients([&](const Line& parent) {
    const Side side("tcp", kEach);
    const auto port = parent.hear();
    const client::RemoteBuffer remote{parent.hear(), static_cast<DAT_RMR_CONTEXT>(parent.hear())};
    std::deque<client::Endpoint> endpoints;
    while (endpoints.size() < kClients) {
      auto& endpoint = endpoints.emplace_back(side.adapter, side.transfers, side.transfers,
                                              client::EndpointShape{.requests = Side::kDepth});
      endpoint.connect(side.adapter.address(), port);
      endpoint.send(side.memory.segment(0, first), 0, client::Endpoint::kSuppress);
      const DAT_LMR_TRIPLET part = side.memory.segment(0, 65536);
      for (std::size_t sent = first; sent < kEach; sent += part.segment_length) {
        then_writes ? endpoint.write(part, remote.segment(0, 65536), 0, client::Endpoint::kSuppress)
                    : endpoint.send(part, 0, client::Endpoint::kSuppress);
      }
    }
    parent.hear();
  });
  const Side server("tcp");
  const auto listener = client::Listener::from(server.adapter, kFirstQualifier);
  const std::int64_t before = resident_bytes();
  clients.tell(listener.qualifier());
  clients.tell(server.memory.remote().address);
  clients.tell(server.memory.remote().key);
  std::deque<client::Endpoint> endpoints;
  while (endpoints.size() < kClients) {
    endpoints.emplace_back(server.adapter, server.transfers, server.transfers)
        .accept(listener.next(kLimit));
  }
  std::this_thread::sleep_for(3 * kMoment);
  CHECK(resident_bytes() - before < kClients * (512 << 10));
}

TEST_CASE("short and long sends of several clients take turns at an SRQ's one receive",
          "[delivery]") {
  constexpr std::size_t kLongest = 1 << 20;
  constexpr unsigned kEach = 21;
  const auto size_of = [](unsigned number) { return kLongest >> number * 8 % kEach; };
  const SharingServer server("tcp", 1, kLongest);
  std::deque<Sharer> sharers;
  while (sharers.size() < 3) {
    const Side& side = sharers.emplace_back(server, "tcp").remote;
    client::Pattern{sharers.size()}.fill(side.memory.bytes(0, kLongest));
    for (unsigned number = 0; number < kEach; ++number) {
      side.endpoint.send(side.memory.segment(0, size_of(number)));
    }
    CHECK(side.stays_quiet());
  }
  std::vector<unsigned> received(sharers.size());
  for (std::size_t left = kEach * sharers.size(); left != 0; --left) {
    server.post(0);
    const auto done = client::transfer(server.events.complete("a message", kLimit));
    std::size_t from = 0;
    while (sharers.at(from).endpoint.get() != done.ep_handle) ++from;
    REQUIRE(done.transfered_length == size_of(received[from]++));
    REQUIRE(std::ranges::equal(server.message(done),
                               sharers[from].remote.memory.bytes(0, done.transfered_length)));
    REQUIRE(sharers[from].remote.completion().status == DAT_DTO_SUCCESS);
  }
}

TEST_CASE("a request to a peer of another make completes once that peer's host has it",
          "[delivery]") {
  constexpr std::size_t kSize = 8000;
  Side side("tcp");
  const MockPeer peer(side);
  peer.send({.op = Op::Write});
  const bool sends = GENERATE(true, false);
  const DAT_LMR_TRIPLET source = side.memory.segment(0, kSize);
  for (int count = 0; count < Side::kDepth; ++count) {
    sends ? side.endpoint.send(source) : side.endpoint.write(source, {0x1000, kSize, 7});
  }
  std::size_t completed = 0;
  for (DAT_EVENT event; side.transfers.try_next(event, 2 * kMoment);) ++completed;
  CHECK(completed * kSize <= peer.unread());
  for (int count = 0; count < Side::kDepth; ++count) peer.frame();
  for (; completed < Side::kDepth; ++completed) CHECK(side.completion().status == DAT_DTO_SUCCESS);
}

TEST_CASE("a disconnect takes in what a peer of another make has sent", "[delivery]") {
  for (int round = 0; round < 100; ++round) {
    Side side("tcp", 64);
    const MockPeer peer(side);
    side.endpoint.receive(side.memory.segment(0, 64));
    peer.send({.op = Op::Send, .sequence = 1}, filled(64));
    dat_ep_disconnect(side.endpoint.get(), DAT_CLOSE_ABRUPT_FLAG);
    REQUIRE(side.completion().status == DAT_DTO_SUCCESS);
  }
}

TEST_CASE("the last sends of a peer of another make arrive, or the connection breaks",
          "[delivery]") {
  const bool receives = GENERATE(true, false);
  Side side(receives ? "tcp" : "impatient");
  MockPeer peer(side);
  peer.send({.op = Op::Send, .sequence = 1}, filled(8));
  peer.close();
  if (receives) {
    REQUIRE(side.connection_event(std::chrono::seconds(3)) == 0);
    side.endpoint.receive(side.memory.segment(0, 8));
    CHECK(side.completion().transfered_length == 8);
  }
  CHECK(side.connection_event() ==
        (receives ? DAT_CONNECTION_EVENT_DISCONNECTED : DAT_CONNECTION_EVENT_BROKEN));
}
