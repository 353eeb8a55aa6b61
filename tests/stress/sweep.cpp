// Fails each fallible call of a scenario in turn.
#include <chrono>
#include <cstdio>
#include <stdexcept>

#include "tests/stress/faults.hpp"
#include "tests/stress/stress.hpp"

namespace stress {
namespace {

// `scenario` may throw at the first error that DAT reports, but must never be left waiting.
// Returns whether it reached the fault.
bool run_with_fault(long skipped, const std::function<void()>& scenario) {
  const auto start = std::chrono::steady_clock::now();
  try {
    const Fault fault(skipped);
    scenario();
  } catch (const std::runtime_error&) {
    if (!Fault::victim()) throw;
    if (std::chrono::steady_clock::now() - start > std::chrono::microseconds(kPatience)) throw;
  }
  return Fault::victim() != nullptr;
}

// `attempt` gets the number of calls to let pass, and returns whether there was one more.
void sweep(const char* what, const std::function<bool(long)>& attempt) {
  // A device is slow enough for a short run to sample the calls.
  const long stride = Adapter().is_software() ? 1 : std::max(1, 10 / scale());
  attempt(1'000'000);
  const Usage before;
  long skipped = static_cast<long>(random_below(stride));
  long faults = 0;
  for (;; skipped += stride, ++faults) {
    try {
      if (!attempt(skipped)) break;
      expect_flat(before, 1 << 20);
    } catch (const std::runtime_error& failure) {
      FAIL("with call " << skipped << ", " << (Fault::victim() ? Fault::victim() : "not reached")
                        << ", failing: " << failure.what());
    }
  }
  CHECK(faults > 0);
  std::printf("%s: %ld faults\n", what, faults);
}

void create_one_of_each(Side& side) {
  DAT_FD fd = -1;
  DAT_HANDLE made = nullptr;
  OK(dat_cno_fd_create(side.ia, &fd, &made));
  OK(dat_evd_modify_cno(side.requests, made));
  OK(dat_evd_resize(side.receives, 1000));
  side.make_evd(DAT_EVD_DEFAULT_FLAG);
  side.enroll(side.allocate(4 * kPage), side.make_pz(), kAllRights);
  side.listen(side.arrivals);
  OK(dat_rsp_create(side.ia, side.unused_qualifier(), side.make_ep(), side.arrivals, &made));
  if (side.has_rmrs(DAT_RMR_SCOPE_PZ)) OK(dat_rmr_create(side.pz, &made));
  if (side.provider.srq_supported) {
    DAT_SRQ_HANDLE srq = side.make_srq();
    side.make_ep_on(srq);
    OK(dat_srq_resize(srq, 100));
  }
  DAT_EP_PARAM change = parameters_of(side.ep);
  change.ep_attr.max_recv_dtos = 100;
  OK(dat_ep_modify(side.ep, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &change));
}

}  // namespace

TEST_CASE("a fault in an open or a close leaks nothing", "[faults]") {
  sweep("open", [](long skipped) { return run_with_fault(skipped, [] { Adapter(); }); });
}

TEST_CASE("a fault in making an object leaks nothing and leaves the IA usable", "[faults]") {
  sweep("create", [](long skipped) {
    Pair pair;
    const bool reached = run_with_fault(skipped, [&] { create_one_of_each(pair.server); });
    pair.connect();
    pair.exchange();
    return reached;
  });
}

TEST_CASE("a fault on either side of a connection is reported and leaves both IAs usable",
          "[faults]") {
  sweep("connect, transfer and disconnect", [](long skipped) {
    Pair pair;
    const Memory near = pair.client.make_memory(32 * kPage);
    const Memory far = pair.server.make_memory(32 * kPage);
    const bool reached = run_with_fault(skipped, [&] {
      EXPECT(try_to_connect(pair));
      expect_event(pair.server.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
      pair.exchange();
      OK(post_write(pair.client.ep, near.local(0, near.size), far.remote(0, far.size), 1));
      OK(post_read(pair.client.ep, near.local(0, near.size), far.remote(0, far.size), 2));
      for (int cookie : {1, 2}) expect_done(pair.client.requests, cookie);
      pair.disconnect();
    });
    expect_service(pair);
    return reached;
  });
}

}  // namespace stress
