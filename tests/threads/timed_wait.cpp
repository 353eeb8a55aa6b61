// Timed waits on an idle EVD, while `soft` has long writes, or many short requests, to carry on
// other endpoints.
#include <algorithm>
#include <cstdio>
#include <ctime>
#include <fstream>

#include "tests/threads/scene.hpp"

namespace threads {
namespace {

constexpr std::size_t kWriteLength = 64 << 20;
constexpr int kEndpoints = 2;
constexpr int kWritesEach = 6;
constexpr int kShortRequestsEach = 60000;
// The writes take several times as long as either.
constexpr Milliseconds kMostProcessorTime{10}, kMostDelay{30};

// What follows the first long write.
enum class Load { LongWrites, ShortWritesAndReads };

// One side of the connections that carry the writes.
struct Bulk {
  Bulk(Side& side, Load load) : side(side), load(load) {
    DAT_EP_ATTR attr = attributes();
    attr.max_request_dtos += kShortRequestsEach;
    for (DAT_EP_HANDLE& ep : endpoints) ep = side.make_ep(attr);
  }

  // They queue up behind a send, until the target posts a receive for it.
  void queue_writes(DAT_RMR_TRIPLET target) const {
    memory.fill(0, kWriteLength, 1);
    for (DAT_EP_HANDLE ep : endpoints) {
      OK(post_send(ep, memory.local(0, 8), 0, DAT_COMPLETION_SUPPRESS_FLAG));
      for (int write = 0; write < (load == Load::LongWrites ? kWritesEach : 1); ++write) {
        OK(post_write(ep, memory.local(0, kWriteLength), target, 0, DAT_COMPLETION_SUPPRESS_FLAG));
      }
      for (int i = 0; load == Load::ShortWritesAndReads && i < kShortRequestsEach; ++i) {
        const auto post = i < kShortRequestsEach / 2 ? post_write : post_read;
        const DAT_RMR_TRIPLET word{target.virtual_address, 8, target.rmr_context};
        OK(post(ep, memory.local(0, 8), word, 0, DAT_COMPLETION_SUPPRESS_FLAG));
      }
      OK(post_send(ep, memory.local(0, 8), 1));
    }
  }
  void release_writes() const {
    for (DAT_EP_HANDLE ep : endpoints) {
      for (int send = 0; send < 2; ++send) OK(post_receive(ep, side.memory.local(0, 8), 2));
    }
  }
  void await_writes(bool as_writer) const {
    for (int event = 0; event < kEndpoints * (as_writer ? 1 : 2); ++event) {
      as_writer ? expect_done(side.requests, 1) : expect_done(side.receives, 2);
    }
    EXPECT(memory.holds(0, kWriteLength, 1));
  }

  Side& side;
  Load load;
  Memory memory = side.make_memory(kWriteLength);
  DAT_EP_HANDLE endpoints[kEndpoints] = {};
};

void be_peer(const Channel& parent, Load load, bool writes) {
  Side side;
  const Bulk bulk(side, load);
  const auto destination = parent.hear<Destination>();
  for (DAT_EP_HANDLE ep : bulk.endpoints) {
    side.ep = ep;
    side.connect_to(destination);
  }
  if (writes) {
    bulk.queue_writes(parent.hear<DAT_RMR_TRIPLET>());
    parent.signal();
  } else {
    parent.tell(bulk.memory.remote(0, kWriteLength));
    parent.await();
    bulk.release_writes();
  }
  bulk.await_writes(writes);
  parent.signal();
  parent.await();
}

// The calling thread's clocks.
struct Clocks {
  Clocks() {
    timespec used{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    processor = std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
    long long running = 0, runnable = 0;
    std::ifstream("/proc/thread-self/schedstat") >> running >> runnable;
    unhindered = Clock::now().time_since_epoch() - std::chrono::nanoseconds(runnable);
  }

  Milliseconds processor;
  Milliseconds unhindered;  // stands still while the thread waits for a core
};

// A wait that the writes feed may help to carry them, but only until its deadline.
bool waits_on_time(DAT_EVD_HANDLE idle, std::chrono::microseconds timeout, bool may_help) {
  DAT_EVENT event;
  DAT_COUNT more = 0;
  const Clocks before;
  const DAT_RETURN code =
      dat_evd_wait(idle, static_cast<DAT_TIMEOUT>(timeout.count()), 1, &event, &more);
  const Clocks after;
  EXPECT(is(code, DAT_TIMEOUT_EXPIRED));
  const Milliseconds used = after.processor - before.processor;
  const Milliseconds length = after.unhindered - before.unhindered;
  if (used < kMostProcessorTime + (may_help ? timeout : timeout.zero()) &&
      length < timeout + kMostDelay) {
    return true;
  }
  std::printf("a wait of %.0f ms took %.0f ms, and %.0f ms of processor time\n",
              Milliseconds(timeout).count(), length.count(), used.count());
  return false;
}

bool waits_on_time_under_writes(Load load, bool outgoing, bool fed) {
  Child peer([=](const Channel& parent) { be_peer(parent, load, !outgoing); });
  Side side;
  const Bulk bulk(side, load);
  // Of the endpoints' two EVDs, the one that gets no event.
  DAT_EVD_HANDLE idle = outgoing ? side.receives : side.requests;
  if (!fed) idle = side.make_evd(DAT_EVD_DTO_FLAG);
  const Listener listener = side.listen(side.arrivals);
  peer.tell(listener.destination);
  for (DAT_EP_HANDLE ep : bulk.endpoints) {
    side.ep = ep;
    side.accept_next();
  }
  if (!fed) {
    DAT_EP_HANDLE ends[2] = {};
    for (DAT_EP_HANDLE& ep : ends) {
      OK(dat_ep_create(side.ia, side.pz, idle, idle, side.connections, nullptr, &ep));
    }
    connect_within(side, listener, ends[0], ends[1]);
  }

  if (outgoing) {
    bulk.queue_writes(peer.hear<DAT_RMR_TRIPLET>());
    peer.signal();
  } else {
    peer.tell(bulk.memory.remote(0, kWriteLength));
    peer.await();
    bulk.release_writes();
  }
  Thread end_of_writes([&] { peer.await(); });
  bool on_time = true;
  do {
    for (const int timeout : {1, 1, 1, 25}) {
      on_time &= waits_on_time(idle, std::chrono::milliseconds(timeout), fed);
    }
  } while (!end_of_writes.finished());
  end_of_writes.join();
  bulk.await_writes(outgoing);
  peer.signal();
  EXPECT(peer.succeeded());
  return on_time;
}

}  // namespace

TEST_CASE("a timed wait ends on time while long writes are queued", "[.timed-wait]") {
  const bool outgoing = GENERATE(true, false);
  const bool their_endpoints_feed_the_evd = GENERATE(false, true);
  CAPTURE(outgoing, their_endpoints_feed_the_evd);
  CHECK(holds_in_some_try([&] {
    return waits_on_time_under_writes(Load::LongWrites, outgoing, their_endpoints_feed_the_evd);
  }));
}

TEST_CASE("a timed wait ends on time while many short requests are queued", "[.timed-wait]") {
  const bool outgoing = GENERATE(true, false);
  CAPTURE(outgoing);
  CHECK(holds_in_some_try(
      [&] { return waits_on_time_under_writes(Load::ShortWritesAndReads, outgoing, true); }));
}

}  // namespace threads
