// Peers that die, stop or leave at random moments under checked traffic.
#include <unistd.h>

#include <chrono>
#include <cstdio>

#include "tests/stress/traffic.hpp"

namespace stress {
namespace {

using Clock = std::chrono::steady_clock;

struct Invitation {
  Destination destination;
  DAT_RMR_TRIPLET target;
};

// A child that exchanges traffic with this process until the connection ends.
struct Duel {
  // The child runs `midway` once it has received `midway_at` messages.
  explicit Duel(std::uint64_t midway_at = 0,
                const std::function<void(const Channel&)>& midway = nullptr)
      : peer([&](const Channel& parent) {
          Side far;
          Traffic far_traffic(far);
          const auto invitation = parent.hear<Invitation>();
          far_traffic.start(invitation.target);
          parent.tell(far_traffic.target());
          far.connect_to(invitation.destination);
          if (far.is_iwarp_device()) parent.signal();
          while (far_traffic.received() < midway_at && far_traffic.pump()) continue;
          if (midway) midway(parent);
          while (far_traffic.pump()) continue;
          expect_ending(far.connections);
          far_traffic.expect_all_ended();
        }) {
    peer.tell(Invitation{side.listen(side.arrivals).destination, traffic.target()});
    traffic.start(peer.hear<DAT_RMR_TRIPLET>());
    side.accept_next();
    if (side.is_iwarp_device()) peer.await();  // data right behind its reply would fail the connect
  }

  void receive(std::uint64_t count) {
    const std::uint64_t goal = traffic.received() + count;
    while (traffic.received() < goal) EXPECT(traffic.pump());
  }

  void expect_the_end() {
    eventually([this] { return !traffic.pump(); });
    expect_ending(side.connections);
    traffic.expect_all_ended();
    expect_empty(side.connections);
  }

  Child peer;  // first, so that it is forked from a process with one thread
  Side side;
  Traffic traffic{side};
};

}  // namespace

TEST_CASE("a killed peer is reported, and no completion is lost or doubled", "[peers][kills]") {
  Clock::duration slowest{};
  int kills = 0;
  repeat(10, 3, [&](int) {
    Duel duel;
    duel.receive(random_below(30));
    dawdle(100);
    const auto start = Clock::now();
    duel.peer.kill();
    duel.expect_the_end();
    slowest = std::max(slowest, Clock::now() - start);
    ++kills;
  });
  std::printf("%d kills: the slowest was reported after %.1f ms\n", kills,
              std::chrono::duration<double, std::milli>(slowest).count());
}

TEST_CASE("a peer that exits without closing is reported", "[peers]") {
  repeat(5, 2, [](int) {
    Duel duel(random_below(30), [](const Channel&) { _exit(0); });
    while (duel.traffic.pump()) continue;
    duel.expect_the_end();
    CHECK(duel.peer.succeeded());
  });
}

TEST_CASE("traffic goes on after a peer was stopped, and a stopped peer can be left", "[peers]") {
  repeat(5, 2, [](int round) {
    Duel duel;
    for (int stops = 0; stops < 3; ++stops) {
      duel.peer.resume();
      duel.receive(random_below(20));
      duel.peer.stop();
      for (int i = 0; i < 50; ++i) EXPECT(duel.traffic.pump());
    }
    OK(dat_ep_disconnect(duel.side.ep, DAT_CLOSE_ABRUPT_FLAG));
    duel.expect_the_end();
    if (round % 2) OK(duel.side.close());
    duel.peer.resume();
    CHECK(duel.peer.succeeded());
  });
}

TEST_CASE("a peer's death is reported although its forked child lives on", "[peers]") {
  repeat(2, 1, [](int) {
    Duel duel(5, [](const Channel& parent) {
      if (fork() != 0) _exit(0);
      parent.await();
      _exit(0);
    });
    duel.expect_the_end();
    duel.peer.signal();
  });
}

TEST_CASE("busy sides that disconnect at once lose nothing", "[peers]") {
  repeat(20, 3, [](int) {
    BusyPair pair;
    pair.run(random_below(10));
    const auto leave = [](const Side& side, Traffic& traffic) {
      for (std::size_t i = random_below(10); i > 0 && traffic.pump(); --i) continue;
      OK(dat_ep_disconnect(side.ep,
                           random_below(2) ? DAT_CLOSE_ABRUPT_FLAG : DAT_CLOSE_GRACEFUL_FLAG));
      BusyPair::expect_disconnected(side);
      traffic.expect_all_ended();
      expect_empty(side.connections);
    };
    Thread other([&] { leave(pair.server, pair.at_server); });
    leave(pair.client, pair.at_client);
    other.join();
  });
}

TEST_CASE("nothing lands once dat_lmr_free has returned, whether the writer runs or is stopped",
          "[peers]") {
  repeat(12, 4, [](int round) {
    const std::size_t length = round % 4 < 2 ? 64 * kPage : 256;
    Child writer([length](const Channel& parent) {
      Side side;
      const Memory from = side.make_memory(length);
      from.fill(0, length, 1);
      const auto invitation = parent.hear<Invitation>();
      side.connect_to(invitation.destination);
      std::uint64_t cookie = 0;
      do {
        OK(post_write(side.ep, from.local(0, length), invitation.target, cookie));
      } while (++cookie < 4 ||
               expect_completion(side.requests, cookie - 4).status == DAT_DTO_SUCCESS);
    });
    Side side;
    const Memory target = side.make_memory(length);
    writer.tell(Invitation{side.listen(side.arrivals).destination, target.remote(0, length)});
    side.accept_next();
    eventually([&] { return target.landed(length - 1); });
    dawdle(1000);
    if (round % 2) writer.stop();
    OK(dat_lmr_free(target.lmr));
    target.wipe();
    writer.resume();
    CHECK(writer.succeeded());
    expect_ending(side.connections);
    CHECK(target.untouched());
  });
}

}  // namespace stress
