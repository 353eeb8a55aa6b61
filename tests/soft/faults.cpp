// A peer that exits, is killed or is stopped.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <random>
#include <thread>

#include "tests/catch.hpp"
#include "tests/seccomp.hpp"
#include "tests/soft/party.hpp"

namespace soft_test {
namespace {

void hang() {
  for (;;) pause();
}

TEST_CASE("a completed send arrives although its sender exits at once") {
  const std::size_t size = GENERATE(std::size_t{8}, 20000, kMiB);
  CAPTURE(size);
  constexpr std::size_t kMessages = 5;
  // The receiver is a child too, so that it can be stopped while the sender works.
  Child receiver([size](const Line& line) {
    Party party;
    for (std::size_t i = 0; i < kMessages; ++i) {
      party.endpoint.receive(party.buffer.segment(i * size, size));
    }
    const client::Listener listener = listen_anywhere(party.adapter);
    line.tell(listener.qualifier());
    party.endpoint.accept(listener.next(kLimit));
    line.meet();
    for (std::size_t i = 0; i < kMessages; ++i) party.receives.complete("a message", kLimit);
    client::Pattern{size}.verify(party.buffer.bytes(0, kMessages * size), "the messages");
    expect(party.next_connection_event() == DAT_CONNECTION_EVENT_BROKEN, "the exit is reported");
  });
  const auto qualifier = receiver.line().hear<DAT_CONN_QUAL>();
  Child sender([=](const Line& line) {
    Party party;
    party.endpoint.connect(party.adapter.address(), qualifier);
    client::Pattern{size}.fill(party.buffer.bytes(0, kMessages * size));
    line.meet();
    for (std::size_t i = 0; i < kMessages; ++i) {
      party.endpoint.send(party.buffer.segment(i * size, size));
      party.requests.complete("a send", kLimit);
    }
    _exit(0);
  });
  receiver.line().meet();
  // These complete in the ring, so the receiver first looks when the sender is gone.
  if (size < kMiB) receiver.stop();
  sender.line().meet();
  CHECK(sender.succeeds());
  receiver.resume();
  CHECK(receiver.succeeds());
}

TEST_CASE("a send to a client that gives up before it sees the accept is not lost unnoticed") {
  Child child([](const Line& line) {
    const Party party;
    party.endpoint.receive(party.buffer.segment(0, 8));
    support::SocketAddress address = party.adapter.address();
    client::check(dat_ep_connect(party.endpoint.get(), address.get(), line.hear<DAT_CONN_QUAL>(),
                                 DAT_TIMEOUT_INFINITE, 0, nullptr, DAT_QOS_BEST_EFFORT,
                                 DAT_CONNECT_DEFAULT_FLAG),
                  "dat_ep_connect");
    // The server's keys never arrive, and so neither does its answer.
    expect(forbid_system_calls(Threads::All, {SYS_recvmsg}, EAGAIN), "a filter");
    line.meet();
    client::check(dat_ep_disconnect(party.endpoint.get(), DAT_CLOSE_ABRUPT_FLAG), "disconnect");
    line.tell(party.next_receive().status == DAT_DTO_SUCCESS);
  });
  Party party;
  const client::Listener listener = listen_anywhere(party.adapter);
  child.line().tell(listener.qualifier());
  child.line().hear<char>();
  party.endpoint.accept(listener.next(kLimit));
  party.endpoint.send(party.buffer.segment(0, 8));
  child.line().tell('.');
  const bool arrived = child.line().hear<bool>();
  CHECK((arrived || party.next_request().status != DAT_DTO_SUCCESS));
}

TEST_CASE("a send that succeeded arrives although its receiver disconnects at once", "[any-link]") {
  const std::size_t size = GENERATE(std::size_t{8}, 20000, kMiB);
  CAPTURE(size);
  Child child([size](const Line& line) {
    const Party party(line, Role::Server);
    party.endpoint.receive(party.buffer.segment(0, size));
    line.hear<char>();
    client::check(dat_ep_disconnect(party.endpoint.get(), DAT_CLOSE_ABRUPT_FLAG), "disconnect");
    party.receives.complete("the message", kLimit);
  });
  const Party party(child.line(), Role::Client);
  party.endpoint.send(party.buffer.segment(0, size));
  party.requests.complete("a send", kLimit);
  child.line().tell('.');
  CHECK(child.succeeds());
}

TEST_CASE("a send that succeeded arrives although a request of its receiver fails",
          "[once][new-kernel]") {
  // The receiver is the sender's parent, since Yama lets it reach its child.
  Child receiver([](const Line&) {
    Child sender([](const Line& line) {
      const Party party(line, Role::Server);
      line.meet();
      party.endpoint.send(party.buffer.segment(0, 8));
      party.requests.complete("a send", kLimit);
      line.meet();
      hang();
    });
    Party party;
    party.endpoint.receive(party.buffer.segment(0, 8));
    party.endpoint.connect(party.adapter.address(), sender.line().hear<DAT_CONN_QUAL>());
    sender.line().tell(party.buffer.remote());
    const auto target = sender.line().hear<client::RemoteBuffer>();

    // The send is made while the post, which holds the IA's lock, waits to read its segment.
    static const Line* const to_sender = &sender.line();
    static std::byte* const page = party.buffer.data() + 2 * kMiB;
    const auto* source = new (page) DAT_LMR_TRIPLET(party.buffer.segment(kMiB, 8));
    std::signal(SIGSEGV, [](int) {
      to_sender->meet();
      to_sender->meet();
      mprotect(page, kMiB, PROT_READ);
    });
    mprotect(party.buffer.data() + kMiB, 2 * kMiB, PROT_NONE);
    party.endpoint.write(*source, target.segment(0, 8));
    expect(party.next_request().status != DAT_DTO_SUCCESS, "the write fails");
    party.receives.complete("the message", kLimit);
    _exit(0);
  });
  CHECK(receiver.succeeds());
}

TEST_CASE("a killed peer breaks the connection, and all work is flushed in order", "[any-link]") {
  const bool leaves_a_child = GENERATE(false, true);
  CAPTURE(leaves_a_child);
  Child child([leaves_a_child](const Line& line) {
    const Party party(line, Role::Server);
    // It holds the sockets open, until the test closes the line.
    if (leaves_a_child && fork() == 0) {
      try {
        line.hear<char>();
      } catch (const std::exception&) {
        _exit(0);
      }
    }
    line.tell('.');
    hang();
  });
  const Party party(child.line(), Role::Client);
  child.line().hear<char>();
  party.endpoint.receive(party.buffer.segment(0, 8));
  party.endpoint.send(party.buffer.segment(0, kMiB), 0);
  party.endpoint.write(party.buffer.segment(0, 8), party.remote.segment(0, 8), 1);
  party.endpoint.read(party.buffer.segment(0, kMiB), party.remote.segment(0, kMiB), 2);
  child.kill();

  CHECK(party.next_connection_event() == DAT_CONNECTION_EVENT_BROKEN);
  for (std::uint64_t cookie = 0; cookie < 3; ++cookie) {
    const auto completion = party.next_request();
    CHECK(completion.user_cookie.as_64 == cookie);
    CHECK(completion.status == DAT_DTO_ERR_FLUSHED);
  }
  CHECK(party.next_receive().status == DAT_DTO_ERR_FLUSHED);
}

TEST_CASE("a stopped peer delays work, and loses none", "[any-link]") {
  Child child([](const Line& line) {
    const Party party(line, Role::Server);
    for (int i = 0; i < kDepth; ++i) party.endpoint.receive(party.buffer.segment(0, 9000));
    line.meet();
    for (int i = 0; i < kDepth; ++i) party.receives.complete("a message", kLimit);
    line.meet();
  });
  const Party party(child.line(), Role::Client);
  child.line().meet();
  child.stop();
  for (int i = 0; i < kDepth; ++i) party.endpoint.send(party.buffer.segment(0, 9000));
  child.resume();
  for (int i = 0; i < kDepth; ++i) party.requests.complete("a send", kLimit);
  child.line().meet();
  CHECK(child.succeeds());
}

TEST_CASE("ordinary memory is reached while its owner is stopped", "[one-copy][new-kernel]") {
  // The parent is the initiator, since Yama lets it reach its child.
  Child child([](const Line& line) {
    const Party party(line, Role::Server);
    line.meet();
  });
  const Party party(child.line(), Role::Client);
  child.stop();
  client::Pattern{1}.fill(party.buffer.bytes(0, kMiB));
  party.endpoint.write(party.buffer.segment(0, kMiB), party.remote.segment(1, kMiB));
  party.endpoint.read(party.buffer.segment(kMiB, kMiB), party.remote.segment(1, kMiB));
  CHECK(party.next_request().status == DAT_DTO_SUCCESS);
  CHECK(party.next_request().status == DAT_DTO_SUCCESS);
  client::Pattern{1}.verify(party.buffer.bytes(kMiB, kMiB), "what was read back");
}

enum class Writer { Running, Stopped, Killed };

// Writes until a write is refused.
void write_forever(const Line& line, std::size_t size) {
  const Party party(line, Role::Client);
  const auto target = line.hear<client::RemoteBuffer>();
  std::memset(party.buffer.data(), 0xaa, size);
  DAT_DTO_COMPLETION_STATUS status = DAT_DTO_SUCCESS;
  while (status == DAT_DTO_SUCCESS) {
    party.endpoint.write(party.buffer.segment(0, size), target.segment(0, size));
    status = party.next_request().status;
  }
  expect(status == DAT_DTO_ERR_REMOTE_ACCESS, "a write to a freed region is refused");
  expect(party.next_connection_event() == DAT_CONNECTION_EVENT_BROKEN, "that breaks the writer");
}

TEST_CASE("nothing lands once dat_lmr_free has returned", "[any-link]") {
  const Writer writer = GENERATE(Writer::Running, Writer::Stopped, Writer::Killed);
  const std::size_t size = GENERATE(std::size_t{4096}, 4 * kMiB);
  const unsigned trial = GENERATE(range(0U, 4U));
  CAPTURE(writer, size, trial);

  Child child([size](const Line& line) { write_forever(line, size); });
  const Party party(child.line(), Role::Server);
  const client::Pages pages(size);
  std::optional<client::Region> region(std::in_place, party.adapter,
                                       std::span(pages.start(), size));
  child.line().tell(region->remote());
  await_byte(pages.start() + size - 1, std::byte{0xaa});
  std::this_thread::sleep_for(std::chrono::microseconds(std::mt19937(trial)() % 2000));

  if (writer == Writer::Stopped) child.stop();
  if (writer == Writer::Killed) child.kill();
  region.reset();
  // From the end, to meet a copy that is still under way.
  for (std::size_t page = size; page != 0; page -= 4096) {
    std::memset(pages.start() + page - 4096, 0, 4096);
  }
  if (writer == Writer::Stopped) child.resume();
  if (writer != Writer::Killed) CHECK(child.succeeds());
  CHECK(party.next_connection_event() == DAT_CONNECTION_EVENT_BROKEN);
  CHECK((pages.start()[0] == std::byte{} &&
         std::memcmp(pages.start(), pages.start() + 1, size - 1) == 0));
}

TEST_CASE("a read that is stopped while its source is freed brings the right bytes, or fails",
          "[any-link]") {
  const unsigned trial = GENERATE(range(0U, 4U));
  constexpr std::size_t kSize = 4 * kMiB;
  Child child([](const Line& line) {
    const Party party(line, Role::Client);
    const auto source = line.hear<client::RemoteBuffer>();
    for (bool first = true;; first = false) {
      party.endpoint.read(party.buffer.segment(0, kSize), source.segment(0, kSize));
      if (party.next_request().status != DAT_DTO_SUCCESS) return;
      const std::byte* const bytes = party.buffer.data();
      expect(bytes[0] == std::byte{0xaa} && bytes[kSize - 1] == std::byte{0xaa},
             "the read is true");
      if (first) line.tell('.');
    }
  });
  const Party party(child.line(), Role::Server);
  const client::Pages pages(kSize);
  std::memset(pages.start(), 0xaa, kSize);
  std::optional<client::Region> region(std::in_place, party.adapter,
                                       std::span(pages.start(), kSize));
  child.line().tell(region->remote());
  child.line().hear<char>();
  std::this_thread::sleep_for(std::chrono::microseconds(std::mt19937(trial)() % 2000));
  child.stop();
  region.reset();
  std::memset(pages.start(), 0, kSize);
  child.resume();
  CHECK(child.succeeds());
}

TEST_CASE("a long send whose region is freed before its receive is posted fails at the sender") {
  Child child([](const Line& line) {
    const Party party(line, Role::Server);
    line.meet();
    party.endpoint.receive(party.buffer.segment(0, kMiB));
    expect(party.next_connection_event() == DAT_CONNECTION_EVENT_BROKEN, "the receiver is told");
    expect(party.next_receive().status == DAT_DTO_ERR_FLUSHED, "its receive is flushed");
  });
  const Party party(child.line(), Role::Client);
  party.endpoint.send(client::Buffer(party.adapter, kMiB).segment(0, kMiB));
  child.line().meet();
  CHECK(party.next_request().status == DAT_DTO_ERR_LOCAL_PROTECTION);
  CHECK(child.succeeds());
}

}  // namespace
}  // namespace soft_test
