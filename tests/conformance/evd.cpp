// Event dispatchers.
#include <chrono>

#include "tests/conformance/check.hpp"

namespace conformance {
namespace {

// A DTO EVD sleeps on other things than the rest, so these cases run on both kinds.
constexpr int kEvdKinds[] = {DAT_EVD_SOFTWARE_FLAG, DAT_EVD_SOFTWARE_FLAG | DAT_EVD_DTO_FLAG};

std::uintptr_t value_in(const DAT_EVENT& event) {
  EXPECT(event.event_number == DAT_SOFTWARE_EVENT);
  return reinterpret_cast<std::uintptr_t>(event.event_data.software_event_data.pointer);
}

DAT_EVD_PARAM query_evd(DAT_EVD_HANDLE evd) {
  DAT_EVD_PARAM parameters{};
  OK(dat_evd_query(evd, DAT_EVD_FIELD_ALL, &parameters));
  return parameters;
}

DAT_RETURN try_wait(DAT_EVD_HANDLE evd, DAT_COUNT threshold = 1, DAT_TIMEOUT timeout = 0) {
  DAT_EVENT event;
  DAT_COUNT more = 0;
  return dat_evd_wait(evd, timeout, threshold, &event, &more);
}

void send_messages(const Pair& pair, int first, int count) {
  for (int i = first; i < first + count; ++i) {
    OK(post_receive(pair.server.ep, pair.server.memory.local(0, 8), i));
    OK(post_send(pair.client.ep, pair.client.memory.local(0, 8), i));
    expect_done(pair.client.requests, i);
  }
}

}  // namespace

TEST_CASE_METHOD(Adapter, "a new EVD is enabled, waitable and as asked for", "[evd]") {
  DAT_CNO_HANDLE cno = make_cno();
  DAT_EVD_HANDLE evd = make_evd(DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG, 10, cno);
  const DAT_EVD_PARAM got = query_evd(evd);
  CHECK((got.ia_handle == ia && got.cno_handle == cno && got.evd_qlen >= 10));
  CHECK(got.evd_flags == (DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG));
  CHECK((got.evd_state & 0xf) == (DAT_EVD_STATE_ENABLED | DAT_EVD_STATE_WAITABLE));
  OK(dat_evd_disable(evd));
  OK(dat_evd_set_unwaitable(evd));
  CHECK((query_evd(evd).evd_state & 0xf) == (DAT_EVD_STATE_DISABLED | DAT_EVD_STATE_UNWAITABLE));
  CHECK(query_evd(async).evd_flags == DAT_EVD_ASYNC_FLAG);
  OK(dat_evd_free(make_evd(DAT_EVD_DEFAULT_FLAG)));
  OK(dat_evd_free(make_evd(DAT_EVD_DTO_FLAG, limits.max_evd_qlen)));
}

TEST_CASE_METHOD(Side, "the EVD calls check their arguments", "[evd]") {
  DAT_EVD_HANDLE evd = nullptr;
  FAILS(dat_evd_create(ia, 0, nullptr, DAT_EVD_DTO_FLAG, &evd), DAT_INVALID_PARAMETER);
  FAILS(dat_evd_create(ia, limits.max_evd_qlen + 1, nullptr, DAT_EVD_DTO_FLAG, &evd),
        DAT_INVALID_PARAMETER);
  FAILS(dat_evd_create(ia, 8, nullptr, static_cast<DAT_EVD_FLAGS>(0x4000), &evd),
        DAT_INVALID_PARAMETER);
  FAILS(dat_evd_create(ia, 8, nullptr, DAT_EVD_DTO_FLAG, nullptr), DAT_INVALID_PARAMETER);
  FAILS(dat_evd_create(ia, 8, pz, DAT_EVD_DTO_FLAG, &evd), DAT_INVALID_HANDLE);

  evd = make_evd(DAT_EVD_SOFTWARE_FLAG, 4);
  DAT_EVENT event{};
  DAT_COUNT more = 0;
  FAILS(dat_evd_query(evd, DAT_EVD_FIELD_ALL, nullptr), DAT_INVALID_PARAMETER);
  FAILS(dat_evd_modify_cno(evd, pz), DAT_INVALID_HANDLE);
  FAILS(dat_evd_resize(evd, 0), DAT_INVALID_PARAMETER);
  FAILS(dat_evd_resize(evd, limits.max_evd_qlen + 1), DAT_INVALID_PARAMETER);
  FAILS(dat_evd_dequeue(evd, nullptr), DAT_INVALID_PARAMETER);
  FAILS(dat_evd_wait(evd, 0, 1, nullptr, &more), DAT_INVALID_PARAMETER);
  FAILS(try_wait(evd, 0), DAT_INVALID_PARAMETER);
  FAILS(try_wait(evd, length_of(evd) + 1), DAT_INVALID_PARAMETER);
  FAILS(dat_evd_post_se(evd, nullptr), DAT_INVALID_PARAMETER);
  event.event_number = DAT_DTO_COMPLETION_EVENT;
  FAILS(dat_evd_post_se(evd, &event), DAT_INVALID_PARAMETER);
  CHECK(post_software_event(connections) != DAT_SUCCESS);
  expect_empty(connections);
}

TEST_CASE_METHOD(Side, "an empty DTO EVD gives bare codes, and others set the class bit", "[evd]") {
  DAT_EVENT event;
  for (DAT_EVD_HANDLE evd : {receives, requests}) {
    CHECK(dat_evd_dequeue(evd, &event) == DAT_QUEUE_EMPTY);
    CHECK(try_wait(evd) == DAT_TIMEOUT_EXPIRED);
  }
  FAILS(dat_evd_dequeue(connections, &event), DAT_QUEUE_EMPTY);
  FAILS(try_wait(connections), DAT_TIMEOUT_EXPIRED);
}

TEST_CASE_METHOD(Side, "an EVD is in use while an endpoint, a service point or the IA has it",
                 "[evd]") {
  DAT_PSP_HANDLE psp = listen(arrivals).psp;
  for (DAT_EVD_HANDLE evd : {receives, requests, connections, arrivals}) {
    FAILS(dat_evd_free(evd), DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_IN_USE);
  }
  FAILS(dat_evd_free(async), DAT_INVALID_STATE);
  OK(post_receive(ep, memory.local(0, 8), 1));  // its flush is still queued at the free
  OK(dat_ep_free(ep));
  OK(dat_psp_free(psp));
  for (DAT_EVD_HANDLE evd : {receives, requests, connections, arrivals}) OK(dat_evd_free(evd));
}

TEST_CASE_METHOD(Adapter, "software events queue in order up to the length", "[evd]") {
  for (const int kind : kEvdKinds) {
    DAT_EVD_HANDLE evd = make_evd(kind, 5);
    const auto length = static_cast<std::uintptr_t>(length_of(evd));
    for (int lap = 0; lap < 3; ++lap) {
      for (std::uintptr_t i = 0; i < length; ++i) OK(post_software_event(evd, i));
      FAILS(post_software_event(evd), DAT_QUEUE_FULL);
      for (std::uintptr_t i = 0; i < length; ++i) CHECK(value_in(next_event(evd)) == i);
    }
  }
  expect_empty(async);
}

TEST_CASE_METHOD(Adapter, "a wait returns one event once the threshold is queued",
                 "[evd][stock-bug-6]") {
  for (const int kind : kEvdKinds) {
    DAT_EVD_HANDLE evd = make_evd(kind);
    OK(post_software_event(evd, 1));
    DAT_EVENT event;
    DAT_COUNT more = -1;
    CHECK(is(dat_evd_wait(evd, 1000, 3, &event, &more), DAT_TIMEOUT_EXPIRED));
    CHECK(more == 1);

    Waiter waiter(evd, 3);
    OK(post_software_event(evd, 2));
    pause_a_moment();
    CHECK_FALSE(waiter.thread.finished());
    OK(post_software_event(evd, 3));
    OK(waiter.result());
    CHECK((value_in(waiter.event) == 1 && waiter.more == 2));
  }
}

TEST_CASE_METHOD(ConnectedPair, "completions count towards a threshold", "[evd]") {
  Waiter waiter(server.receives, 4);
  send_messages(*this, 0, 3);
  pause_a_moment();
  CHECK_FALSE(waiter.thread.finished());
  send_messages(*this, 3, 1);
  OK(waiter.result());
  CHECK(waiter.more == 3);
  for (int i = 1; i < 4; ++i) expect_done(server.receives, i);
}

TEST_CASE_METHOD(Adapter, "a timeout is neither cut short nor restarted", "[evd][stock-bug-6]") {
  using Clock = std::chrono::steady_clock;
  for (const int kind : kEvdKinds) {
    DAT_EVD_HANDLE evd = make_evd(kind, 2000);
    const auto start = Clock::now();
    CHECK(is(try_wait(evd, 1, 1900), DAT_TIMEOUT_EXPIRED));
    EXPECT(Clock::now() - start >= std::chrono::microseconds(1900));

    // Were each event to restart it, the threshold would be reached first.
    Thread waiter([&] { EXPECT(is(try_wait(evd, 500, 2 * kMoment), DAT_TIMEOUT_EXPIRED)); });
    while (!waiter.finished()) {
      OK(post_software_event(evd));
      pause_a_moment();
    }
    waiter.join();
  }
}

TEST_CASE_METHOD(Adapter, "a waiter has its EVD to itself", "[evd]") {
  for (const int kind : kEvdKinds) {
    DAT_EVD_HANDLE evd = make_evd(kind);
    Waiter waiter(evd);
    DAT_EVENT event;
    FAILS(dat_evd_dequeue(evd, &event), DAT_INVALID_STATE);
    FAILS(try_wait(evd), DAT_INVALID_STATE);
    FAILS(dat_evd_resize(evd, 128), DAT_INVALID_STATE);
    FAILS(dat_evd_free(evd), DAT_INVALID_STATE);
    OK(post_software_event(evd, 1));
    OK(waiter.result());
    OK(dat_evd_free(evd));
  }
}

TEST_CASE_METHOD(Adapter, "an unwaitable EVD turns waiters away and still delivers",
                 "[evd][stock-bug-6]") {
  for (const int kind : kEvdKinds) {
    DAT_EVD_HANDLE evd = make_evd(kind);
    Waiter waiter(evd);
    OK(dat_evd_set_unwaitable(evd));
    FAILS(waiter.result(), DAT_INVALID_STATE);
    OK(post_software_event(evd, 1));
    OK(post_software_event(evd, 2));
    FAILS(try_wait(evd), DAT_INVALID_STATE);
    DAT_EVENT event;
    OK(dat_evd_dequeue(evd, &event));
    OK(dat_evd_clear_unwaitable(evd));
    CHECK(value_in(next_event(evd)) == 2);

    Waiter brief(evd);
    OK(dat_evd_set_unwaitable(evd));
    OK(dat_evd_clear_unwaitable(evd));
    FAILS(brief.result(), DAT_INVALID_STATE);
  }
}

TEST_CASE_METHOD(Pair, "one EVD can take every stream, and each wakes its waiter",
                 "[evd][consumers][stock-bug-6]") {
  DAT_EVD_HANDLE all = server.make_evd(DAT_EVD_DEFAULT_FLAG | DAT_EVD_SOFTWARE_FLAG);
  server.receives = server.requests = server.connections = all;
  server.replace_ep();
  const auto woken_by = [all](DAT_EVENT_NUMBER number, const std::function<void()>& cause) {
    Waiter waiter(all);
    cause();
    OK(waiter.result());
    REQUIRE(waiter.event.event_number == number);
    return waiter.event.event_data;
  };
  const auto request = woken_by(DAT_CONNECTION_REQUEST_EVENT, [&] {
    OK(start_connect(client.ep, server.listen(all).destination));
  });
  woken_by(DAT_CONNECTION_EVENT_ESTABLISHED,
           [&] { OK(accept(request.cr_arrival_event_data.cr_handle, server.ep)); });
  expect_event(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
  woken_by(DAT_DTO_COMPLETION_EVENT, [&] { send_messages(*this, 0, 1); });
  woken_by(DAT_DTO_COMPLETION_EVENT, [&] {
    OK(post_write(server.ep, server.memory.local(0, 8), client.memory.remote(0, 8), 1));
  });
  woken_by(DAT_SOFTWARE_EVENT, [&] { OK(post_software_event(all)); });
  woken_by(DAT_CONNECTION_EVENT_DISCONNECTED,
           [&] { OK(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG)); });
}

TEST_CASE_METHOD(Pair, "an overflow drops the event, names the EVD and leaves it usable",
                 "[evd][stock-bug-3][stock-bug-7]") {
  DAT_EVD_HANDLE evd = client.connections = client.make_evd(DAT_EVD_CONNECTION_FLAG, 2);
  const auto cause_event = [this] {
    DAT_EP_HANDLE ep = client.make_ep();
    OK(start_connect(ep, listener.destination));
    OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
  };
  for (DAT_COUNT i = 0; i <= length_of(evd); ++i) cause_event();
  CHECK(expect_async(client, DAT_ASYNC_ERROR_EVD_OVERFLOW, evd) == DAT_EVD_OVERFLOW_ERROR);
  for (DAT_COUNT i = 0; i < length_of(evd); ++i)
    expect_event(evd, DAT_CONNECTION_EVENT_DISCONNECTED);
  expect_empty(evd);
  cause_event();
  expect_event(evd, DAT_CONNECTION_EVENT_DISCONNECTED);
}

TEST_CASE_METHOD(Pair, "an EVD shorter than its endpoint's queue loses no completion",
                 "[evd][stock-bug-7]") {
  server.receives = server.make_evd(DAT_EVD_DTO_FLAG, 1);
  server.replace_ep();
  connect();
  send_messages(*this, 0, kDepth);
  for (int i = 0; i < kDepth; ++i) expect_done(server.receives, i);
  expect_empty(server.async);
}

TEST_CASE_METHOD(Adapter, "a resize keeps queued events, and cannot go below their number",
                 "[evd][stock-bug-8]") {
  for (const int kind : kEvdKinds) {
    DAT_EVD_HANDLE evd = make_evd(kind, 8);
    for (std::uintptr_t i = 0; i < 4; ++i) OK(post_software_event(evd, i));
    FAILS(dat_evd_resize(evd, 3), DAT_INVALID_STATE);
    for (const DAT_COUNT length : {9, 4, 1000}) {
      OK(dat_evd_resize(evd, length));
      CHECK(length_of(evd) >= length);
    }
    for (std::uintptr_t i = 4; i < 1000; ++i) OK(post_software_event(evd, i));
    for (std::uintptr_t i = 0; i < 1000; ++i) EXPECT(value_in(next_event(evd)) == i);
  }
}

TEST_CASE_METHOD(ConnectedPair, "a DTO EVD grows with completions queued as peers join",
                 "[evd][consumers][stock-bug-8]") {
  for (int peers = 1; peers <= 4; ++peers) {
    send_messages(*this, 0, 5);
    OK(post_receive(server.ep, server.memory.local(0, 8), 5));
    OK(dat_evd_resize(server.receives, 300 * peers));
    DAT_EP_HANDLE active = client.make_ep();
    DAT_EP_HANDLE passive = server.make_ep(attributes(300));
    connect(active, passive);
    OK(post_send(client.ep, client.memory.local(0, 8), 5));
    expect_done(client.requests, 5);
    for (int i = 0; i <= 5; ++i) expect_done(server.receives, i);
    deliver(client, active, server, passive);
  }
}

}  // namespace conformance
