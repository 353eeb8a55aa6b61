// Soft-RoCE flushes at once. To stand in for a device that takes its time, this program puts off
// one queue pair's move to the error state.
#include <dlfcn.h>
#include <infiniband/verbs.h>

#include <thread>

#include "tests/threads/frozen_peer.hpp"

namespace {

template <typename Function>
Function* real_verb(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libibverbs.so.1", RTLD_NOW), name));
}

// Puts off the first flush during its life, until its end.
class LateFlush {
 public:
  LateFlush() { armed = true; }
  ~LateFlush() {
    const std::lock_guard guard(mutex);
    armed = false;
    ibv_qp_attr error{};
    error.qp_state = IBV_QPS_ERR;
    if (pair) real_verb<decltype(ibv_modify_qp)>("ibv_modify_qp")(pair, &error, IBV_QP_STATE);
    pair = nullptr;
  }

  static bool puts_off(ibv_qp* candidate) {
    const std::lock_guard guard(mutex);
    if (armed.exchange(false)) pair = candidate;
    return pair == candidate;
  }
  static void forget(ibv_qp* destroyed) {
    const std::lock_guard guard(mutex);
    if (pair == destroyed) pair = nullptr;
  }
  static bool has_begun() { return !armed; }

 private:
  static inline std::atomic<bool> armed{false};
  static inline std::mutex mutex;
  static inline ibv_qp* pair = nullptr;
};

}  // namespace

[[gnu::visibility("default")]] int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  static const auto real = real_verb<decltype(ibv_modify_qp)>("ibv_modify_qp");
  const bool flushes = (attr_mask & IBV_QP_STATE) != 0 && attr->qp_state == IBV_QPS_ERR;
  return flushes && LateFlush::puts_off(qp) ? 0 : real(qp, attr, attr_mask);
}

[[gnu::visibility("default")]] int ibv_destroy_qp(ibv_qp* qp) {
  static const auto real = real_verb<decltype(ibv_destroy_qp)>("ibv_destroy_qp");
  LateFlush::forget(qp);
  return real(qp);
}

namespace threads {

TEST_CASE("a device that is slow to flush at a disconnect holds up nobody", "[.late-flush]") {
  const bool frees = GENERATE(false, true);
  CAPTURE(frees);
  CHECK(holds_in_some_try([&] {
    StalledPeer stalled;
    const Side& side = stalled.scene.side;
    return stalled.scene.stays_lively("a disconnect with a late flush", [&] {
      std::optional<LateFlush> late(std::in_place);
      Thread closer([&] {
        if (frees) return OK(dat_ep_free(side.ep));
        OK(dat_ep_disconnect(side.ep, DAT_CLOSE_ABRUPT_FLAG));
        expect_ending(side.connections);
      });
      eventually(LateFlush::has_begun);
      std::this_thread::sleep_for(std::chrono::milliseconds(500));
      late.reset();
      closer.join();
      stalled.scene.expect_completions(StalledPeer::kPosts);
    });
  }));
}

}  // namespace threads
