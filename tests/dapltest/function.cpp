#include "tests/dapltest/function.hpp"

#include <algorithm>
#include <deque>

#include "tests/dapltest/markers.hpp"
#include "tests/dapltest/session.hpp"
#include "tests/dapltest/threads.hpp"
#include "tools/common/program.hpp"
#include "tools/common/rendezvous.hpp"

namespace dapltest {
namespace {

using client::Adapter;

constexpr int kFixtureEvents = 32;
constexpr std::size_t kFixtureBytes = 4096;

struct Fixture {
  const Adapter& adapter;
  const Command& command;
  client::Buffer buffer{adapter, kFixtureBytes};
  client::EventQueue events{adapter, kFixtureEvents};
  client::Endpoint endpoint{adapter, events, events};
};

void require(bool holds, const char* what) {
  if (!holds) client::fail("{}", what);
}

void require_error(DAT_RETURN result, DAT_RETURN type, const char* call) {
  if (result == DAT_SUCCESS) client::fail("{} succeeded", call);
  if (DAT_GET_TYPE(result) != type) client::throw_call_error(call, result);
}

void open_twice(Fixture& fixture) {
  require(client::open_ia(fixture.adapter.name()).get() != fixture.adapter.get(),
          "two open IAs have one handle");
}

void open_unknown_name(Fixture&) {
  char name[] = "no such IA";
  DAT_EVD_HANDLE async_events = nullptr;
  DAT_IA_HANDLE ia = nullptr;
  require_error(dat_ia_open(name, 1, &async_events, &ia), DAT_PROVIDER_NOT_FOUND, "dat_ia_open");
}

void close_null_adapter(Fixture&) {
  require_error(dat_ia_close(nullptr, DAT_CLOSE_ABRUPT_FLAG), DAT_INVALID_HANDLE, "dat_ia_close");
}

void create_endpoints(Fixture& fixture) {
  std::deque<client::Endpoint> endpoints;
  while (endpoints.size() < fixture.command.width) {
    const auto& endpoint = endpoints.emplace_back(fixture.adapter, fixture.events, fixture.events);
    DAT_EP_STATE state = DAT_EP_STATE_CONNECTED;
    client::check(dat_ep_get_status(endpoint.get(), &state, nullptr, nullptr), "dat_ep_get_status");
    require(state == DAT_EP_STATE_UNCONNECTED, "a new endpoint is not unconnected");
  }
}

void send_unconnected(Fixture& fixture) {
  require_error(dat_ep_post_send(fixture.endpoint.get(), 0, nullptr, {}, client::Endpoint::kSignal),
                DAT_INVALID_STATE, "dat_ep_post_send");
}

void free_busy_queue(Fixture& fixture) {
  require_error(dat_evd_free(fixture.events.get()), DAT_INVALID_STATE, "dat_evd_free");
}

void create_second_zone(Fixture& fixture) {
  require(client::create_zone(fixture.adapter.get()).get() != fixture.adapter.zone(),
          "two zones have one handle");
}

void free_busy_zone(Fixture& fixture) {
  require_error(dat_pz_free(fixture.adapter.zone()), DAT_INVALID_STATE, "dat_pz_free");
}

void register_twice(Fixture& fixture) {
  const client::Region again(fixture.adapter, fixture.buffer.bytes(0, kFixtureBytes));
  require(again.remote().key != fixture.buffer.remote().key, "two regions have one key");
}

void free_null_region(Fixture&) {
  require_error(dat_lmr_free(nullptr), DAT_INVALID_HANDLE, "dat_lmr_free");
}

void connect_and_disconnect(Fixture& fixture) {
  Command shortest = fixture.command;
  shortest.marked = false;
  shortest.test = Test::Transaction;
  shortest.iterations = shortest.threads = 1;
  shortest.operations = {{.initiator = Side::Client}, {.initiator = Side::Server}};
  run_against_server(fixture.adapter, shortest);
}

void connect_as_stranger(Fixture& fixture) {
  const std::uint16_t port = fixture.command.port_or_default();
  const auto address = client::locate(fixture.adapter, fixture.command.server, port);
  try {
    fixture.endpoint.connect(address, port, "stranger", client::kServerStart);
  } catch (const client::ConnectError& error) {
    if (error.event() == DAT_CONNECTION_EVENT_PEER_REJECTED) return;
    throw;
  }
  client::fail("the server accepted another protocol");
}

void query_adapter(Fixture& fixture) {
  const DAT_IA_ATTR& limits = fixture.adapter.attributes();
  require(std::min({limits.max_eps, limits.max_dto_per_ep, limits.max_evds, limits.max_evd_qlen,
                    limits.max_lmrs, limits.max_pzs, limits.max_iov_segments_per_dto}) > 0,
          "a limit of the IA is not positive");
  require(fixture.adapter.provider().dapl_version_major == DAT_VERSION_MAJOR,
          "the provider has another version of DAT");
}

void query_queue(Fixture& fixture) {
  DAT_EVD_PARAM queue{};
  client::check(dat_evd_query(fixture.events.get(), DAT_EVD_FIELD_ALL, &queue), "dat_evd_query");
  require(queue.evd_qlen >= kFixtureEvents && queue.evd_flags == DAT_EVD_DTO_FLAG,
          "the EVD is not as it was created");
}

void query_endpoint(Fixture& fixture) {
  DAT_EP_PARAM endpoint{};
  client::check(dat_ep_query(fixture.endpoint.get(), DAT_EP_FIELD_ALL, &endpoint), "dat_ep_query");
  require(endpoint.pz_handle == fixture.adapter.zone() &&
              endpoint.recv_evd_handle == fixture.events.get(),
          "the endpoint is not as it was created");
}

struct FunctionCase {
  std::string_view feature;
  std::string_view name;
  std::string_view claim;
  void (*run)(Fixture&);
};

constexpr FunctionCase kFunctionCases[] = {
    {"hwconn", "case0", "an IA opens twice", open_twice},
    {"hwconn", "case1", "an unknown name does not open", open_unknown_name},
    {"hwconn", "case2", "a null IA does not close", close_null_adapter},
    {"endpoint", "case0", "new endpoints are unconnected", create_endpoints},
    {"endpoint", "case1", "an unconnected endpoint does not send", send_unconnected},
    {"endpoint", "case2", "an endpoint's EVD cannot be freed", free_busy_queue},
    {"pz", "case0", "an IA has several zones", create_second_zone},
    {"pz", "case1", "a zone in use cannot be freed", free_busy_zone},
    {"mem", "case0", "memory registers twice", register_twice},
    {"mem", "case1", "a null region cannot be freed", free_null_region},
    {kConnectionFeature, "case0", "endpoints connect and disconnect", connect_and_disconnect},
    {kConnectionFeature, "case1", "a rejection reaches the client", connect_as_stranger},
    {"queryinfo", "case0", "the IA states its limits", query_adapter},
    {"queryinfo", "case1", "an EVD describes itself", query_queue},
    {"queryinfo", "case2", "an endpoint describes itself", query_endpoint},
};

}  // namespace

void check_function_names(const std::string& feature, const Arguments& cases) {
  Arguments features;
  Arguments known_cases;
  for (const FunctionCase& known : kFunctionCases) {
    if (known.name == "case0") features.emplace_back(known.feature);
    if (known.feature == feature) known_cases.emplace_back(known.name);
  }
  client::require_one_of(feature, "feature for -f", features);
  for (const std::string& name : cases) client::require_one_of(name, "case", known_cases);
}

std::string run_functions(const Adapter& adapter, const Command& command) {
  const Arguments& chosen = command.selection;
  std::string results;
  for (const FunctionCase& one : kFunctionCases) {
    if (one.feature != command.feature) continue;
    if (!chosen.empty() && std::count(chosen.begin(), chosen.end(), one.name) == 0) continue;
    if (command.marked) mark_function_case(one.feature, one.name, one.claim);
    try {
      Threads().run(command.threads, [&](std::size_t) {
        for (std::uint64_t iteration = 0; iteration < command.iterations; ++iteration) {
          Fixture fixture{adapter, command};
          one.run(fixture);
        }
      });
    } catch (const std::runtime_error& error) {
      if (command.marked) mark_function_result(false);
      client::fail("{} {} ({}): {}", one.feature, one.name, one.claim, error.what());
    }
    if (command.marked) mark_function_result(true);
    results +=
        client::text("{}{} {}: {}", results.empty() ? "" : "\n", one.feature, one.name, one.claim);
  }
  return results;
}

}  // namespace dapltest
