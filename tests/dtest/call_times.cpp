#include "tests/dtest/call_times.hpp"

#include "tools/common/buffer.hpp"
#include "tools/common/endpoint.hpp"
#include "tools/common/markers.hpp"

namespace dtest {
namespace {

void say_time(const std::string& label, double seconds) {
  client::say("{}: {:<11}{:10.2f} usec", client::pid(), label + ':', seconds * 1e6);
}

// Returns the sum of the two times.
template <typename Create>
double time_object(const std::string& creating, const std::string& freeing, Create create) {
  const auto start = client::Clock::now();
  double created = 0;
  {
    const auto object = create();
    created = client::seconds_since(start);
  }
  const double freed = client::seconds_since(start) - created;
  say_time(creating, created);
  say_time(freeing, freed);
  return created + freed;
}

}  // namespace

void print_call_times(const std::string& adapter_name, std::size_t region_size,
                      std::optional<double> connect_seconds) {
  constexpr int kEvents = 32;
  double total = time_object("open", "close", [&] { return client::open_ia(adapter_name); });
  const client::Adapter adapter(adapter_name);
  const client::Pages pages(region_size);
  const client::EventQueue events(adapter, kEvents);
  total += time_object("PZ create", "PZ free", [&] { return client::create_zone(adapter.get()); });
  total += time_object("LMR create", "LMR free", [&] {
    return client::Region(adapter, {pages.start(), region_size});
  });
  total +=
      time_object("EVD create", "EVD free", [&] { return client::EventQueue(adapter, kEvents); });
  total += time_object("CNO create", "CNO free", [&] { return client::create_cno(adapter.get()); });
  total += time_object("EP create", "EP free",
                       [&] { return client::Endpoint(adapter, events, events); });
  // Connection events are never polled for.
  if (connect_seconds)
    client::say("{}: connect:   {:10.2f} usec, poll_cnt=0", client::pid(), *connect_seconds * 1e6);
  say_time("TOTAL", total);
}

}  // namespace dtest
