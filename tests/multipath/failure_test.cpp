// Links and peers that fail. These cases need a namespace's privileges and may end in
// a skip, so they are hidden from a plain run and ctest starts each by its tag.
#include <thread>

#include "hosts.hpp"
#include "tests/catch.hpp"
#include "tools/common/pattern.hpp"
#include "traffic.hpp"

using namespace multipath_test;

namespace {

constexpr std::size_t kMoreThanSocketsHold = 32 << 20;

// The IA "hasty" has a timeout of 2 s, and its kernel would give up an idle subflow after 3.
void outlast_timeout() { std::this_thread::sleep_for(std::chrono::milliseconds(3500)); }

void lose_each_in_turn(sa_family_t family, Loss loss, int first) {
  const Hosts hosts(family);
  hosts.follow_datinfo();
  const Pair pair(hosts, "first", "first");
  Traffic traffic(*pair.client, *pair.server);
  hosts.await_subflows(1);
  hosts.lose(first, loss);
  traffic.goes_on();
  hosts.repair(first, loss);
  hosts.lose(3 - first, loss);
  traffic.goes_on();
  traffic.finish();
  pair.client->endpoint.disconnect();
  CHECK(pair.server->connection_event() == DAT_CONNECTION_EVENT_DISCONNECTED);
}

// A server in a process of its own, which then runs `rest`.
Child serve(const Hosts& hosts, const std::function<void(Side&)>& rest) {
  return Child([&](const Line& parent) {
    hosts.on(kServer, [&] {
      Side side("hasty", kMoreThanSocketsHold);
      parent.serve(side);
      rest(side);
    });
  });
}

void write_all(const Side& side, const client::RemoteBuffer& remote) {
  client::Pattern{1}.fill(side.memory.bytes(0, kMoreThanSocketsHold));
  side.endpoint.write(side.memory.segment(0, kMoreThanSocketsHold),
                      remote.segment(0, kMoreThanSocketsHold));
}

void await_disconnect(const Side& side) {
  const int event = side.connection_event(3 * kLimit);
  if (event != DAT_CONNECTION_EVENT_DISCONNECTED) client::fail("got event {:#x}", event);
}

}  // namespace

TEST_CASE("traffic outlives the loss of each link in turn", "[.failover]") {
  lose_each_in_turn(AF_INET, Loss::Silent, 1);
}

TEST_CASE("traffic outlives every kind of loss", "[.every-loss]") {
  const auto family = GENERATE(as<sa_family_t>(), AF_INET, AF_INET6);
  const Loss loss = GENERATE(Loss::LinkDown, Loss::Silent);
  const int first = GENERATE(1, 2);
  CAPTURE(family, loss, first);
  lose_each_in_turn(family, loss, first);
}

TEST_CASE("an idle connection keeps a link that was out for longer than the timeout", "[.idle]") {
  const Hosts hosts;
  hosts.follow_datinfo();
  const Pair pair(hosts, "hasty", "hasty");
  hosts.await_subflows(1);
  hosts.lose(1, Loss::Silent);
  outlast_timeout();
  hosts.repair(1, Loss::Silent);
  outlast_timeout();
  hosts.lose(2, Loss::Silent);
  Traffic traffic(*pair.client, *pair.server);
  traffic.goes_on();
  CHECK_NOTHROW(traffic.finish());
}

TEST_CASE("the loss of both links ends every wait in the time set", "[.partition]") {
  const Hosts hosts;
  hosts.follow_datinfo();
  const Pair busy(hosts, "hasty", "hasty"), idle(hosts, "hasty", "hasty");
  hosts.await_subflows(2);
  // Each of these falls back to plain TCP.
  const Pair busy_to_plain(hosts, "hasty", "hasty-plain"), to_plain(hosts, "hasty", "hasty-plain");
  const Pair from_plain(hosts, "hasty-plain", "hasty");
  const auto waiting = hosts.open(kClient, "hasty"), accepting = hosts.open(kServer, "hasty");
  const client::Listener listener = hosts.listen(*accepting, kQualifier);
  waiting->start_connect(hosts.address(kServer, 1), kQualifier);
  const client::Request request = listener.next(kLimit);
  CHECK(multipath_connections() >= 8);

  for (const int link : {1, 2}) hosts.lose(link, Loss::Silent);
  accepting->start_accept(request);
  const auto late = hosts.open(kClient, "hasty");
  late->start_connect(hosts.address(kServer, 1), kQualifier);
  const int posted = post_of_each_kind(*busy.client, busy.server->memory.remote());
  post_of_each_kind(*busy_to_plain.client, busy_to_plain.server->memory.remote());

  // kLimit is less than the default timeout, and than any of the kernel's.
  for (const Pair* pair : {&busy, &idle, &busy_to_plain, &to_plain, &from_plain}) {
    CHECK(pair->client->connection_event() == DAT_CONNECTION_EVENT_BROKEN);
    CHECK(pair->server->connection_event() == DAT_CONNECTION_EVENT_BROKEN);
  }
  for (int count = 0; count < posted; ++count) {
    CHECK(busy.client->completion().status == DAT_DTO_ERR_FLUSHED);
  }
  CHECK(accepting->connection_event() == DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
  CHECK(waiting->connection_event() == DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
  CHECK(late->connection_event() == DAT_CONNECTION_EVENT_UNREACHABLE);
  eventually("the close of every socket", [] { return multipath_connections() == 0; });
}

TEST_CASE("a connection ends with its last subflow, as after the peer's reboot", "[.reset]") {
  const Hosts hosts;
  hosts.follow_datinfo();
  const Pair pair(hosts, "first", "first");
  hosts.await_subflows(1);
  hosts.run_on(kServer, "ss -HtK state established");
  if (hosts.subflows(1) != 0) skip("the kernel does not let ss reset a connection");
  CHECK(pair.client->connection_event() == DAT_CONNECTION_EVENT_BROKEN);
  CHECK(pair.server->connection_event() == DAT_CONNECTION_EVENT_BROKEN);
}

TEST_CASE("a link that has long been silent does not outlast the other's reset", "[.reset]") {
  const Hosts hosts;
  hosts.follow_datinfo();
  const Pair pair(hosts, "hasty", "hasty");
  hosts.await_subflows(1);
  hosts.lose(1, Loss::Silent);
  post_of_each_kind(*pair.client, pair.server->memory.remote());
  // Its resends are then further apart than kLimit.
  REQUIRE(pair.client->connection_event(std::chrono::seconds(28)) == 0);
  hosts.run_on(kServer, "ss -HtK state established src 10.0.2.2");
  if (hosts.subflows(2) != 0) skip("the kernel does not let ss reset a connection");
  CHECK(pair.client->connection_event() == DAT_CONNECTION_EVENT_BROKEN);
}

TEST_CASE("a peer without multipath gets plain TCP", "[.fallback]") {
  const Hosts hosts;
  hosts.follow_datinfo();
  const bool plain_client = GENERATE(true, false);
  const Pair pair(hosts, plain_client ? "second-plain" : "second",
                  plain_client ? "second" : "second-plain");
  Traffic traffic(*pair.client, *pair.server);
  traffic.goes_on();
  traffic.finish();
  CHECK(hosts.subflows(1) == 0);
  CHECK_FALSE(hosts.listens_on(1));
  pair.client->endpoint.disconnect();
  CHECK(pair.server->connection_event() == DAT_CONNECTION_EVENT_DISCONNECTED);
}

TEST_CASE("a peer's death shows after the first link has gone", "[.death]") {
  const Hosts hosts;
  hosts.follow_datinfo();
  Child server = serve(hosts, await_disconnect);
  // Its own timeout is longer than kLimit.
  Side side("first", kMoreThanSocketsHold);
  const client::RemoteBuffer remote = server.join(side, hosts.address(kServer, 1).host());
  hosts.await_subflows(1);
  hosts.lose(1, Loss::Silent);
  if (GENERATE(false, true)) {
    server.pause();
    write_all(side, remote);
    std::this_thread::sleep_for(kMoment);
  }
  server.kill();
  CHECK(side.connection_event() == DAT_CONNECTION_EVENT_BROKEN);
}

TEST_CASE("a stopped peer stays alive on either link", "[.suspension]") {
  const Hosts hosts;
  hosts.follow_datinfo();
  Child server = serve(hosts, [](const Side& side) {
    await_disconnect(side);
    client::Pattern{1}.verify(side.memory.bytes(0, kMoreThanSocketsHold), "the write");
  });
  Side side("hasty", kMoreThanSocketsHold);
  const client::RemoteBuffer remote = server.join(side, hosts.address(kServer, 1).host());
  hosts.await_subflows(1);
  server.pause();
  write_all(side, remote);
  outlast_timeout();
  if (const int link = GENERATE(0, 1, 2); link != 0) hosts.lose(link, Loss::Silent);
  outlast_timeout();
  outlast_timeout();
  server.resume();
  side.transfers.complete("the write", 3 * kLimit);
  side.endpoint.disconnect();
  CHECK(server.succeeded());
}

TEST_CASE("a stopped peer learns of a disconnect over the second link", "[.suspension]") {
  const Hosts hosts;
  hosts.follow_datinfo();
  Child server = serve(hosts, await_disconnect);
  Side side("hasty", kMoreThanSocketsHold);
  const client::RemoteBuffer remote = server.join(side, hosts.address(kServer, 1).host());
  hosts.await_subflows(1);
  hosts.lose(1, Loss::Silent);
  server.pause();
  write_all(side, remote);
  REQUIRE(side.stays_quiet());
  dat_ep_disconnect(side.endpoint.get(), DAT_CLOSE_ABRUPT_FLAG);
  outlast_timeout();
  server.resume();
  CHECK(server.succeeded());
}

TEST_CASE("the loss of both links shows behind a stopped peer's full sockets", "[.suspension]") {
  const Hosts hosts;
  hosts.follow_datinfo();
  Child server = serve(hosts, await_disconnect);
  Side side("hasty", kMoreThanSocketsHold);
  const client::RemoteBuffer remote = server.join(side, hosts.address(kServer, 1).host());
  hosts.await_subflows(1);
  server.pause();
  write_all(side, remote);
  REQUIRE(side.connection_event(3 * kMoment) == 0);
  for (const int link : {1, 2}) hosts.lose(link, Loss::Silent);
  CHECK(side.connection_event(3 * kLimit) == DAT_CONNECTION_EVENT_BROKEN);
}
