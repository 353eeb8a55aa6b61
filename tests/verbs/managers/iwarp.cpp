// What the kernel's iWARP code would make a program wait for, or does not wait for.
#include <arpa/inet.h>

#include <cerrno>
#include <chrono>

#include "tests/seccomp.hpp"
#include "tests/verbs/managers/cases.hpp"

namespace manager_cases {
namespace {

// Leaves two requests unanswered while their endpoints, and all that those use, are destroyed.
void abandon_requests(Pair& pair, bool by_closing) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::seconds kUntilSiwGivesUp{10};
  Side side;
  DAT_SRQ_HANDLE srq = side.make_srq();
  DAT_EP_HANDLE on_srq = side.make_ep_on(srq);
  OK(post_receive(side.ep, side.memory.local(0, 8), 1));
  const auto start = Clock::now();
  DAT_CR_HANDLE accepted_late = pair.request(side.ep), rejected_late = pair.request(on_srq);
  if (by_closing) {
    OK(side.close());
  } else {
    OK(dat_ep_free(side.ep));
    expect_flushed(side.receives, 1);
    OK(dat_ep_free(on_srq));
    OK(dat_srq_free(srq));
    for (DAT_EVD_HANDLE evd : {side.receives, side.requests}) OK(dat_evd_free(evd));
    OK(dat_lmr_free(side.memory.lmr));
    OK(dat_pz_free(side.pz));
  }
  CHECK(Clock::now() - start < kUntilSiwGivesUp);

  OK(reject(rejected_late));
  OK(accept(accepted_late, pair.server.ep));
  eventually([&] { return state_of(pair.server.ep) == DAT_EP_STATE_DISCONNECTED; });
  OK(dat_ep_reset(pair.server.ep));
}

TEST_CASE_METHOD(Pair, "an unanswered request holds up neither a free nor a close", "[siw]") {
  abandon_requests(*this, false);  // also makes what a process makes once
  const Usage before;
  abandon_requests(*this, true);
  expect_flat(before, 64 << 10);
}

// The lab's interface needs no address resolution, and drops what is sent on it. So the kernel
// stays in each rdma_connect for the two minutes that TCP tries, or until the process ends.
TEST_CASE("hosts that drop TCP hold up no timeout, free, close or other connection", "[siw]") {
  Child program([](const Channel&) {
    ConnectedPair pair;
    const auto silent = [&](unsigned host) {
      Destination to = pair.listener.destination;
      in_addr& address = reinterpret_cast<sockaddr_in*>(to.pointer())->sin_addr;
      address.s_addr = htonl(ntohl(address.s_addr) + host);
      return to;
    };
    const int threads = Usage().threads;
    constexpr int kHosts = 3, kConnectsEach = 6, kThreadsEach = 4;
    for (int i = 0; i < kHosts * kConnectsEach; ++i) {
      DAT_EP_HANDLE ep = pair.client.make_ep();
      OK(start_connect(ep, silent(1 + i % kHosts), {}, 50'000));
      expect_event(pair.client.connections, DAT_CONNECTION_EVENT_TIMED_OUT);
      OK(dat_ep_free(ep));
    }
    EXPECT(Usage().threads <= threads + kHosts * kThreadsEach);

    DAT_EP_HANDLE waiting = pair.client.make_ep();
    OK(start_connect(waiting, silent(kHosts + 1), {}, DAT_TIMEOUT_INFINITE));
    OK(start_connect(pair.client.make_ep(), silent(kHosts + 2), {}, DAT_TIMEOUT_INFINITE));
    pair.exchange();
    pair.disconnect();
    pair.reconnect();
    pair.exchange();
    OK(dat_ep_disconnect(waiting, DAT_CLOSE_ABRUPT_FLAG));
    expect_event(pair.client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    OK(pair.client.close());
  });
  CHECK(program.succeeded());
}

TEST_CASE("nothing lands after dat_lmr_free where membarrier is refused", "[siw]") {
  constexpr std::size_t kLength = 16 * kPage;
  Child program([](const Channel&) {
    EXPECT(forbid_system_calls(Threads::This, {SYS_membarrier}, EINVAL));  // as with nohz_full
    Pair pair;
    const Memory from = pair.client.make_memory(kLength);
    from.fill(0, kLength, 1);
    const Memory pages = pair.server.allocate(kLength);
    for (int round = 0; round < 20; ++round) {
      const Memory target = pair.server.enroll(pages, pair.server.pz, kAllRights);
      round == 0 ? pair.connect() : pair.reconnect();
      Thread writer([&] {
        do {
          OK(post_write(pair.client.ep, from.local(0, kLength), target.remote(0, kLength), 1));
        } while (expect_completion(pair.client.requests, 1).status == DAT_DTO_SUCCESS);
      });
      while (!target.landed(kLength - 1) && !writer.finished()) continue;
      target.wipe();
      while (!target.landed(0) && !writer.finished()) continue;
      OK(dat_lmr_free(target.lmr));
      target.wipe();
      writer.join();
      expect_ending(pair.client.connections);
      expect_ending(pair.server.connections);
      EXPECT(target.untouched());
    }
  });
  CHECK(program.succeeded());
}

}  // namespace
}  // namespace manager_cases
