#include "dapl/providers/soft/iwarp/tunnel.hpp"

#include <unistd.h>

#include <random>

#include "dapl/providers/soft/iwarp/writer.hpp"
#include "tests/catch.hpp"

using namespace dapl::soft::iwarp;

namespace {

using ByteString = std::vector<std::byte>;

std::unique_ptr<dapl::soft::tls::Credentials> make_credentials() {
  const ByteString key(32, std::byte{7});
  const char* reason = nullptr;
  std::unique_ptr<dapl::soft::tls::Credentials> made(
      dapl_soft_tls_credentials(key.data(), key.size(), &reason));
  REQUIRE(made);
  return made;
}

std::array<support::Descriptor, 2> make_sockets() {
  int ends[2];
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
  return {support::Descriptor(ends[0]), support::Descriptor(ends[1])};
}

struct Ends {
  Ends() {
    CHECK_FALSE(client.shake_hands());
    CHECK_FALSE(server.shake_hands());
    REQUIRE(client.shake_hands());
    client.send_at_once();
    REQUIRE(server.shake_hands());
  }

  // Gives the server `records` as if the network had cut them anywhere.
  ByteString deliver(Bytes records, std::mt19937& random) {
    Buffer text(Tunnel::kReserve + 1 + random() % 40000);
    ByteString opened;
    while (!records.empty()) {
      const std::size_t size = std::min<std::size_t>(records.size(), 1 + random() % 30000);
      REQUIRE(write(sockets[0].get(), records.data(), size) == static_cast<ssize_t>(size));
      records = records.subspan(size);
      while (server.receive(text).bytes != 0) {
        opened.insert(opened.end(), text.bytes().begin(), text.bytes().end());
        text.consume(text.size());
      }
    }
    return opened;
  }

  std::unique_ptr<dapl::soft::tls::Credentials> credentials = make_credentials();
  std::array<support::Descriptor, 2> sockets = make_sockets();
  Tunnel client{*credentials, sockets[0].get(), Role::Initiator};
  Tunnel server{*credentials, sockets[1].get(), Role::Responder};
};

ByteString random_text(std::mt19937& random) {
  ByteString text(1 + random() % Tunnel::kLongestText);
  for (std::byte& byte : text) byte = std::byte(random());
  return text;
}

}  // namespace

TEST_CASE("a tunnel holds back no text once its socket is empty") {
  std::mt19937 random(GENERATE(range(0U, 10U)));
  Ends ends;
  const ByteString text = random_text(random);
  REQUIRE(ends.client.seal(text));
  ends.client.close();
  CHECK(ends.deliver(ends.client.unsent().bytes(), random) == text);
  CHECK(ends.server.ended());
  CHECK(ends.server.failure().empty());
}

TEST_CASE("a tunnel gives exactly the records before one that was changed") {
  constexpr std::size_t kRecordText = 16384;
  constexpr std::size_t kHeader = 5;
  constexpr std::size_t kRecord = kHeader + kRecordText + 17;
  std::mt19937 random(GENERATE(range(0U, 10U)));
  Ends ends;
  ByteString text = random_text(random);
  REQUIRE(ends.client.seal(text));
  const Bytes sealed = ends.client.unsent().bytes();
  ByteString records(sealed.begin(), sealed.end());
  std::size_t place = random() % records.size();
  if (place % kRecord < kHeader) place += kHeader;  // a longer length would only make it wait
  records[place] ^= std::byte{1} << random() % 8;
  text.resize(place / kRecord * kRecordText);
  CHECK(ends.deliver(records, random) == text);
  CHECK_FALSE(ends.server.failure().empty());
}

TEST_CASE("a tunnel changes its traffic key after a million records") {
  constexpr std::size_t kRecords = (1 << 20) + 1000;
  constexpr std::size_t kRecord = 5 + 1 + 17;
  constexpr std::size_t kKeyUpdate = 5 + 5 + 17;
  Ends ends;
  Buffer text(Tunnel::kReserve + 65536);
  const std::array one{std::byte{1}};
  std::size_t on_the_wire = 0;
  std::size_t opened = 0;
  for (std::size_t count = 1; count <= kRecords && ends.client.seal(one); ++count) {
    if (count % 1000 != 0 && count != kRecords) continue;
    ends.client.send_at_once();
    on_the_wire += ends.server.receive(text).bytes;
    opened += text.size();
    text.consume(text.size());
  }
  CHECK(opened == kRecords);
  CHECK(on_the_wire == kRecords * kRecord + kKeyUpdate);
}

TEST_CASE("a writer counts a frame as sent only once the socket has all of its record") {
  Ends ends;
  Writer writer(ends.sockets[0].get(), false, &ends.client);
  const ByteString body(kMaxBody);
  while (writer.make_room()) writer.add_frame({.op = Op::Send}, body);
  REQUIRE(writer.blocked());
  writer.end_stream();
  Buffer text(Tunnel::kReserve + 5000);
  std::size_t opened = 0;
  for (bool flushed = false; !flushed;) {
    writer.unblock();
    flushed = writer.flush();
    while (ends.server.receive(text).bytes != 0) {
      opened += text.size();
      text.consume(text.size());
    }
    CHECK(writer.sent() <= opened);
  }
  CHECK(writer.empty());
  CHECK(writer.sent() == opened);
  CHECK(writer.position() == opened);
  CHECK(ends.server.ended());
}
