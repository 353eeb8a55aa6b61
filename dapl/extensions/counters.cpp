// The counters of IAs, endpoints and EVDs, which every build keeps.
#include <span>

#include "dapl/core/calls/calls.hpp"
#include "dapl/core/endpoints/endpoint.hpp"
#include "dapl/extensions/counter_names.hpp"
#include "dapl/extensions/operations.hpp"

namespace dapl::extensions {
namespace {

struct CounterSet {
  const char* prefix;
  std::span<const char* const> names;
  std::span<std::uint64_t> values;
};

// Adds what the port has counted since the last look.
void sample_link(Ia& ia) {
  auto totals = ia.link_baseline;
  ia.device().read_link_counters(totals);
  for (std::size_t counter = DCNT_IA_LNK_ERR_RCV; counter < totals.size(); ++counter) {
    if (ia.link_counting && totals.at(counter) > ia.link_baseline.at(counter)) {
      ia.counters.at(counter) += totals.at(counter) - ia.link_baseline.at(counter);
    }
  }
  ia.link_baseline = totals;
}

// Calls `use` with the index range that `counter` names: one counter or, past the last, all.
template <typename Use>
DAT_RETURN with_counters(const char* call, DAT_HANDLE handle, int counter, bool reset, Use use) {
  const auto select = [&](const CounterSet& set) {
    const auto index = static_cast<std::size_t>(counter);
    require(counter >= 0 && index <= set.values.size(), bad_argument(2),
            "this type of object has no such counter");
    const bool all = index == set.values.size();
    const CounterSet chosen =
        all ? set
            : CounterSet{set.prefix, set.names.subspan(index, 1), set.values.subspan(index, 1)};
    use(chosen);
    if (reset) std::ranges::fill(chosen.values, 0);
  };
  switch (static_cast<Cell*>(handle)->kind()) {
    case Kind::Ep:
      return with<Endpoint>(call, handle, [&](Endpoint& ep) {
        select({"EP", kEndpointCounterNames, ep.queues().counters.values});
      });
    case Kind::Evd:
      return with<Evd>(call, handle, [&](Evd& evd) {
        select({"EVD", kEvdCounterNames, evd.counters});
      });
    default:
      return with<Ia>(call, handle, [&](Ia& ia) {
        if (ia.link_counting) sample_link(ia);
        // Other threads count meanwhile, so a reset takes away only what was read.
        std::array<std::uint64_t, DCNT_IA_ALL_COUNTERS> read{};
        std::ranges::transform(ia.counters, read.begin(),
                               [](const auto& count) { return count.load(); });
        auto kept = read;
        select({"IA", kIaCounterNames, kept});
        for (std::size_t i = 0; i < read.size(); ++i) ia.counters.at(i) -= read.at(i) - kept.at(i);
      });
  }
}

// The connection counters always run; those of the link cost a read of sysfs, so they are asked
// for.
DAT_RETURN switch_counting(const char* call, DAT_IA_HANDLE handle, int type, bool on) {
  return with<Ia>(call, handle, [&](Ia& ia) {
    require(type >= DCNT_IA_CM && type <= DCNT_IA_DIAG, bad_argument(2), "unknown type of counter");
    if (type == DCNT_IA_CM) return;
    sample_link(ia);
    ia.link_counting = on;
  });
}

}  // namespace

DAT_RETURN query_counters(DAT_HANDLE handle, va_list arguments) {
  const int counter = va_arg(arguments, int);
  auto* const values = va_arg(arguments, DAT_UINT64*);
  const bool reset = va_arg(arguments, int) != 0;
  return with_counters("dat_ib_query_counters", handle, counter, reset, [&](const CounterSet& set) {
    std::ranges::copy(set.values, &output(values, 3));
  });
}

// To the log, since stdout belongs to the program. Of a whole set, only those that are not 0.
DAT_RETURN print_counters(DAT_HANDLE handle, va_list arguments) {
  const int counter = va_arg(arguments, int);
  const bool reset = va_arg(arguments, int) != 0;
  return with_counters("dat_ib_print_counters", handle, counter, reset, [](const CounterSet& set) {
    for (std::size_t index = 0; index < set.values.size(); ++index) {
      if (set.values[index] == 0 && set.values.size() > 1) continue;
      support::write_log(support::Severity::Warning, {}, "DCNT_{}_{} = {}",
                         fmt::make_format_args(set.prefix, set.names[index], set.values[index]));
    }
  });
}

DAT_RETURN start_counters(DAT_IA_HANDLE handle, va_list arguments) {
  return switch_counting("dat_ib_start_counter", handle, va_arg(arguments, int), true);
}

DAT_RETURN stop_counters(DAT_IA_HANDLE handle, va_list arguments) {
  return switch_counting("dat_ib_stop_counter", handle, va_arg(arguments, int), false);
}

}  // namespace dapl::extensions
