// Many processes, and many endpoints.
#include <linux/capability.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <ctime>
#include <deque>

#include "tests/stress/stress.hpp"

namespace stress {
namespace {

constexpr std::size_t kGreeting = 3000;

// What a login or a batch system may leave a job.
void take_ordinary_limits() {
  drop_capability(CAP_SYS_ADMIN);
  drop_capability(CAP_SYS_RESOURCE);
  const auto lower = [](decltype(RLIMIT_AS) resource, rlim_t most) {
    rlimit limit{};
    EXPECT(getrlimit(resource, &limit) == 0);
    limit.rlim_cur = limit.rlim_max = std::min(limit.rlim_cur, most);
    EXPECT(setrlimit(resource, &limit) == 0);
  };
  lower(RLIMIT_NOFILE, 1024);
  if (!kSanitized) lower(RLIMIT_AS, rlim_t{2} << 30);
}

// Connects to the lower ranks and accepts the higher, then greets them all.
void be_rank(int rank, int ranks, const Channel& launcher) {
  take_ordinary_limits();
  Side side;
  for (DAT_EVD_HANDLE evd : {side.receives, side.requests, side.connections, side.arrivals}) {
    OK(dat_evd_resize(evd, 2 * ranks));
  }
  const Memory memory = side.make_memory(2 * kGreeting * ranks);
  std::vector<DAT_EP_HANDLE> endpoints(ranks);
  for (int peer = 0; peer < ranks; ++peer) {
    if (peer == rank) continue;
    endpoints[peer] = side.make_ep();
    OK(post_receive(endpoints[peer], memory.local(2 * kGreeting * peer, kGreeting), peer));
  }
  launcher.tell(side.listen(side.arrivals).destination);
  std::vector<Destination> lower(rank);
  for (Destination& destination : lower) destination = launcher.hear<Destination>();
  launcher.await();
  for (int peer = 0; peer < rank; ++peer) {
    OK(start_connect(endpoints[peer], lower[peer], std::string(1, static_cast<char>(rank))));
  }
  for (int left = ranks - 1 - rank; left > 0; --left) {
    DAT_CR_HANDLE cr = expect_request(side.arrivals);
    DAT_CR_PARAM request{};
    OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &request));
    OK(accept(cr, endpoints.at(*static_cast<std::uint8_t*>(request.private_data))));
  }
  for (int i = 1; i < ranks; ++i) expect_event(side.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
  launcher.signal();
  launcher.await();

  for (int peer = 0; peer < ranks; ++peer) {
    if (peer == rank) continue;
    const std::size_t offset = (2 * peer + 1) * kGreeting;
    memory.fill(offset, kGreeting, rank * ranks + peer);
    OK(post_send(endpoints[peer], memory.local(offset, kGreeting), 1));
  }
  for (int i = 1; i < ranks; ++i) {
    expect_done(side.requests, 1);
    const Completion got = next_event(side.receives).event_data.dto_completion_event_data;
    const std::uint64_t peer = got.user_cookie.as_64;
    EXPECT(got.status == DAT_DTO_SUCCESS);
    EXPECT(memory.holds(2 * kGreeting * peer, kGreeting, peer * ranks + rank));
  }
  launcher.signal();
  launcher.await();
}

struct Cost {
  double cpu_seconds;
  long heap_bytes;
};

// Both ends of each connection are on one IA.
Cost cost_of_endpoints(int count) {
  const std::clock_t start = std::clock();
  const Usage before;
  Side side;
  const Destination destination = side.listen(side.arrivals).destination;
  for (int i = 0; i < count; i += 2) {
    restart_watchdog();
    DAT_EP_HANDLE active = side.make_ep();
    DAT_EP_HANDLE passive = side.make_ep();
    OK(start_connect(active, destination));
    OK(accept(expect_request(side.arrivals), passive));
    for (int end = 0; end < 2; ++end)
      expect_event(side.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    deliver(side, active, side, passive);
  }
  const long heap_bytes = Usage().heap_bytes - before.heap_bytes;
  OK(side.close());
  const Cost cost{static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC, heap_bytes};
  std::printf("%d connected endpoints: %.2f s of CPU, %ld KiB of heap\n", count, cost.cpu_seconds,
              cost.heap_bytes >> 10);
  return cost;
}

bool connections_hold_descriptors() {
  constexpr int kConnections = 16;
  ConnectedPair pair;
  const Usage before;
  for (int i = 0; i < kConnections; ++i) pair.connect(pair.client.make_ep(), pair.server.make_ep());
  return Usage().descriptors - before.descriptors >= kConnections;
}

}  // namespace

TEST_CASE("processes connect all to all, exchange checked data and close", "[crowds]") {
  const int ranks = Adapter().is_software() && !kSanitized ? 96 : std::min(64, 8 * scale());
  std::deque<Child> children;
  std::vector<Destination> destinations;
  for (int rank = 0; rank < ranks; ++rank) {
    children.emplace_back([&](const Channel& launcher) { be_rank(rank, ranks, launcher); });
    destinations.push_back(children.back().hear<Destination>());
  }
  for (int rank = 0; rank < ranks; ++rank) {
    for (int peer = 0; peer < rank; ++peer) children[rank].tell(destinations[peer]);
  }
  for (const Child& child : children) child.signal();
  for (int barrier = 0; barrier < 2; ++barrier) {  // all are connected; all are greeted
    for (const Child& child : children) child.await();
    for (const Child& child : children) child.signal();
  }
  for (Child& child : children) CHECK(child.succeeded());
}

TEST_CASE("ten times the endpoints take about ten times the memory", "[crowds]") {
  int few = std::min(1000, 20 * scale());
  if (connections_hold_descriptors())
    few = std::min(few, static_cast<int>(sysconf(_SC_OPEN_MAX) / 12));
  const Cost small = cost_of_endpoints(few);
  const Cost large = cost_of_endpoints(10 * few);
  CHECK(large.heap_bytes <= 15 * small.heap_bytes);
}

}  // namespace stress
