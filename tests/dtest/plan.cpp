#include "tests/dtest/plan.hpp"

namespace dtest {
namespace {

std::uint64_t default_size(std::uint64_t mode) {
  if (mode == kWritePingPong) return 64;
  return mode == kAllSizes ? 1 << 20 : 1 << 16;
}

}  // namespace

Plan agree(client::Meeting& meeting, const Plan& mine) {
  const client::Words words = meeting.agree(
      {mine.mode, mine.one_way, mine.verify_each, mine.size, mine.count, mine.increment,
       mine.signal_rate},
      {kAllSizes, 1, 1, kLargestSize, kLargestCount, kLargestSize, kLargestSignalRate});
  Plan plan{words[0], words[1], words[2], words[3], words[4], words[5], words[6]};
  plan.message_size = plan.size ? plan.size : kShortMessage;
  if (!plan.size) plan.size = default_size(plan.mode);
  if (!plan.count) plan.count = 1000;
  if (!plan.signal_rate) plan.signal_rate = 10;
  return plan;
}

}  // namespace dtest
