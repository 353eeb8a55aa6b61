// Consumer notification objects.
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "tests/conformance/check.hpp"

namespace conformance {
namespace {

// The EVD that triggered it, or null if it times out.
DAT_EVD_HANDLE trigger_of(DAT_CNO_HANDLE cno, DAT_TIMEOUT timeout = kPatience) {
  DAT_EVD_HANDLE evd = cno;
  const DAT_RETURN code = dat_cno_wait(cno, timeout, &evd);
  EXPECT(code == (evd ? DAT_SUCCESS : DAT_QUEUE_EMPTY));
  return evd;
}

bool readable(int fd) {
  pollfd watched{fd, POLLIN, 0};
  return poll(&watched, 1, 0) == 1;
}

DAT_CNO_PARAM query_cno(DAT_CNO_HANDLE cno) {
  DAT_CNO_PARAM parameters{};
  OK(dat_cno_query(cno, DAT_CNO_FIELD_ALL, &parameters));
  return parameters;
}

// Takes the event from inside the callback, as a real agent would.
struct Agent {
  static void call(void* self, DAT_EVD_HANDLE evd) {
    DAT_EVENT event;
    if (dat_evd_dequeue(evd, &event) == DAT_SUCCESS) ++static_cast<Agent*>(self)->events;
  }
  DAT_OS_WAIT_PROXY_AGENT proxy() { return {this, call}; }
  std::atomic<int> events{0};
};

void send_one(const Pair& pair) {
  OK(post_receive(pair.server.ep, pair.server.memory.local(0, 8), 1));
  OK(post_send(pair.client.ep, pair.client.memory.local(0, 8), 1));
  expect_done(pair.client.requests, 1);
}

}  // namespace

TEST_CASE_METHOD(Adapter, "a CNO's trigger is one latched state", "[cno]") {
  DAT_CNO_HANDLE cno = make_cno();
  DAT_EVD_HANDLE first = make_evd(DAT_EVD_SOFTWARE_FLAG, 8, cno);
  DAT_EVD_HANDLE second = make_evd(DAT_EVD_SOFTWARE_FLAG, 8, cno);
  CHECK(trigger_of(cno, 1000) == nullptr);
  DAT_EVD_HANDLE last = cno;
  OK(dat_cno_trigger(cno, &last));
  CHECK(last == nullptr);

  OK(post_software_event(first));
  OK(post_software_event(first));
  CHECK(trigger_of(cno) == first);
  CHECK(trigger_of(cno, 0) == nullptr);
  OK(post_software_event(second));
  OK(dat_cno_trigger(cno, &last));
  CHECK(last == second);
  CHECK(trigger_of(cno, 0) == nullptr);
}

TEST_CASE_METHOD(Adapter, "only an enabled EVD without a waiter triggers its CNO", "[cno]") {
  DAT_CNO_HANDLE cno = make_cno();
  DAT_EVD_HANDLE evd = make_evd(DAT_EVD_SOFTWARE_FLAG, 8, cno);
  Waiter waiter(evd);
  OK(post_software_event(evd));
  OK(waiter.result());
  CHECK(trigger_of(cno, 0) == nullptr);

  OK(dat_evd_disable(evd));
  OK(post_software_event(evd));
  CHECK(trigger_of(cno, 0) == nullptr);
  expect_event(evd, DAT_SOFTWARE_EVENT);
  OK(dat_evd_enable(evd));
  OK(dat_evd_set_unwaitable(evd));
  OK(post_software_event(evd));
  CHECK(trigger_of(cno) == evd);
}

TEST_CASE_METHOD(ConnectedPair, "completions and connection events wake a CNO's waiter",
                 "[cno][consumers]") {
  DAT_CNO_HANDLE cno = server.make_cno();
  OK(dat_evd_modify_cno(server.receives, cno));
  OK(dat_evd_modify_cno(server.connections, cno));
  for (int round = 0; round < 20; ++round) {
    Thread waiter([&] { EXPECT(trigger_of(cno) == server.receives); });
    if (round % 2) waiter.wait_until_asleep();
    send_one(*this);
    waiter.join();
    DAT_EVENT event;
    OK(dat_evd_dequeue(server.receives, &event));
  }
  OK(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
  CHECK(trigger_of(cno) == server.connections);
}

TEST_CASE_METHOD(ConnectedPair, "a CNO's descriptor works in the program's own epoll loop",
                 "[cno][dat2]") {
  DAT_FD fd = -1;
  DAT_CNO_HANDLE cno = nullptr;
  OK(dat_cno_fd_create(server.ia, &fd, &cno));
  const DAT_CNO_PARAM got = query_cno(cno);
  CHECK((got.proxy_type == DAT_PROXY_TYPE_FD && got.proxy.fd == fd));
  CHECK(fcntl(fd, F_GETFD) == FD_CLOEXEC);
  OK(dat_evd_modify_cno(server.receives, cno));

  const int loop = epoll_create1(EPOLL_CLOEXEC);
  epoll_event ready{.events = EPOLLIN, .data{}};
  EXPECT(epoll_ctl(loop, EPOLL_CTL_ADD, fd, &ready) == 0);
  for (int round = 0; round < 5; ++round) {
    CHECK_FALSE(readable(fd));
    send_one(*this);
    REQUIRE(epoll_wait(loop, &ready, 1, kPatience / 1000) == 1);
    CHECK(readable(fd));
    DAT_EVD_HANDLE evd = nullptr;
    OK(round % 2 ? dat_cno_trigger(cno, &evd) : dat_cno_wait(cno, 0, &evd));
    CHECK(evd == server.receives);
    DAT_EVENT event;
    OK(dat_evd_dequeue(evd, &event));
  }
  close(loop);
  OK(dat_evd_modify_cno(server.receives, nullptr));
  OK(dat_cno_free(cno));
  CHECK(fcntl(fd, F_GETFD) == -1);
}

TEST_CASE("a proxy agent is called once each time it is installed, and may call DAT", "[cno]") {
  Agent agent;
  ConnectedPair pair;
  const Side& server = pair.server;
  DAT_CNO_HANDLE cno = nullptr;
  OK(dat_cno_create(server.ia, agent.proxy(), &cno));
  const DAT_CNO_PARAM got = query_cno(cno);
  CHECK((got.ia_handle == server.ia && got.proxy_type == DAT_PROXY_TYPE_AGENT));
  CHECK(got.proxy.agent.instance_data == &agent);
  OK(dat_evd_modify_cno(server.receives, cno));
  for (int round = 1; round <= 2; ++round) {
    send_one(pair);
    eventually([&] { return agent.events == round; });
    CHECK(trigger_of(cno) == server.receives);
    send_one(pair);
    CHECK(trigger_of(cno) == server.receives);
    expect_done(server.receives, 1);
    CHECK(agent.events == round);
    OK(dat_cno_modify_agent(cno, agent.proxy()));
  }
  OK(dat_cno_modify_agent(cno, DAT_OS_WAIT_PROXY_AGENT{}));
  CHECK(query_cno(cno).proxy_type == DAT_PROXY_TYPE_NONE);
}

TEST_CASE_METHOD(Adapter, "a CNO is in use while it has EVDs, and the last one wakes its waiters",
                 "[cno]") {
  DAT_CNO_HANDLE cno = make_cno();
  DAT_EVD_HANDLE evd = make_evd(DAT_EVD_DTO_FLAG, 8, cno);
  FAILS(dat_cno_free(cno), DAT_INVALID_STATE, DAT_INVALID_STATE_CNO_IN_USE);
  const auto wait = [cno] {
    DAT_EVD_HANDLE triggered = cno;
    dat_cno_wait(cno, DAT_TIMEOUT_INFINITE, &triggered);
    EXPECT(triggered == nullptr);
  };
  Thread waiters[] = {Thread(wait), Thread(wait)};
  for (const Thread& waiter : waiters) waiter.wait_until_asleep();
  OK(dat_evd_free(evd));
  for (Thread& waiter : waiters) waiter.join();
  OK(dat_cno_free(cno));
}

TEST_CASE_METHOD(Adapter, "the CNO calls check their arguments", "[cno]") {
  DAT_CNO_HANDLE cno = make_cno();
  DAT_FD fd = -1;
  FAILS(dat_cno_create(ia, DAT_OS_WAIT_PROXY_AGENT{}, nullptr), DAT_INVALID_PARAMETER);
  FAILS(dat_cno_fd_create(ia, nullptr, &cno), DAT_INVALID_PARAMETER);
  FAILS(dat_cno_fd_create(ia, &fd, nullptr), DAT_INVALID_PARAMETER);
  FAILS(dat_cno_query(cno, DAT_CNO_FIELD_ALL, nullptr), DAT_INVALID_PARAMETER);
  FAILS(dat_cno_wait(cno, 0, nullptr), DAT_INVALID_PARAMETER);
  FAILS(dat_cno_trigger(cno, nullptr), DAT_INVALID_PARAMETER);
  const Adapter other;
  FAILS(dat_evd_modify_cno(other.make_evd(DAT_EVD_DTO_FLAG), cno), DAT_INVALID_HANDLE);
}

TEST_CASE_METHOD(ConnectedPair, "completions that a wait finds and leaves have triggered the CNO",
                 "[cno]") {
  DAT_CNO_HANDLE cno = client.make_cno();
  OK(dat_evd_modify_cno(client.requests, cno));
  for (int round = 0; round < 50; ++round) {
    trigger_of(cno, 0);
    for (int cookie = 0; cookie < 2; ++cookie) {
      OK(post_write(client.ep, client.memory.local(0, 8), server.memory.remote(0, 8), cookie));
    }
    DAT_EVENT event;
    DAT_COUNT more = 0;
    // With no timeout there is never a waiter.
    eventually([&] { return dat_evd_wait(client.requests, 0, 2, &event, &more) == DAT_SUCCESS; });
    REQUIRE(trigger_of(cno, 0) == client.requests);
    expect_done(client.requests, 1);
  }
}

TEST_CASE("an agent is not called once it is removed or its CNO is freed", "[cno]") {
  struct Gate {
    std::atomic<int> calls{0};
    std::atomic<bool> open{false};
  } blocker, removed, freed, last;
  const Adapter adapter;
  const auto trigger = [&](Gate& gate) {
    const auto call = [](void* data, DAT_EVD_HANDLE) {
      Gate& entered = *static_cast<Gate*>(data);
      ++entered.calls;
      eventually([&] { return entered.open.load(); });
    };
    DAT_CNO_HANDLE cno = nullptr;
    OK(dat_cno_create(adapter.ia, {&gate, call}, &cno));
    DAT_EVD_HANDLE evd = adapter.make_evd(DAT_EVD_SOFTWARE_FLAG, 8, cno);
    OK(post_software_event(evd));
    OK(dat_evd_free(evd));
    return cno;
  };
  removed.open = freed.open = last.open = true;
  trigger(blocker);
  eventually([&] { return blocker.calls == 1; });
  OK(dat_cno_modify_agent(trigger(removed), DAT_OS_WAIT_PROXY_AGENT{}));
  OK(dat_cno_free(trigger(freed)));
  trigger(last);
  blocker.open = true;
  eventually([&] { return last.calls == 1; });
  CHECK(removed.calls == 0);
  CHECK(freed.calls == 0);
}

}  // namespace conformance
