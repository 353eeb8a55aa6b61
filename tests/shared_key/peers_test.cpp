// Who connects to whom, and what the others are told.
#include "keys.hpp"
#include "relay.hpp"
#include "tests/catch.hpp"
#include "tools/common/pattern.hpp"

namespace shared_key_test {

TEST_CASE("ends with the same shared key move data, by the path that they would take without",
          "[peers]") {
  const std::string transport = GENERATE("tcp", "auto");
  CAPTURE(transport);
  Child server([&](const Line& parent) {
    Side side = open_side(kDigits, transport.c_str());
    client::Pattern{1}.fill(side.memory.bytes(0, side.memory.size()));
    parent.serve(side);
    parent.hear();
    client::Pattern{2}.verify(side.memory.bytes(0, side.memory.size()), "the write");
  });
  Side side = open_side(kDigits, transport.c_str());
  const std::size_t size = side.memory.size();
  const client::RemoteBuffer remote = server.join(side);
  CHECK(tcp_connections_at(kFirstQualifier) == (transport == "tcp" ? 1 : 0));

  side.endpoint.read(side.memory.segment(0, size), remote.segment(0, size));
  REQUIRE(side.completion().status == DAT_DTO_SUCCESS);
  CHECK_NOTHROW(client::Pattern{1}.verify(side.memory.bytes(0, size), "the read"));
  client::Pattern{2}.fill(side.memory.bytes(0, size));
  side.endpoint.write(side.memory.segment(0, size), remote.segment(0, size));
  REQUIRE(side.completion().status == DAT_DTO_SUCCESS);
  server.tell(0);
  CHECK(server.succeeded());
}

TEST_CASE("a peer with another shared key, or none, stays out, and both ends say why", "[peers]") {
  struct Mismatch {
    std::string server_key;
    std::string client_key;
    const char* server_says;
    const char* client_says;
  };
  const Mismatch mismatch =
      GENERATE(Mismatch{kDigits, kOtherDigits, "another shared key", "another shared key"},
               Mismatch{kDigits, kDigits + "00", "another shared key", "another shared key"},
               Mismatch{kDigits, "", "the peer has no shared key", "this end has none"},
               Mismatch{"", kDigits, "this end has none", "the peer has no shared key"});
  const char* const transport = GENERATE(as<const char*>(), "tcp", "auto");
  CAPTURE(mismatch.server_key, mismatch.client_key, transport);

  LoggedChild server([&](const Line& parent) {
    Side side = open_side(mismatch.server_key, transport);
    const auto listener = client::Listener::from(side.adapter, kFirstQualifier);
    parent.tell(listener.qualifier());
    parent.hear();
    parent.tell(has_no_request(listener));
    side.endpoint.accept(listener.next(kLimit));
    parent.hear();
  });
  const DAT_CONN_QUAL qualifier = server.hear();
  LoggedChild stranger([&](const Line& parent) {
    const Side side = open_side(mismatch.client_key, transport);
    side.start_connect(loopback(), qualifier);
    parent.tell(side.connection_event());
  });
  CHECK(stranger.hear() == DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
  server.tell(0);
  CHECK(server.hear() == 1);
  CHECK_NOTHROW(server.await_log(mismatch.server_says));
  CHECK_NOTHROW(stranger.await_log(mismatch.client_says));
  CHECK_NOTHROW(server.await_log("DAPL_SOFT_KEY_FILE"));
  CHECK_NOTHROW(stranger.await_log("DAPL_SOFT_KEY_FILE"));

  Side welcome = open_side(mismatch.server_key, transport);
  CHECK_NOTHROW(welcome.endpoint.connect(loopback(), qualifier));
}

TEST_CASE("IAs of one process keep their shared keys apart", "[peers]") {
  const char* const transport = GENERATE(as<const char*>(), "tcp", "auto");
  const std::string client_key = GENERATE(as<std::string>(), kOtherDigits, "");
  Side server = open_side(kDigits, transport);
  Side welcome = open_side(kDigits, transport);
  const Side stranger = open_side(client_key, transport);
  connect(welcome, server);

  const auto listener = client::Listener::from(server.adapter, kFirstQualifier);
  stranger.start_connect(loopback(), listener.qualifier());
  CHECK(stranger.connection_event() == DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
  CHECK(has_no_request(listener));
}

}  // namespace shared_key_test
