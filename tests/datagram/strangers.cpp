// A scripted peer over TCP, which shows what a hub takes and from whom.
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "dapl/providers/soft/datagram/format.hpp"
#include "tests/datagram/station.hpp"

namespace datagram_tests {
namespace {

using boost::endian::big_uint16_t;
using boost::endian::big_uint32_t;
using dapl::soft::datagram::Card;
using dapl::soft::datagram::Label;
using dapl::soft::datagram::Purpose;

// MPA's revision 1, without CRC.
struct Handshake {
  static constexpr std::uint8_t kRejected = 0x20;

  std::array<char, 16> key;
  std::uint8_t flags = 0;
  std::uint8_t revision = 1;
  big_uint16_t size = sizeof(Card);
};

struct SendHeader {
  big_uint16_t size;
  std::uint8_t ddp = 0x41;
  std::uint8_t rdmap = 0x43;
  big_uint32_t reserved = 0;
  big_uint32_t queue = 0;
  big_uint32_t sequence;
  big_uint32_t offset = 0;
};

struct Listening {
  Listening() {
    socklen_t size = sizeof address;
    auto* any = reinterpret_cast<sockaddr*>(&address);
    EXPECT(bind(socket, any, size) == 0 && listen(socket, 8) == 0 &&
           getsockname(socket, any, &size) == 0);
  }
  ~Listening() { close(socket); }
  Listening(const Listening&) = delete;
  Listening& operator=(const Listening&) = delete;

  int socket = ::socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
};

class Script {
 public:
  Script(std::uint16_t port, const Card& card) {
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    EXPECT(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
    Handshake request{};
    std::memcpy(request.key.data(), "MPA ID Req Frame", request.key.size());
    write(&request, sizeof request);
    write(&card, sizeof card);
  }
  // Takes a call, and answers it with `card`.
  Script(const Listening& listening, const Card& card) {
    close(std::exchange(socket_, ::accept(listening.socket, nullptr, nullptr)));
    std::array<char, sizeof(Handshake) + sizeof(Card)> request{};
    EXPECT(recv(socket_, request.data(), request.size(), MSG_WAITALL) == std::ssize(request));
    Handshake reply{};
    std::memcpy(reply.key.data(), "MPA ID Rep Frame", reply.key.size());
    write(&reply, sizeof reply);
    write(&card, sizeof card);
  }
  ~Script() { close(socket_); }
  Script(const Script&) = delete;
  Script& operator=(const Script&) = delete;

  // Empty if it is refused.
  std::optional<Card> reply() const {
    Handshake reply{};
    EXPECT(recv(socket_, &reply, sizeof reply, MSG_WAITALL) == sizeof reply);
    if ((reply.flags & Handshake::kRejected) != 0) return std::nullopt;
    Card card;
    EXPECT(recv(socket_, &card, sizeof card, MSG_WAITALL) == sizeof card);
    return card;
  }

  // The first `size` bytes of a datagram; that is a multiple of 4.
  void send(std::uint32_t queue_pair, std::uint64_t number, std::size_t size = 16) {
    const SendHeader header{.size = static_cast<std::uint16_t>(sizeof header - 2 + size),
                            .sequence = ++sequence_};
    const Label label{queue_pair, 0};
    std::vector<char> frame(sizeof header + sizeof label + sizeof number + size);
    std::memcpy(frame.data(), &header, sizeof header);
    std::memcpy(&frame[sizeof header], &label, sizeof label);
    std::memcpy(&frame[sizeof header + sizeof label], &number, sizeof number);
    write(frame.data(), sizeof header + size + sizeof(std::uint32_t));
  }

  // Reads until `wanted` has come, and returns true, or until the end.
  bool read_until(std::string_view wanted) const {
    std::string all;
    for (char next = 0; recv(socket_, &next, 1, 0) == 1;) {
      if ((all += next).ends_with(wanted)) return true;
    }
    return false;
  }

 private:
  void write(const void* data, std::size_t size) const {
    EXPECT(::send(socket_, data, size, MSG_NOSIGNAL) == static_cast<ssize_t>(size));
  }

  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
  std::uint32_t sequence_ = 0;
};

Card card_for(Purpose purpose, std::uint64_t ticket = 0) {
  Card card;
  card.purpose = purpose;
  card.hub = 1;
  card.ticket = ticket;
  return card;
}

// A station that has accepted the script once.
struct Acquainted {
  Acquainted() {
    station.post_receives(kQueueDepth);
    Card card = card_for(Purpose::Resolve);
    card.address = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 127, 0, 0, 1};
    card.port = ntohs(listening.address.sin_port);
    Script script(service_port, card);
    to_script = station.answer();
    told = script.reply().value_or(Card{});
    script.send(told.queue_pair, 0, 0);  // which has the station close the connection
    script.read_until("nothing like this");
  }

  Station station;
  std::uint16_t service_port =
      static_cast<std::uint16_t>(station.listen(station.arrivals).destination.qualifier);
  Listening listening;
  DAT_IB_ADDR_HANDLE to_script{};
  Card told;
};

}  // namespace

TEST_CASE_METHOD(Acquainted, "only a peer that was accepted can call again", "[script]") {
  CHECK_FALSE(Script(told.port, card_for(Purpose::Redial, told.ticket + 1)).reply());
  CHECK_FALSE(Script(told.port, card_for(Purpose::Resolve, told.ticket)).reply());
  CHECK_FALSE(Script(service_port, card_for(Purpose::Redial, told.ticket)).reply());
  expect_empty(station.arrivals);
  Script script(told.port, card_for(Purpose::Redial, told.ticket));
  CHECK(script.reply());
  script.send(told.queue_pair, 5);
  CHECK(station.receive() == 5);
}

TEST_CASE_METHOD(Acquainted, "a message that is no datagram ends its connection alone",
                 "[script]") {
  for (const std::size_t size : {std::size_t{0}, std::size_t{4}, sizeof(Label) + kMtu + 4}) {
    Script script(told.port, card_for(Purpose::Redial, told.ticket));
    CHECK(script.reply());
    script.send(told.queue_pair, size);
    CHECK(station.receive() == size);
    script.send(told.queue_pair, 1, size);
    CHECK_FALSE(script.read_until("nothing like this"));
  }
  expect_empty(station.receives);
}

TEST_CASE("datagrams do not go to another IA that has their peer's port", "[script]") {
  setenv("DAPL_SOFT_MPA_REVISION", "1", 1);
  Acquainted with;
  unsetenv("DAPL_SOFT_MPA_REVISION");
  std::uint64_t number = 0;
  const std::string_view payload = "a secret";
  std::memcpy(&number, payload.data(), sizeof number);
  with.station.post(with.to_script, number);
  Card card = card_for(Purpose::Accept);
  card.hub = 2;
  CHECK_FALSE(Script(with.listening, card).read_until(payload));
  CHECK(Script(with.listening, card_for(Purpose::Accept)).read_until(payload));
}

TEST_CASE("a close waits for a peer that was out of reach, and now answers slowly", "[script]") {
  setenv("DAPL_SOFT_MPA_REVISION", "1", 1);
  Acquainted with;
  unsetenv("DAPL_SOFT_MPA_REVISION");
  with.station.send(with.to_script, 1);
  for (int call = 0; call < 3; ++call) {
    Script(with.listening, card_for(Purpose::Redial)).read_until("nothing like this");
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  std::uint64_t number = 0;
  const std::string_view payload = "the last";
  std::memcpy(&number, payload.data(), sizeof number);
  with.station.send(with.to_script, number);
  Thread closing([&] { OK(with.station.close()); });
  std::this_thread::sleep_for(std::chrono::seconds(1));
  REQUIRE_FALSE(closing.finished());
  CHECK(Script(with.listening, card_for(Purpose::Accept)).read_until(payload));
}

TEST_CASE("a connected endpoint's private data is never taken for a resolution") {
  Pair pair;
  const Card card = card_for(Purpose::Resolve);
  pair.establish(pair.request(pair.client.ep, {reinterpret_cast<const char*>(&card), 256}),
                 pair.client.ep, pair.server.ep);
}

}  // namespace datagram_tests
