#include <array>

#include "tests/dtestx/extensions.hpp"
#include "tools/common/program.hpp"

namespace dtestx {
namespace {

void print_counters(const char* kind, DAT_HANDLE object, int all) {
  client::say("{} counters:", kind);
  client::check(dat_ib_print_counters(object, all, 0), "dat_ib_print_counters");
}

}  // namespace

void check_counters(const client::Adapter& adapter, const client::Endpoint& endpoint,
                    const client::EventQueue& events, std::span<const ExpectedCount> expected,
                    bool print) {
  if (!adapter.supports(DAT_IB_ATTR_COUNTERS)) {
    return client::say("counters: skipped, {} has none", adapter.name());
  }
  std::array<DAT_UINT64, DCNT_EP_ALL_COUNTERS> counts{};
  client::check(dat_ib_query_counters(endpoint.get(), DCNT_EP_ALL_COUNTERS, counts.data(), 0),
                "dat_ib_query_counters");
  for (const auto& [counter, name, value] : expected) {
    if (counts[counter] != value) {
      client::fail("the counter of {} is {}, not {}", name, counts[counter], value);
    }
  }
  client::say("counters: ok");
  if (!print) return;
  print_counters("IA", adapter.get(), DCNT_IA_ALL_COUNTERS);
  print_counters("EP", endpoint.get(), DCNT_EP_ALL_COUNTERS);
  print_counters("EVD", events.get(), DCNT_EVD_ALL_COUNTERS);
}

void expect_extension(const DAT_EVENT& event, DAT_IB_EXT_TYPE type, const char* what) {
  const DAT_IB_EXT_TYPE actual = client::extension(event).type;
  if (static_cast<int>(event.event_number) == DAT_IB_DTO_EVENT && actual == type) return;
  client::fail("{} completed as {} of type {}, not DAT_IB_DTO_EVENT of type {}", what,
               client::event_name(event.event_number), static_cast<int>(actual),
               static_cast<int>(type));
}

}  // namespace dtestx
