#include "tests/dtest/call_times.hpp"

#include "tools/common/buffer.hpp"
#include "tools/common/endpoint.hpp"
#include "tools/common/program.hpp"

namespace dtest {
namespace {

template <typename Create>
void time_object(const char* kind, Create create) {
  const auto start = client::Clock::now();
  double created = 0;
  {
    const auto object = create();
    created = client::seconds_since(start);
  }
  const double freed = client::seconds_since(start) - created;
  client::say("{:<4} create {:10.2f} us, free {:10.2f} us", kind, created * 1e6, freed * 1e6);
}

}  // namespace

void print_call_times(const std::string& adapter_name, std::size_t region_size) {
  constexpr int kEvents = 32;
  time_object("IA", [&] { return client::open_ia(adapter_name); });
  const client::Adapter adapter(adapter_name);
  const client::Pages pages(region_size);
  const client::EventQueue events(adapter, kEvents);
  time_object("PZ", [&] { return client::create_zone(adapter.get()); });
  time_object("LMR", [&] { return client::Region(adapter, {pages.start(), region_size}); });
  time_object("CNO", [&] { return client::create_cno(adapter.get()); });
  time_object("EVD", [&] { return client::EventQueue(adapter, kEvents); });
  time_object("EP", [&] { return client::Endpoint(adapter, events, events); });
}

}  // namespace dtest
