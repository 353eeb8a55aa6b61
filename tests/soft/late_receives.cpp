// When a send that waits for a receive lands, in shared memory and over TCP.
#include "tests/catch.hpp"
#include "tests/setting.hpp"
#include "tests/soft/party.hpp"

namespace soft_test {
namespace {

constexpr std::chrono::microseconds kRetryPause{640};

// Sends a message of each size that it hears, until that is 0.
void send_on_demand(const Line& line) {
  const Party party(line, Role::Client);
  while (const auto size = line.hear<std::size_t>()) {
    party.endpoint.send(party.buffer.segment(0, size));
    line.meet();
    party.next_request();
  }
}

// The atomic's answer travels behind the message, which has then found no receive.
void have_a_send_wait(const Party& party, const Line& line, std::size_t size) {
  line.tell(size);
  line.meet();
  party.endpoint.fetch_add(party.buffer.segment(0, 8), party.remote.segment(kBufferSize - 8, 8), 1);
  party.requests.complete("an atomic", kLimit);
}

// Posts `count` receives, and returns how long after that began the first one was filled.
client::Clock::duration receive_late(const Party& party, std::size_t size, std::uint64_t count) {
  const auto start = client::Clock::now();
  for (std::uint64_t cookie = 0; cookie < count; ++cookie) {
    party.endpoint.receive(party.buffer.segment(0, size), cookie);
  }
  client::expect_transfer(party.receives.complete("a receive", kLimit), "a receive", 0, size);
  return client::Clock::now() - start;
}

TEST_CASE("a send that came before an endpoint's first receives lands after a pause", "[once]") {
  const char* transport = GENERATE("auto", "tcp");
  const auto size = GENERATE(as<std::size_t>(), 8, 300001);
  const int round = GENERATE(1, 2, 3);
  CAPTURE(transport, size, round);
  const Setting chosen("DAPL_SOFT_TRANSPORT", transport);
  Child child(send_on_demand);
  const Party party(child.line(), Role::Server);
  have_a_send_wait(party, child.line(), size);
  CHECK(receive_late(party, size, 10) >= kRetryPause);
  child.line().tell(std::size_t{0});
  CHECK(child.succeeds());
}

TEST_CASE("later sends that wait for a receive land without a pause", "[once]") {
  const char* transport = GENERATE("auto", "tcp");
  CAPTURE(transport);
  const Setting chosen("DAPL_SOFT_TRANSPORT", transport);
  Child child(send_on_demand);
  const Party party(child.line(), Role::Server);
  // A busy machine can delay any one of them.
  CHECK(eventually([&] {
    have_a_send_wait(party, child.line(), 8);
    return receive_late(party, 8, 1) < kRetryPause;
  }));
  child.line().tell(std::size_t{0});
  CHECK(child.succeeds());
}

TEST_CASE("a disconnect during that pause completes each receive once", "[once]") {
  const char* transport = GENERATE("auto", "tcp");
  CAPTURE(transport);
  const Setting chosen("DAPL_SOFT_TRANSPORT", transport);
  Child child(send_on_demand);
  const Party party(child.line(), Role::Server);
  have_a_send_wait(party, child.line(), 8);
  party.endpoint.receive(party.buffer.segment(0, 8), 0);
  party.endpoint.receive(party.buffer.segment(0, 8), 1);
  client::check(dat_ep_disconnect(party.endpoint.get(), DAT_CLOSE_ABRUPT_FLAG), "a disconnect");
  CHECK(party.next_receive().user_cookie.as_64 == 0);
  const auto second = party.next_receive();
  CHECK(second.user_cookie.as_64 == 1);
  CHECK(second.status == DAT_DTO_ERR_FLUSHED);
  DAT_EVENT event;
  CHECK_FALSE(party.receives.try_next(event, 10 * kRetryPause));
  child.line().tell(std::size_t{0});
  CHECK(child.succeeds());
}

}  // namespace
}  // namespace soft_test
