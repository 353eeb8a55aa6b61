// Signals, thread cancellation and fork.
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "tests/stress/traffic.hpp"

namespace stress {
namespace {

std::atomic<pid_t> last_interrupted{0};

// Without SA_RESTART, so that every system call sees it.
class Handler {
 public:
  Handler() {
    struct sigaction action {};
    action.sa_handler = [](int) { last_interrupted = gettid(); };
    sigaction(SIGUSR1, &action, &previous_);
  }
  ~Handler() { sigaction(SIGUSR1, &previous_, nullptr); }

 private:
  struct sigaction previous_ {};
};

void run_under_signals(const std::function<void()>& body) {
  const Handler handler;
  Thread victim(body);
  while (!victim.finished()) {
    pthread_kill(victim.native(), SIGUSR1);
    usleep(static_cast<useconds_t>(random_below(200)));
  }
  victim.join();
}

}  // namespace

TEST_CASE("signals disturb no call, from the open to the close", "[interruptions]") {
  repeat(10, 2, [](int) {
    run_under_signals([] {
      BusyPair pair;
      pair.run(20);
      OK(dat_ep_disconnect(pair.client.ep, DAT_CLOSE_ABRUPT_FLAG));
      BusyPair::expect_disconnected(pair.client);
      BusyPair::expect_disconnected(pair.server);
      pair.at_client.expect_all_ended();
      pair.at_server.expect_all_ended();
    });
  });
}

TEST_CASE_METHOD(Side, "signals neither end a wait nor prolong it", "[interruptions]") {
  DAT_CNO_HANDLE cno = make_cno();
  OK(dat_evd_modify_cno(requests, cno));
  run_under_signals([&] {
    for (DAT_EVD_HANDLE evd : {receives, connections, cno}) {
      const auto start = std::chrono::steady_clock::now();
      DAT_EVENT event;
      DAT_COUNT more = 0;
      EXPECT(evd == cno ? is(dat_cno_wait(cno, kMoment, &event.evd_handle), DAT_QUEUE_EMPTY)
                        : is(dat_evd_wait(evd, kMoment, 1, &event, &more), DAT_TIMEOUT_EXPIRED));
      EXPECT(std::chrono::steady_clock::now() - start >= std::chrono::microseconds(kMoment));
    }
  });
}

TEST_CASE_METHOD(ConnectedPair, "the library's threads take none of the program's signals",
                 "[interruptions]") {
  const Handler handler;
  sigset_t mask;
  sigemptyset(&mask);
  sigaddset(&mask, SIGUSR1);
  last_interrupted = 0;
  pthread_sigmask(SIG_BLOCK, &mask, nullptr);
  kill(getpid(), SIGUSR1);
  pause_a_moment();
  pthread_sigmask(SIG_UNBLOCK, &mask, nullptr);
  eventually([] { return last_interrupted != 0; });
  CHECK(last_interrupted == gettid());
}

TEST_CASE_METHOD(ConnectedPair, "a thread cancelled at any moment takes no event with it",
                 "[interruptions]") {
  repeat(150, 20, [this](int) {
    constexpr std::uint64_t kMessages = 4;
    std::atomic<std::uint64_t> taken{0};
    for (std::uint64_t i = 0; i < kMessages; ++i) {
      OK(post_receive(server.ep, server.memory.local(0, 8), i));
    }
    Thread waiter([&] {
      for (;; ++taken) expect_done(server.receives, taken);
    });
    const std::uint64_t fatal = random_below(kMessages);
    for (std::uint64_t i = 0; i < kMessages; ++i) {
      dawdle(200);
      OK(post_send(client.ep, client.memory.local(0, 8), i));
      if (i == fatal) pthread_cancel(waiter.native());
      expect_done(client.requests, i);
    }
    EXPECT(waiter.join());
    for (; taken < kMessages; ++taken) expect_done(server.receives, taken);
  });
}

TEST_CASE("a pending cancellation leaves no call half done", "[interruptions]") {
  const auto use = [] {
    Pair pair;
    Thread doomed([&] {
      pthread_cancel(pthread_self());
      const Side& side = pair.client;
      OK(dat_lmr_free(side.enroll(side.memory, side.make_pz(), kAllRights).lmr));
      OK(dat_psp_free(side.listen(side.arrivals).psp));
      OK(start_connect(side.ep, pair.listener.destination));
      OK(dat_ep_free(side.ep));
      OK(pair.client.close());
      pthread_testcancel();
    });
    CHECK(doomed.join());
    CHECK(pair.client.ia == nullptr);
  };
  use();
  const Usage before;
  use();
  expect_flat(before, 1 << 20);
}

TEST_CASE_METHOD(ConnectedPair, "a request posted with a cancellation pending ends exactly once",
                 "[interruptions]") {
  for (const int cookie : {1, 2}) OK(post_receive(server.ep, server.memory.local(0, 8), cookie));
  Thread doomed([&] {
    pthread_cancel(pthread_self());
    OK(post_send(client.ep, client.memory.local(0, 8), 1));
    pthread_testcancel();
  });
  CHECK(doomed.join());
  OK(post_send(client.ep, client.memory.local(0, 8), 2));
  for (DAT_EVD_HANDLE evd : {client.requests, server.receives}) {
    for (const int cookie : {1, 2}) expect_done(evd, cookie);
    expect_empty(evd);
  }
}

TEST_CASE_METHOD(BusyPair, "fork and system leave traffic running, and a child opens its own IA",
                 "[interruptions][forks-threads]") {
  const bool opens = !lacks_threads_after_fork();
  repeat(8, 2, [&](int round) {
    // A thread that starts or ends is in AddressSanitizer's allocator, whose locks stay held in a
    // child. So the traffic begins before the fork, and outlasts it.
    std::atomic<bool> flowing{false};
    std::atomic<bool> child_ended{false};
    Thread traffic([&] {
      run(60);
      flowing = true;
      while (!child_ended) run(1);
      run(1);
    });
    eventually([&] { return flowing || traffic.finished(); });
    dawdle(1000);
    if (round % 2) {
      CHECK(std::system("exit 0") == 0);
    } else {
      Child child([opens](const Channel&) {
        if (opens) ConnectedPair().exchange();
        std::exit(0);
      });
      CHECK(child.succeeded());
    }
    child_ended = true;
    traffic.join();
  });
}

}  // namespace stress
