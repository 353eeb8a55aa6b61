// Many threads on the same objects.
#include <sched.h>

#include <atomic>
#include <deque>

#include "tests/stress/traffic.hpp"

namespace stress {
namespace {

// Runs `body` on `count` threads, from construction until join().
class Crowd {
 public:
  Crowd(int count, const std::function<void(int)>& body) {
    for (int i = 0; i < count; ++i) threads_.emplace_back([body, i] { body(i); });
  }
  void join() {
    for (Thread& thread : threads_) thread.join();
  }

 private:
  std::deque<Thread> threads_;
};

// Threads that post writes and receives on the client, and threads that reap them.
class Scramble {
 public:
  explicit Scramble(Pair& pair)
      : client_(pair.client), target_(pair.server.memory.remote(0, 64)), ep_(client_.ep) {}

  void post_until_refused(int thread) {
    for (std::uint64_t cookie = thread; cookie < kCookies && !stopping_;) {
      const DAT_LMR_TRIPLET local = client_.memory.local(0, 64);
      const DAT_RETURN code =
          thread == 0 ? post_receive(ep_, local, cookie) : post_write(ep_, local, target_, cookie);
      if (code == DAT_SUCCESS) {
        ++balance_[cookie];
        ++posts_;
        cookie += kPosters;
      } else if (is(code, DAT_INSUFFICIENT_RESOURCES) || is(code, DAT_INVALID_STATE)) {
        sched_yield();
      } else {
        return EXPECT(is(code, DAT_INVALID_HANDLE));
      }
    }
  }

  // Returns false once the EVDs are empty or gone.
  bool reap(bool waiting) {
    bool found = false;
    for (DAT_EVD_HANDLE evd : {client_.requests, client_.receives}) {
      DAT_EVENT event;
      DAT_COUNT more = 0;
      const DAT_RETURN code =
          waiting ? dat_evd_wait(evd, 50, 1, &event, &more) : dat_evd_dequeue(evd, &event);
      if (code != DAT_SUCCESS) continue;
      --balance_[event.event_data.dto_completion_event_data.user_cookie.as_64];
      found = true;
    }
    return found;
  }

  // Calls `blow` in the thick of it.
  void run(const std::function<void()>& blow) {
    Crowd posters(kPosters, [this](int thread) { post_until_refused(thread); });
    Crowd reapers(2, [this](int thread) {
      while (!stopping_) {
        if (!reap(thread == 0)) sched_yield();
      }
    });
    Thread resizer([this] {
      while (!stopping_) {
        dat_evd_resize(client_.requests, static_cast<DAT_COUNT>(1 + random_below(200)));
        dawdle(1000);
      }
    });
    Thread conductor([&] {
      const std::unique_ptr<Scramble, void (*)(Scramble*)> stop(
          this, [](Scramble* self) { self->stopping_ = true; });
      const std::size_t posts = random_below(300);
      eventually([&] { return posts_ >= posts; });
      blow();
      dawdle(500);
    });
    conductor.join();
    posters.join();
    reapers.join();
    resizer.join();
  }

  void expect_each_ended_once() {
    while (reap(false)) continue;
    expect_empty(client_.async);
    for (const auto& balance : balance_) EXPECT(balance == 0);
  }

 private:
  static constexpr int kPosters = 3;
  static constexpr std::uint64_t kCookies = 30'000;

  const Side& client_;
  const DAT_RMR_TRIPLET target_;
  DAT_EP_HANDLE ep_;
  std::vector<std::atomic<int>> balance_ = std::vector<std::atomic<int>>(kCookies);
  std::atomic<std::size_t> posts_{0};
  std::atomic<bool> stopping_{false};
};

// Takes turns with the other side, sleeping for each message by the means that `wait` chooses.
void volley(const Side& side, bool serves, int messages, const std::function<void()>& wait) {
  for (int i = 0; i < messages; ++i) {
    if (!serves) wait();
    OK(post_receive(side.ep, side.memory.local(0, 8), 1));
    dawdle(i % 8 == 0 ? 400 : 100);  // on both sides of the time for which a waiter spins
    OK(post_send(side.ep, side.memory.local(8, 8), 2));
    expect_done(side.requests, 2);
    if (serves) wait();
  }
}

}  // namespace

TEST_CASE("posts, dequeues, waits and resizes race a disconnect or a free", "[races]") {
  repeat(24, 8, [](int round) {
    ConnectedPair pair;
    Scramble scramble(pair);
    scramble.run([&] {
      switch (round % 4) {
        case 0: return OK(dat_ep_free(pair.client.ep));
        case 1: OK(dat_ep_disconnect(pair.client.ep, DAT_CLOSE_ABRUPT_FLAG)); break;
        case 2: OK(dat_ep_disconnect(pair.client.ep, DAT_CLOSE_GRACEFUL_FLAG)); break;
        default: OK(pair.server.close());
      }
      expect_ending(pair.client.connections);
    });
    scramble.expect_each_ended_once();
  });
}

TEST_CASE("posts, dequeues, waits and resizes race an abrupt close", "[races]") {
  repeat(12, 3, [](int) {
    ConnectedPair pair;
    Scramble(pair).run([&] { OK(pair.client.close()); });
    expect_ending(pair.server.connections);
  });
}

TEST_CASE("no wake-up is lost, on an EVD or a CNO", "[races]") {
  repeat(2, 1, [](int) {
    constexpr int kMessages = 500;
    ConnectedPair pair;
    const Side& client = pair.client;
    const Side& server = pair.server;
    DAT_CNO_HANDLE cno = server.make_cno();
    OK(dat_evd_modify_cno(server.receives, cno));
    OK(post_receive(server.ep, server.memory.local(0, 8), 1));
    Thread other([&] {
      volley(server, false, kMessages, [&] {
        DAT_EVENT event;
        DAT_EVD_HANDLE evd = nullptr;
        while (dat_evd_dequeue(server.receives, &event) != DAT_SUCCESS) {
          OK(dat_cno_wait(cno, kPatience, &evd));
        }
      });
    });
    volley(client, true, kMessages, [&] { expect_done(client.receives, 1); });
    other.join();
  });
}

TEST_CASE("of threads that free one object, one succeeds", "[races]") {
  repeat(20, 3, [](int) {
    ConnectedPair pair;
    const Side& side = pair.server;
    const std::pair<DAT_RETURN (*)(DAT_HANDLE), DAT_HANDLE> objects[] = {
        {dat_psp_free, pair.listener.psp},
        {dat_ep_free, side.ep},
        {dat_lmr_free, side.memory.lmr},
        {dat_evd_free, side.receives},
        {[](DAT_HANDLE ia) { return dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG); }, side.ia}};
    pair.server.ia = nullptr;
    std::atomic<int> successes[std::size(objects)] = {};
    Crowd(3, [&](int) {
      for (std::size_t i = 0; i < std::size(objects); ++i) {
        const DAT_RETURN code = objects[i].first(objects[i].second);
        successes[i] += code == DAT_SUCCESS;
        EXPECT(code == DAT_SUCCESS || is(code, DAT_INVALID_HANDLE) || is(code, DAT_INVALID_STATE));
      }
    }).join();
    for (const auto& count : successes) CHECK(count == 1);
  });
}

TEST_CASE("objects come and go on several threads, beside traffic and until a close", "[races]") {
  repeat(6, 2, [](int) {
    BusyPair pair;
    const Side& side = pair.client;
    DAT_IA_HANDLE ia = side.ia;
    const Memory pages = pair.client.allocate(16 * kPage);
    const Destination to = pair.listener.destination;
    // There, freeing an endpoint waits until the peer has answered its request.
    if (side.is_iwarp_device()) OK(dat_psp_free(pair.listener.psp));
    std::atomic<bool> closing{false};
    Crowd churners(3, [&](int) {
      DAT_RETURN code = DAT_SUCCESS;
      while (code == DAT_SUCCESS) {
        DAT_HANDLE evd = nullptr, lmr = nullptr, ep = nullptr;
        (code = dat_evd_create(ia, 8, nullptr, DAT_EVD_DEFAULT_FLAG, &evd)) ||
            (code = dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, {.for_va = pages.bytes}, pages.size,
                                   side.pz, kAllRights, DAT_VA_TYPE_VA, &lmr, nullptr, nullptr,
                                   nullptr, nullptr)) ||
            (code = dat_ep_create(ia, side.pz, evd, evd, evd, nullptr, &ep)) ||
            (code = start_connect(ep, to)) || (code = dat_lmr_free(lmr)) ||
            (code = dat_ep_free(ep)) || (code = dat_evd_free(evd));
        dawdle(2000);
      }
      if (!closing || !is(code, DAT_INVALID_HANDLE)) OK(code);
    });
    Thread driver([&] { pair.run(40); });
    while (!driver.finished()) dawdle(2000);
    closing = true;
    OK(pair.client.close());
    driver.join();
    churners.join();
  });
}

TEST_CASE("no post reads its buffer after dat_lmr_free has returned", "[races]") {
  constexpr std::size_t kSize = 256 * 1024;
  static constexpr std::uint8_t kAfterFree = 0x55;
  repeat(20, 3, [](int round) {
    ConnectedPair pair;
    const Memory pages = pair.client.allocate(kSize);
    const Memory source = pair.client.enroll(pages, pair.client.pz, kLocalRights);
    const Memory target =
        pair.server.enroll(pair.server.allocate(kSize), pair.server.pz, kAllRights);
    // A short write is inline on a device.
    const std::size_t length = round % 2 == 0 ? kSize : 64;
    std::atomic<int> writes{0};
    Thread poster([&] {
      while (post_write(pair.client.ep, source.local(0, length), target.remote(0, length), 1) ==
             DAT_SUCCESS) {
        const DAT_EVENT event = next_event(pair.client.requests);
        if (event.event_data.dto_completion_event_data.status != DAT_DTO_SUCCESS) return;
        ++writes;
      }
    });
    eventually([&] { return writes >= 3; });
    OK(dat_lmr_free(source.lmr));
    source.bytes[length - 1] = kAfterFree;
    poster.join();
    OK(dat_lmr_free(target.lmr));
    CHECK(target.bytes[length - 1] != kAfterFree);
  });
}

TEST_CASE("a freed handle is refused while its cell is reused in other groups", "[races]") {
  const Side side;
  DAT_HANDLE stale = side.make_evd(DAT_EVD_DTO_FLAG);
  OK(dat_evd_free(stale));
  std::atomic<bool> done{false};
  Thread asker([&] {
    for (DAT_CONTEXT context; !done;) {
      const DAT_RETURN code = dat_get_consumer_context(stale, &context);
      EXPECT(code == DAT_SUCCESS || is(code, DAT_INVALID_HANDLE));
    }
  });
  repeat(20'000, 300, [&](int) { OK(dat_evd_free(side.make_evd(DAT_EVD_DTO_FLAG, 1))); });
  done = true;
  asker.join();
}

TEST_CASE("a CNO with no EVD is freed while another thread sets its agent", "[races]") {
  const Side side;
  std::atomic<DAT_CNO_HANDLE> latest{side.make_cno()};
  std::atomic<bool> done{false};
  Thread setter([&] {
    while (!done) dat_cno_modify_agent(latest, DAT_OS_WAIT_PROXY_AGENT{});
  });
  int refusals = 0;
  repeat(300, 30, [&](int) {
    DAT_CNO_HANDLE cno = side.make_cno();
    DAT_EVD_HANDLE evd = side.make_evd(DAT_EVD_SOFTWARE_FLAG, 1, cno);
    latest = cno;
    dawdle(100);
    OK(dat_evd_free(evd));
    refusals += dat_cno_free(cno) == DAT_SUCCESS ? 0 : 1;
  });
  done = true;
  setter.join();
  CHECK(refusals == 0);
}

TEST_CASE("an accept or a reject races the active side's disconnect", "[races]") {
  Pair pair;
  repeat(150, 10, [&](int round) {
    pair.client.replace_ep();
    DAT_EP_HANDLE active = pair.client.ep;
    DAT_CR_HANDLE cr = pair.request(active);
    Thread leaver([&] {
      dawdle(300);
      OK(dat_ep_disconnect(active, DAT_CLOSE_ABRUPT_FLAG));
    });
    dawdle(300);
    OK(round % 4 ? accept(cr, pair.server.ep) : reject(cr));
    leaver.join();
    for (const Side* side : {&pair.client, &pair.server}) {
      if (side == &pair.server && round % 4 == 0) break;
      if (next_event(side->connections).event_number == DAT_CONNECTION_EVENT_ESTABLISHED) {
        expect_ending(side->connections);
      }
      expect_empty(side->connections);
      OK(dat_ep_reset(side->ep));
    }
  });
}

}  // namespace stress
