// Shared receive queues. The server has one, and two endpoints on it.
#include "tests/conformance/check.hpp"

namespace conformance {
namespace {

DAT_SRQ_PARAM query_srq(DAT_SRQ_HANDLE srq) {
  DAT_SRQ_PARAM parameters{};
  OK(dat_srq_query(srq, DAT_SRQ_FIELD_ALL, &parameters));
  return parameters;
}

struct Shared : Pair {
  // False, and reported, if the IA has no SRQs. Each endpoint has a receive EVD of its own.
  bool share(DAT_COUNT depth = kDepth, DAT_COUNT low_watermark = 0) {
    if (lacks_srqs(server)) return false;
    srq = server.make_srq(depth, low_watermark);
    for (int i : {0, 1}) {
      evds[i] = server.receives = server.make_evd(DAT_EVD_DTO_FLAG, 256);
      active[i] = client.make_ep();
      passive[i] = server.make_ep_on(srq);
      connect(active[i], passive[i]);
    }
    return true;
  }

  // The cookie is the buffer's number.
  DAT_RETURN offer(std::uint64_t buffer) const {
    return post_shared(srq, server.memory.local(64 * buffer, 64), buffer);
  }

  void send(int which, std::uint64_t seed = 0) const {
    client.memory.fill(0, 40, seed);
    OK(post_send(active[which], client.memory.local(0, 40), seed));
    expect_done(client.requests, seed);
  }

  // Returns the buffer that holds the message.
  std::uint64_t reap(int which, std::uint64_t seed = 0) const {
    const Completion got =
        expect_event(evds[which], DAT_DTO_COMPLETION_EVENT).event_data.dto_completion_event_data;
    EXPECT(got.status == DAT_DTO_SUCCESS && completes(got, DAT_DTO_RECEIVE));
    EXPECT(got.ep_handle == passive[which] && got.transfered_length == 40);
    EXPECT(server.memory.holds(64 * got.user_cookie.as_64, 40, seed));
    return got.user_cookie.as_64;
  }

  void expect_low_watermark() const {
    CHECK(expect_async(server, DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR, srq) ==
          DAT_SRQ_LOW_WATERMARK_EVENT);
  }

  DAT_SRQ_HANDLE srq = nullptr;
  DAT_EP_HANDLE active[2] = {};
  DAT_EP_HANDLE passive[2] = {};
  DAT_EVD_HANDLE evds[2] = {};
};

}  // namespace

TEST_CASE_METHOD(Shared, "an SRQ reports what it is, and is in use while it has endpoints",
                 "[srq]") {
  if (!share()) return;
  for (int i = 0; i < 3; ++i) OK(offer(i));
  const DAT_SRQ_PARAM got = query_srq(srq);
  CHECK((got.ia_handle == server.ia && got.pz_handle == server.pz));
  CHECK((got.srq_state == DAT_SRQ_STATE_OPERATIONAL && got.low_watermark == 0));
  CHECK((got.max_recv_dtos >= kDepth && got.max_recv_iov >= 2 && got.outstanding_dto_count == 3));
  CHECK((got.available_dto_count == 3 || got.available_dto_count == DAT_VALUE_UNKNOWN));
  CHECK(parameters_of(passive[0]).srq_handle == srq);
  FAILS(post_receive(passive[0], server.memory.local(0, 8), 1), DAT_INVALID_STATE,
        DAT_INVALID_STATE_SRQ_IN_USE);
  for (DAT_EP_HANDLE ep : passive) {
    FAILS(dat_srq_free(srq), DAT_INVALID_STATE, DAT_INVALID_STATE_SRQ_IN_USE);
    OK(dat_ep_free(ep));
  }
  OK(dat_srq_free(srq));
}

TEST_CASE_METHOD(Side, "the SRQ calls check their arguments", "[srq]") {
  if (lacks_srqs(*this)) return;
  DAT_SRQ_HANDLE srq = nullptr;
  for (DAT_SRQ_ATTR attr : {DAT_SRQ_ATTR{0, 1, 0}, DAT_SRQ_ATTR{limits.max_recv_per_srq + 1, 1, 0},
                            DAT_SRQ_ATTR{8, 1000, 0}, DAT_SRQ_ATTR{8, 1, 9}}) {
    FAILS(dat_srq_create(ia, pz, &attr, &srq), DAT_INVALID_PARAMETER);
  }
  DAT_SRQ_ATTR attr{8, 1, 0};
  FAILS(dat_srq_create(ia, pz, nullptr, &srq), DAT_INVALID_PARAMETER);
  FAILS(dat_srq_create(ia, pz, &attr, nullptr), DAT_INVALID_PARAMETER);
  FAILS(dat_srq_create(ia, ep, &attr, &srq), DAT_INVALID_HANDLE);
  const DAT_EP_ATTR ep_attr = attributes();
  DAT_EP_HANDLE made = nullptr;
  FAILS(dat_ep_create_with_srq(ia, pz, receives, requests, connections, pz, &ep_attr, &made),
        DAT_INVALID_HANDLE);

  srq = make_srq();
  const DAT_COUNT depth = query_srq(srq).max_recv_dtos;
  FAILS(dat_srq_query(srq, DAT_SRQ_FIELD_ALL, nullptr), DAT_INVALID_PARAMETER);
  FAILS(dat_srq_set_lw(srq, depth + 1), DAT_INVALID_PARAMETER);
  FAILS(dat_srq_resize(srq, 0), DAT_INVALID_PARAMETER);
  FAILS(dat_srq_resize(srq, limits.max_recv_per_srq + 1), DAT_INVALID_PARAMETER);
  FAILS(dat_srq_post_recv(srq, 1, nullptr, cookie_of(1)), DAT_INVALID_PARAMETER);
  FAILS(post_shared(srq, memory.local(memory.size - 7, 8), 1), DAT_INVALID_PARAMETER);
  FAILS(post_shared(srq, enroll(memory, make_pz(), kAllRights).local(0, 8), 1),
        DAT_PROTECTION_VIOLATION);
  FAILS(post_shared(srq, enroll(memory, pz, DAT_MEM_PRIV_LOCAL_READ_FLAG).local(0, 8), 1),
        DAT_PRIVILEGES_VIOLATION);
  for (DAT_COUNT i = 0; i < depth; ++i) OK(post_shared(srq, memory.local(0, 8), i));
  FAILS(post_shared(srq, memory.local(0, 8), 1), DAT_INSUFFICIENT_RESOURCES);
}

TEST_CASE_METHOD(Shared, "SRQ completions name their endpoint and are reaped in any order",
                 "[srq][stock-bug-4][stock-bug-5]") {
  if (!share(4)) return;
  for (int i = 0; i < 4; ++i) OK(offer(i));
  for (std::uint64_t lap = 0; lap < 5; ++lap) {
    send(0, 1000 + lap);  // stays unreaped while the other buffers go round
    for (std::uint64_t i = 0; i < 9; ++i) {
      send(1, i);
      OK(offer(reap(1, i)));
    }
    OK(offer(reap(0, 1000 + lap)));
  }
  CHECK(query_srq(srq).outstanding_dto_count == 4);
}

TEST_CASE_METHOD(Shared, "an SRQ completion keeps its immediate data", "[srq][stock-bug-4]") {
  if (!share()) return;
  client.ep = active[0];
  if (lacks_immediate_data(client)) return;
  OK(offer(3));
  OK(post_immediate(client.ep, client.memory.local(0, 8), server.memory.remote(kPage, 8), 42, 1));
  const DAT_EVENT event = expect_event(evds[0], DAT_IB_DTO_EVENT);
  const Completion& got = event.event_data.dto_completion_event_data;
  CHECK((got.ep_handle == passive[0] && got.user_cookie.as_64 == 3));
  CHECK(extension_of(event).val.immed.data == 42);
}

TEST_CASE_METHOD(Shared, "a send waits for a buffer in an empty SRQ", "[srq]") {
  if (lacks_receiver_retry(client) || !share()) return;
  client.memory.fill(0, 40, 0);
  for (DAT_EP_HANDLE ep : active) OK(post_send(ep, client.memory.local(0, 40), 1));
  pause_a_moment();
  OK(offer(0));
  OK(offer(1));
  CHECK(reap(0) + reap(1) == 1);
}

TEST_CASE_METHOD(Shared, "a resized SRQ keeps its buffers and takes more", "[srq][stock-bug-5]") {
  if (!share(4)) return;
  for (int i = 0; i < 4; ++i) OK(offer(i));
  FAILS(dat_srq_resize(srq, 3), DAT_INVALID_STATE);
  OK(dat_srq_resize(srq, 100));
  CHECK(query_srq(srq).max_recv_dtos >= 100);
  for (int i = 4; i < 100; ++i) OK(offer(i));
  std::uint64_t sum = 0;
  for (int i = 0; i < 100; ++i) {
    send(i % 2, i);
    sum += reap(i % 2, i);
  }
  CHECK(sum == 99 * 100 / 2);
  OK(dat_srq_set_lw(srq, 10));
  FAILS(dat_srq_resize(srq, 9), DAT_INVALID_STATE);
  OK(dat_srq_resize(srq, 20));
}

TEST_CASE_METHOD(Shared, "the low watermark gives one event for each setting",
                 "[srq][stock-bug-14]") {
  if (!share()) return;
  for (int i = 0; i < 6; ++i) OK(offer(i));
  OK(dat_srq_set_lw(srq, 5));
  CHECK(query_srq(srq).low_watermark == 5);
  send(0);
  reap(0);
  pause_a_moment();
  expect_empty(server.async);
  send(1);
  expect_low_watermark();  // with the completion not yet reaped
  reap(1);
  send(0);
  reap(0);
  expect_empty(server.async);
  OK(dat_srq_set_lw(srq, 5));  // already below
  expect_low_watermark();
}

TEST_CASE_METHOD(Shared, "the low watermark that an SRQ is created with is in force", "[srq]") {
  if (!share(kDepth, 2)) return;
  for (int i = 0; i < 2; ++i) OK(offer(i));
  send(0);
  expect_low_watermark();
}

TEST_CASE_METHOD(Shared, "an SRQ endpoint's watermarks count the buffer that it takes", "[srq]") {
  if (!share()) return;
  for (int i = 0; i < 2; ++i) OK(offer(i));
  DAT_COUNT held = -1;
  OK(dat_ep_recv_query(passive[0], &held, nullptr));
  CHECK((held == 0 || held == DAT_VALUE_UNKNOWN));
  OK(dat_ep_set_watermark(passive[0], 0, DAT_HW_DEFAULT));
  OK(dat_ep_set_watermark(passive[1], DAT_HW_DEFAULT, 0));
  send(0);
  reap(0);
  CHECK(expect_async(server, DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR, passive[0]) ==
        DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
  OK(post_send(active[1], client.memory.local(0, 40), 1));
  next_event(evds[1]);
  expect_event(server.connections, DAT_CONNECTION_EVENT_BROKEN);
}

TEST_CASE_METHOD(Shared, "an SRQ endpoint's disconnect flushes no buffer and ends with EP_BROKEN",
                 "[srq][stock-bug-3]") {
  if (!share()) return;
  for (int i = 0; i < 4; ++i) OK(offer(i));
  for (int i : {1, 0}) {
    send(i);
    reap(i);
    OK(dat_ep_disconnect(i ? active[i] : passive[i], DAT_CLOSE_ABRUPT_FLAG));
    expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    CHECK(expect_async(server, DAT_ASYNC_ERROR_EP_BROKEN, passive[i]) == DAT_EP_OTHER_ERROR);
    expect_empty(evds[i]);
  }
  CHECK(query_srq(srq).outstanding_dto_count == 2);
  OK(dat_ep_reset(active[0]));
  OK(dat_ep_reset(passive[0]));
  connect(active[0], passive[0]);
  send(0);
  reap(0);
  expect_empty(server.async);
}

TEST_CASE_METHOD(Shared, "unread ends of SRQ endpoints leave room for the low watermark", "[srq]") {
  if (!share()) return;
  OK(dat_evd_resize(server.async, 1));
  for (int round = 0; round < 6; ++round) {
    OK(dat_ep_disconnect(passive[0], DAT_CLOSE_ABRUPT_FLAG));
    expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    OK(dat_ep_reset(active[0]));
    OK(dat_ep_reset(passive[0]));
    connect(active[0], passive[0]);
  }
  OK(dat_srq_set_lw(srq, 1));
  DAT_EVENT event = next_event(server.async);
  while (event.event_number == DAT_ASYNC_ERROR_EP_BROKEN) event = next_event(server.async);
  CHECK(event.event_data.asynch_error_event_data.reason == DAT_SRQ_LOW_WATERMARK_EVENT);
}

}  // namespace conformance
