// The completion flags.
#include "tests/conformance/check.hpp"

namespace conformance {
namespace {

constexpr int kSuppress = DAT_COMPLETION_SUPPRESS_FLAG;
constexpr int kUnsignalled = DAT_COMPLETION_UNSIGNALLED_FLAG;

DAT_RETURN write_word(const Pair& pair, std::uint64_t cookie, int flags) {
  return post_write(pair.client.ep, pair.client.memory.local(0, 8), pair.server.memory.remote(0, 8),
                    cookie, flags);
}

// A full queue is no failure here: its requests only need time to finish.
void write_when_there_is_room(const Pair& pair, std::uint64_t cookie, int flags) {
  DAT_RETURN code = DAT_SUCCESS;
  eventually(
      [&] { return !is(code = write_word(pair, cookie, flags), DAT_INSUFFICIENT_RESOURCES); });
  OK(code);
}

std::uint64_t cookie_in(const DAT_EVENT& event) {
  return event.event_data.dto_completion_event_data.user_cookie.as_64;
}

}  // namespace

TEST_CASE_METHOD(ConnectedPair, "SUPPRESS hides the success of a request", "[flags]") {
  client.memory.fill(0, 64, 1);
  OK(post_receive(server.ep, server.memory.local(64, 64), 1));
  OK(post_send(client.ep, client.memory.local(0, 64), 1, kSuppress));
  OK(write_word(*this, 2, kSuppress));
  OK(post_read(client.ep, client.memory.local(64, 8), server.memory.remote(0, 8), 3, kSuppress));
  OK(write_word(*this, 4, 0));
  expect_done(client.requests, 4);
  expect_empty(client.requests);
  expect_done(server.receives, 1);
  CHECK(client.memory.holds(64, 8, 1));
}

TEST_CASE_METHOD(ConnectedPair, "SUPPRESS does not hide a failure", "[flags]") {
  const DAT_RMR_TRIPLET outside = server.memory.remote(server.memory.size, 8);
  OK(write_word(*this, 1, kSuppress));
  OK(post_read(client.ep, client.memory.local(64, 8), outside, 2, kSuppress));
  OK(write_word(*this, 3, kSuppress));
  CHECK(expect_completion(client.requests, 2).status != DAT_DTO_SUCCESS);
  expect_flushed(client.requests, 3);
}

TEST_CASE_METHOD(ConnectedPair, "requests that are all suppressed never fill the queue for good",
                 "[flags][consumers]") {
  for (const int flags : {kSuppress, kSuppress | kUnsignalled}) {
    for (int i = 0; i < 10 * kDepth; ++i) write_when_there_is_room(*this, 1, flags);
    write_when_there_is_room(*this, 2, 0);
    expect_done(client.requests, 2);
  }
  expect_empty(client.requests);
}

TEST_CASE_METHOD(ConnectedPair, "a suppressed request that succeeded is not flushed", "[flags]") {
  OK(post_receive(server.ep, server.memory.local(0, 8), 1));
  OK(post_send(client.ep, client.memory.local(0, 8), 1, kSuppress));
  expect_done(server.receives, 1);
  deliver(server, server.ep, client, client.ep);
  pause_a_moment();  // for the transport's acknowledgement
  disconnect();
  expect_empty(client.requests);
}

TEST_CASE_METHOD(ConnectedPair, "UNSIGNALLED needs an endpoint that allows it", "[flags]") {
  const DAT_LMR_TRIPLET local = client.memory.local(0, 8);
  const DAT_RMR_TRIPLET remote = server.memory.remote(0, 8);
  FAILS(post_send(client.ep, local, 1, kUnsignalled), DAT_INVALID_PARAMETER, DAT_INVALID_ARG5);
  FAILS(post_receive(client.ep, local, 1, kUnsignalled), DAT_INVALID_PARAMETER, DAT_INVALID_ARG5);
  FAILS(write_word(*this, 1, kUnsignalled), DAT_INVALID_PARAMETER, DAT_INVALID_ARG6);
  FAILS(post_read(client.ep, local, remote, 1, kUnsignalled), DAT_INVALID_PARAMETER,
        DAT_INVALID_ARG6);
}

TEST_CASE_METHOD(Pair, "an UNSIGNALLED completion is queued and wakes no waiter", "[flags]") {
  DAT_EP_ATTR attr = attributes();
  attr.request_completion_flags = DAT_COMPLETION_UNSIGNALLED_FLAG;
  client.replace_ep(attr);
  connect();
  DAT_EVENT event;
  DAT_COUNT more = 0;
  FAILS(dat_evd_wait(client.requests, 0, 2, &event, &more), DAT_INVALID_STATE);

  client.memory.fill(0, 8, 1);
  Waiter waiter(client.requests);
  OK(write_word(*this, 1, kUnsignalled));
  eventually([&] { return server.memory.landed(7); });
  pause_a_moment();
  CHECK_FALSE(waiter.thread.finished());
  OK(write_word(*this, 2, 0));
  OK(waiter.result());
  CHECK(cookie_in(waiter.event) == 1);
  expect_done(client.requests, 2);
}

TEST_CASE_METHOD(Pair, "only a solicited message wakes a solicited wait", "[flags]") {
  DAT_EP_ATTR attr = attributes();
  attr.recv_completion_flags = DAT_COMPLETION_SOLICITED_WAIT_FLAG;
  server.replace_ep(attr);
  connect();
  DAT_EVENT event;
  DAT_COUNT more = 0;
  FAILS(dat_evd_wait(server.receives, 0, 2, &event, &more), DAT_INVALID_STATE);
  for (int i = 1; i <= 3; ++i) OK(post_receive(server.ep, server.memory.local(8 * i, 8), i));
  client.memory.fill(0, 8, 1);

  Waiter waiter(server.receives);
  OK(post_send(client.ep, client.memory.local(0, 8), 1));
  eventually([&] { return server.memory.landed(15); });
  pause_a_moment();
  if ((server.provider.completion_flags_supported & DAT_COMPLETION_SOLICITED_WAIT_FLAG) == 0) {
    OK(waiter.result());
    return skip("the IA wakes a waiter for every message");
  }
  CHECK_FALSE(waiter.thread.finished());
  OK(post_send(client.ep, client.memory.local(0, 8), 2, DAT_COMPLETION_SOLICITED_WAIT_FLAG));
  OK(waiter.result());
  CHECK(cookie_in(waiter.event) == 1);
  expect_done(server.receives, 2);

  Waiter for_a_failure(server.receives);
  disconnect();
  OK(for_a_failure.result());
  CHECK(cookie_in(for_a_failure.event) == 3);
}

TEST_CASE_METHOD(ConnectedPair, "a fenced request starts after the read before it",
                 "[flags][consumers]") {
  constexpr std::size_t kLength = 32 * kPage;
  const Memory near = client.make_memory(kLength);
  const Memory far = server.make_memory(2 * kLength);
  for (std::uint64_t round = 0; round < 4; ++round) {
    far.fill(0, kLength, round);
    OK(post_read(client.ep, near.local(0, kLength), far.remote(0, kLength), 1));
    OK(post_write(client.ep, near.local(0, kLength), far.remote(kLength, kLength), 2,
                  DAT_COMPLETION_BARRIER_FENCE_FLAG));
    expect_done(client.requests, 1);
    expect_done(client.requests, 2);
    eventually([&] { return far.holds(kLength, kLength, round); });

    // A send this short would be copied at the post, if nothing held it back.
    OK(post_receive(server.ep, server.memory.local(0, 8), 1));
    OK(post_read(client.ep, client.memory.local(0, 8), far.remote(0, 8), 3));
    OK(post_send(client.ep, client.memory.local(0, 8), 4, DAT_COMPLETION_BARRIER_FENCE_FLAG));
    expect_done(client.requests, 3);
    expect_done(client.requests, 4);
    expect_done(server.receives, 1);
    CHECK(server.memory.holds(0, 8, round));
  }
}

TEST_CASE_METHOD(ConnectedPair, "requests that wait for reads do not hold up the peer's reads",
                 "[flags]") {
  constexpr std::uint64_t kRequests = 800, kAtOnce = 12;
  // They wait behind a fence, or for the limit on reads.
  const bool fenced = GENERATE(true, false);
  exchange();
  const auto stream = [fenced](const Side& side, const Side& peer) {
    const DAT_LMR_TRIPLET local = side.memory.local(0, 8);
    for (std::uint64_t number = 0; number < kRequests + kAtOnce; ++number) {
      if (number >= kAtOnce) expect_done(side.requests, number - kAtOnce);
      if (number >= kRequests) continue;
      OK(fenced && number % 2 == 1 ? post_write(side.ep, local, peer.memory.remote(128, 8), number,
                                                DAT_COMPLETION_BARRIER_FENCE_FLAG)
                                   : post_read(side.ep, local, peer.memory.remote(64, 8), number));
    }
  };
  Thread other([&] { stream(server, client); });
  stream(client, server);
  other.join();
}

TEST_CASE_METHOD(ConnectedPair, "a receive with SUPPRESS and UNSIGNALLED wakes an ordinary waiter",
                 "[flags]") {
  OK(post_receive(server.ep, server.memory.local(0, 8), 1, kSuppress | kUnsignalled));
  Waiter waiter(server.receives);
  OK(post_send(client.ep, client.memory.local(0, 8), 1));
  OK(waiter.result());
  CHECK(cookie_in(waiter.event) == 1);
}

}  // namespace conformance
