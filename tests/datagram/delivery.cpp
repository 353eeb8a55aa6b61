// What becomes of a datagram.
#include <arpa/inet.h>

#include <cstring>

#include "tests/datagram/station.hpp"

namespace datagram_tests {
namespace {

int count_connected_sockets() {
  int count = 0;
  for (int fd = 0; fd < 1024; ++fd) {
    sockaddr_storage peer{};
    socklen_t size = sizeof peer;
    count += getpeername(fd, reinterpret_cast<sockaddr*>(&peer), &size) == 0 ? 1 : 0;
  }
  return count;
}

}  // namespace

TEST_CASE_METHOD(Stations, "the bytes before the payload are a route header") {
  server.post_receives(1);
  client.send(to_server, 1, 300);
  CHECK(server.receive() == 1);
  const std::uint8_t* header = server.inbox.bytes;
  in6_addr loopback{};
  inet_pton(AF_INET6, "::ffff:127.0.0.1", &loopback);
  CHECK(header[0] == 0x60);
  CHECK(header[4] * 256 + header[5] == 300);
  CHECK(std::memcmp(header + 8, &loopback, sizeof loopback) == 0);
  CHECK(std::memcmp(header + 24, &loopback, sizeof loopback) == 0);
}

TEST_CASE_METHOD(Stations, "a datagram with no receive or no endpoint is dropped") {
  // One IA's datagrams to another keep their order, so this endpoint's show when others are over.
  DAT_EP_HANDLE witness = server.make_ep(datagram_attributes());
  DAT_EP_HANDLE freed = server.make_ep(datagram_attributes());
  const auto address_of = [&](DAT_EP_HANDLE ep) {
    OK(start_connect(ep, client.listen(client.arrivals).destination));
    const DAT_IB_ADDR_HANDLE address = client.answer();
    expect_address(server.connections);
    return address;
  };
  const DAT_IB_ADDR_HANDLE to_witness = address_of(witness);
  const DAT_IB_ADDR_HANDLE to_freed = address_of(freed);
  DAT_IB_ADDR_HANDLE to_nobody = to_server;
  to_nobody.qpn = 0xffffff;
  OK(dat_ep_free(freed));
  OK(post_receive(witness, server.inbox.local(0, server.place_size), 0));

  for (int round = 0; round < 200; ++round) {
    for (const DAT_IB_ADDR_HANDLE& to : {to_server, to_freed, to_nobody}) client.post(to, 1);
  }
  client.send(to_witness, 2);
  CHECK(server.receive() == 2);
  server.post_receives(1);
  client.send(to_server, 3);
  CHECK(server.receive() == 3);
}

TEST_CASE_METHOD(Stations, "a receive that is too short or has no region fails alone") {
  const Memory gone = server.make_memory(kPage);
  OK(post_receive(server.ep, server.memory.local(0, kRouteHeader + 99), 1));
  OK(post_receive(server.ep, gone.local(0, kPage), 2));
  OK(dat_lmr_free(gone.lmr));
  server.post_receives(1);
  for (std::uint64_t number = 0; number < 3; ++number) client.send(to_server, number, 100);
  CHECK(expect_completion(server.receives, 1).status == DAT_DTO_ERR_LOCAL_LENGTH);
  CHECK(expect_completion(server.receives, 2).status == DAT_DTO_ERR_LOCAL_PROTECTION);
  CHECK(server.receive() == 2);
  CHECK((server.memory.untouched() && gone.untouched()));
}

TEST_CASE_METHOD(Stations, "a datagram is gathered and scattered") {
  std::array to{server.memory.local(0, 30), server.memory.local(100, 20),
                server.memory.local(kPage, kPage)};
  std::array from{client.memory.local(0, 10), client.memory.local(kPage, 1000)};
  client.memory.fill(0, 10, 1);
  client.memory.fill(kPage, 1000, 2);
  OK(dat_ep_post_recv(server.ep, 3, to.data(), cookie_of(1), DAT_COMPLETION_DEFAULT_FLAG));
  OK(dat_ib_post_send_ud(client.ep, 2, from.data(), &to_server, cookie_of(2),
                         DAT_COMPLETION_DEFAULT_FLAG));
  CHECK(expect_done(server.receives, 1).transfered_length == kRouteHeader + 1010);
  CHECK((server.memory.holds(110, 10, 1) && server.memory.holds(kPage, 1000, 2)));
  CHECK((server.memory.untouched(30, 70) && server.memory.untouched(kPage + 1000, 100)));
}

TEST_CASE_METHOD(Stations, "a datagram lands while its target makes no call") {
  server.post_receives(1);
  client.post(to_server, 1, 100);
  eventually([&] { return server.inbox.landed(kRouteHeader + 99); });
  CHECK(server.receive() == 1);
}

TEST_CASE_METHOD(Stations, "a datagram triggers a CNO") {
  DAT_CNO_HANDLE cno = server.make_cno();
  OK(dat_evd_modify_cno(server.receives, cno));
  server.post_receives(1);
  DAT_EVD_HANDLE triggering = nullptr;
  Thread waiter([&] { OK(dat_cno_wait(cno, kPatience, &triggering)); });
  waiter.wait_until_asleep();
  client.send(to_server, 1);
  waiter.join();
  CHECK(triggering == server.receives);
}

TEST_CASE("only a solicited datagram ends a solicited wait") {
  Station client;
  Station server;
  DAT_EP_ATTR attr = datagram_attributes();
  attr.recv_completion_flags = DAT_COMPLETION_SOLICITED_WAIT_FLAG;
  server.replace_ep(attr);
  OK(start_connect(client.ep, server.listen(server.arrivals).destination));
  server.answer();
  const DAT_IB_ADDR_HANDLE to_server = expect_address(client.connections);
  server.post_receives(2);
  Waiter waiter(server.receives);
  client.send(to_server, 1, 100);
  eventually([&] { return server.inbox.landed(kRouteHeader + 99); });
  pause_a_moment();
  CHECK_FALSE(waiter.thread.finished());
  client.post(to_server, 2, 100, DAT_COMPLETION_SOLICITED_WAIT_FLAG);
  OK(waiter.result());
  CHECK(server.receive() == 2);
}

TEST_CASE("an endpoint sends to itself") {
  Station station;
  OK(start_connect(station.ep, station.listen(station.arrivals).destination));
  const std::array addresses{station.answer(), expect_address(station.connections)};
  station.post_receives(2);
  for (const DAT_IB_ADDR_HANDLE& address : addresses) {
    station.send(address, 7, kMtu);
    CHECK(station.receive() == 7);
  }
}

TEST_CASE_METHOD(Stations, "an address handle outlives its endpoint, and serves others") {
  client.receives = client.make_evd(DAT_EVD_DTO_FLAG);
  client.requests = client.make_evd(DAT_EVD_DTO_FLAG);
  client.replace_ep(datagram_attributes());
  server.post_receives(1);
  client.send(to_server, 1);
  CHECK(server.receive() == 1);
}

TEST_CASE("a fast sender loses nothing and keeps its order") {
  constexpr DAT_COUNT kCount = 3000;
  Stations both(kCount);
  both.server.post_receives(kCount);
  for (std::uint64_t number = 0; number < kCount; ++number) {
    both.client.post(both.to_server, number, 8 + number * 37 % (kMtu - 7));
  }
  for (std::uint64_t number = 0; number < kCount; ++number) EXPECT(both.server.receive() == number);
}

TEST_CASE("a burst of suppressed sends leaves a shallow queue, and outlives its endpoint") {
  constexpr DAT_COUNT kCount = 1000;
  Stations both(kCount);
  both.server.post_receives(kCount);
  DAT_LMR_TRIPLET from = both.client.memory.local(0, sizeof(std::uint64_t));
  both.client.memory.word(0) = 9;
  for (DAT_COUNT count = 0; count < kCount; ++count) {
    OK(dat_ib_post_send_ud(both.client.ep, 1, &from, &both.to_server, cookie_of(1),
                           DAT_COMPLETION_SUPPRESS_FLAG));
  }
  OK(dat_ep_free(both.client.ep));
  for (DAT_COUNT count = 0; count < kCount; ++count) EXPECT(both.server.receive() == 9);
}

TEST_CASE("two IAs that resolve each other at once, and often, keep one connection") {
  const int before = count_connected_sockets();
  Stations both;
  const Listener back = both.client.listen(both.client.arrivals);
  both.server.post_receives(kQueueDepth);
  both.client.post_receives(kQueueDepth);
  for (std::uint64_t round = 0; round < 50; ++round) {
    OK(start_connect(both.client.ep, both.listener.destination));
    OK(start_connect(both.server.ep, back.destination));
    both.client.post(both.to_server, round);
    both.server.post(both.to_client, round);
    for (const Station* station : {&both.client, &both.server}) station->accept_request();
    for (Station* station : {&both.client, &both.server}) {
      expect_address(station->connections);
      expect_address(station->connections);
      EXPECT(station->receive_and_repost() == round);
    }
  }
  eventually([&] { return count_connected_sockets() == before + 2; });
}

TEST_CASE_METHOD(Stations, "a resolution carries the longest private data") {
  const std::string question(256, 'q');
  const std::string reply(256, 'r');
  const auto data_of = [](const DAT_EVENT& event) {
    const DAT_CONNECTION_EVENT_DATA& got = event.event_data.connect_event_data;
    return std::string(static_cast<const char*>(got.private_data), got.private_data_size);
  };
  const auto request = [&] {
    OK(start_connect(client.ep, listener.destination, question));
    return expect_event(server.arrivals, DAT_IB_UD_CONNECTION_REQUEST_EVENT)
        .event_data.cr_arrival_event_data.cr_handle;
  };
  OK(accept(request(), server.ep, reply));
  CHECK(data_of(expect_event(client.connections, DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED)) == reply);
  CHECK(data_of(expect_event(server.connections, DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED)) ==
        question);
  OK(reject(request(), reply));
  CHECK(data_of(expect_event(client.connections, DAT_IB_UD_CONNECTION_REJECT_EVENT)) == reply);
}

}  // namespace datagram_tests
