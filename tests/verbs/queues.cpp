// Queues and messages that outgrow what a device says it can do.
#include <list>
#include <vector>

#include "tests/verbs/rig.hpp"

namespace {

// Every connection has messages waiting in the EVD when the next makes it grow.
void fill_growing_queue(const char* ia, int depth) {
  constexpr std::uint64_t kConnections = 6;
  constexpr std::uint64_t kMessages = 100;
  constexpr int kEvents = 2 * kConnections * kMessages;
  const client::Adapter adapter(ia);
  const client::EventQueue transfers(adapter, kEvents);
  std::list<rig::End> ends;
  for (std::uint64_t connection = 0; connection < kConnections; ++connection) {
    const rig::End& active = ends.emplace_back(adapter, transfers, depth);
    const rig::End& passive = ends.emplace_back(adapter, transfers, depth);
    rig::join(adapter, active, passive);
    for (std::uint64_t message = 0; message < kMessages; ++message) {
      const DAT_DTO_COOKIE received{.as_64 = 2 * connection * kMessages + message};
      const DAT_DTO_COOKIE sent{.as_64 = received.as_64 + kMessages};
      client::check(dat_ep_post_recv(passive.endpoint.get(), 0, nullptr, received,
                                     DAT_COMPLETION_DEFAULT_FLAG),
                    "receive");
      client::check(
          dat_ep_post_send(active.endpoint.get(), 0, nullptr, sent, DAT_COMPLETION_DEFAULT_FLAG),
          "send");
    }
  }
  std::vector<std::uint64_t> next_of_end(2 * kConnections);
  for (int event = 0; event < kEvents; ++event) {
    const std::uint64_t cookie =
        client::transfer(transfers.complete("a transfer", rig::kWait)).user_cookie.as_64;
    REQUIRE(cookie % kMessages == next_of_end.at(cookie / kMessages)++);
  }
  // A sleeper hears of the first connection and of the last.
  rig::pass_message(adapter, ends.front(), *std::next(ends.begin()));
  rig::pass_message(adapter, *std::prev(ends.end(), 2), ends.back());
}

TEST_CASE("An EVD grows on a device that cannot resize a completion queue") {
  fill_growing_queue("siw", 128);
}

TEST_CASE("An EVD grows by resizing, then beyond the device's largest completion queue") {
  fill_growing_queue("roce", 2000);  // Soft-RoCE's holds 32,767
}

TEST_CASE("Soft-RoCE carries a message longer than the 8 MiB that its port states") {
  const client::Adapter adapter("roce");
  const rig::End active(adapter);
  const rig::End passive(adapter);
  rig::join(adapter, active, passive);
  rig::pass_message(adapter, active, passive, (8 << 20) + 3);
}

}  // namespace
