// What the provider asks of the driver on the data path.
#include <algorithm>

#include "tests/verbs/rig.hpp"

namespace {

struct {
  ibv_context_ops driver;
  ibv_qp* sender;
  unsigned send_flags;
  int largest_poll;
} seen;

void watch_driver(ibv_context& context) {
  seen = {context.ops, nullptr, 0, 0};
  context.ops.post_send = [](ibv_qp* pair, ibv_send_wr* work, ibv_send_wr** refused) {
    seen.sender = pair;
    seen.send_flags = work->send_flags;
    return seen.driver.post_send(pair, work, refused);
  };
  context.ops.poll_cq = [](ibv_cq* queue, int room, ibv_wc* completions) {
    seen.largest_poll = std::max(seen.largest_poll, room);
    return seen.driver.poll_cq(queue, room, completions);
  };
}

TEST_CASE("Short sends go inline, polls take batches, and the ToS reaches the queue pair") {
  const client::Adapter adapter("tuned");
  watch_driver(*rig::newest_context());
  const rig::End active(adapter);
  const rig::End passive(adapter);
  rig::join(adapter, active, passive);

  rig::pass_message(adapter, active, passive, 5000);
  CHECK((seen.send_flags & IBV_SEND_INLINE) == 0);
  rig::pass_message(adapter, active, passive, 32);
  CHECK((seen.send_flags & IBV_SEND_INLINE) != 0);
  CHECK(seen.largest_poll >= 16);

  ibv_qp_attr found{};
  ibv_qp_init_attr unused{};
  REQUIRE(seen.sender != nullptr);
  REQUIRE(ibv_query_qp(seen.sender, &found, IBV_QP_AV, &unused) == 0);
  CHECK(found.ah_attr.grh.traffic_class == 104);
}

}  // namespace
