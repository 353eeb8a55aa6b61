// Remote memory regions. The server binds them, and the client uses them.
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <fstream>
#include <string>
#include <thread>

#include "tests/conformance/check.hpp"

namespace conformance {
namespace {

constexpr std::size_t kWindowStart = 2 * kPage + 100;
constexpr std::size_t kWindowLength = 200;

struct Windows : ConnectedPair {
  DAT_RMR_HANDLE make_rmr(DAT_RMR_SCOPE scope) const {
    DAT_RMR_HANDLE rmr = nullptr;
    OK((scope == DAT_RMR_SCOPE_EP ? dat_rmr_create_for_ep : dat_rmr_create)(server.pz, &rmr));
    return rmr;
  }

  DAT_RETURN post_bind(DAT_RMR_HANDLE rmr, const Memory& memory, std::size_t offset,
                       std::size_t length, int privileges, DAT_RMR_CONTEXT* context,
                       DAT_COMPLETION_FLAGS flags = DAT_COMPLETION_DEFAULT_FLAG) const {
    const DAT_LMR_TRIPLET range = memory.local(offset, length);
    return dat_rmr_bind(rmr, memory.lmr, &range, rights(privileges), DAT_VA_TYPE_VA, server.ep,
                        cookie_of(55), flags, context);
  }

  void expect_bind(DAT_RMR_HANDLE rmr, DAT_DTO_COMPLETION_STATUS status) const {
    const auto data = expect_event(server.requests, DAT_RMR_BIND_COMPLETION_EVENT)
                          .event_data.rmr_completion_event_data;
    CHECK((data.rmr_handle == rmr && data.user_cookie.as_64 == 55));
    REQUIRE(data.status == status);
  }

  // Returns `hidden` with the RMR's context.
  Memory bind(DAT_RMR_HANDLE rmr, int privileges = DAT_MEM_PRIV_ALL_FLAG,
              std::size_t length = kWindowLength) const {
    Memory window = hidden;
    OK(post_bind(rmr, hidden, kWindowStart, length, privileges, &window.rmr_context));
    expect_bind(rmr, DAT_DTO_SUCCESS);
    return window;
  }

  void check_allowed(const Memory& window, DAT_EP_HANDLE ep) const {
    const DAT_RMR_TRIPLET whole = window.remote(kWindowStart, kWindowLength);
    client.memory.fill(0, kWindowLength, window.rmr_context);
    OK(post_write(ep, client.memory.local(0, kWindowLength), whole, 1));
    OK(post_read(ep, client.memory.local(kPage, kWindowLength), whole, 2));
    expect_done(client.requests, 1);
    expect_done(client.requests, 2);
    CHECK(hidden.holds(kWindowStart, kWindowLength, window.rmr_context));
    CHECK(client.memory.holds(kPage, kWindowLength, window.rmr_context));
    hidden.wipe();
  }

  // A refusal ends the connection, so this connects again.
  void check_refused(const Memory& window, std::size_t offset = kWindowStart) {
    client.memory.fill(0, 8, 1);
    OK(post_write(client.ep, client.memory.local(0, 8), window.remote(offset, 8), 1));
    CHECK(expect_completion(client.requests, 1).status == DAT_DTO_ERR_REMOTE_ACCESS);
    CHECK(hidden.untouched());
    expect_ending(client.connections);
    expect_ending(server.connections);
    reconnect();
  }

  DAT_RETURN invalidate(DAT_RMR_CONTEXT context, DAT_BOOLEAN flag = DAT_TRUE) const {
    DAT_LMR_TRIPLET message = client.memory.local(0, 8);
    OK(post_receive(server.ep, server.memory.local(0, 8), 7));
    return dat_ep_post_send_with_invalidate(client.ep, 1, &message, cookie_of(8),
                                            DAT_COMPLETION_DEFAULT_FLAG, flag, context);
  }

  // Holds up the server's later requests until the client posts a receive.
  void stall_server() const {
    const DAT_LMR_TRIPLET word = server.memory.local(0, 8);
    OK(post_send(server.ep, word, 1, DAT_COMPLETION_SUPPRESS_FLAG));
    OK(post_write(server.ep, word, client.memory.remote(2 * kPage, 8), 2,
                  DAT_COMPLETION_SUPPRESS_FLAG));
  }

  // No peer reaches it but through an RMR.
  Memory hidden = server.make_memory(4 * kPage, kLocalRights);
};

DAT_RMR_PARAM query_rmr(DAT_RMR_HANDLE rmr) {
  DAT_RMR_PARAM parameters;
  std::memset(&parameters, 0xa5, sizeof parameters);
  OK(dat_rmr_query(rmr, DAT_RMR_FIELD_ALL, &parameters));
  return parameters;
}

long pinned_kibibytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmPin:") continue;
  long pinned = 0;
  status >> pinned;
  return pinned;
}

}  // namespace

TEST_CASE_METHOD(Windows, "an RMR opens exactly its range, with exactly its rights", "[rmr]") {
  const auto scope = GENERATE(DAT_RMR_SCOPE_PZ, DAT_RMR_SCOPE_EP);
  CAPTURE(scope);
  if (lacks_rmrs(server, scope)) return;
  DAT_RMR_HANDLE rmr = make_rmr(scope);
  CHECK(query_rmr(rmr).lmr_triplet.segment_length == 0);
  const Memory window = bind(rmr);
  const DAT_RMR_PARAM got = query_rmr(rmr);
  CHECK((got.ia_handle == server.ia && got.pz_handle == server.pz && got.rmr_scope == scope));
  CHECK((got.rmr_context == window.rmr_context && got.va_type == DAT_VA_TYPE_VA));
  CHECK(got.mem_priv == DAT_MEM_PRIV_ALL_FLAG);
  const DAT_LMR_TRIPLET range = hidden.local(kWindowStart, kWindowLength);
  CHECK(std::memcmp(&got.lmr_triplet, &range, sizeof range) == 0);

  check_allowed(window, client.ep);
  check_refused(window, kWindowStart - 1);
  check_refused(bind(rmr), kWindowStart + kWindowLength - 7);
  check_refused(bind(rmr, DAT_MEM_PRIV_REMOTE_READ_FLAG));
  check_allowed(bind(rmr), client.ep);
}

TEST_CASE_METHOD(Windows, "rebinding, unbinding and freeing each kill an RMR's context", "[rmr]") {
  const auto scope = GENERATE(DAT_RMR_SCOPE_PZ, DAT_RMR_SCOPE_EP);
  CAPTURE(scope);
  if (lacks_rmrs(server, scope)) return;
  DAT_RMR_HANDLE rmr = make_rmr(scope);
  const Memory first = bind(rmr);
  check_allowed(first, client.ep);
  const Memory second = bind(rmr);
  CHECK(second.rmr_context != first.rmr_context);
  check_allowed(second, client.ep);
  check_refused(first);

  const Memory unbound = bind(rmr);
  bind(rmr, DAT_MEM_PRIV_NONE_FLAG, 0);
  check_refused(unbound);

  const Memory freed = bind(rmr);
  check_allowed(freed, client.ep);
  FAILS(dat_lmr_free(hidden.lmr), DAT_INVALID_STATE, DAT_INVALID_STATE_LMR_IN_USE);
  OK(dat_rmr_free(rmr));
  check_refused(freed);

  rmr = make_rmr(scope);
  bind(rmr);
  bind(rmr, DAT_MEM_PRIV_NONE_FLAG, 0);
  OK(dat_lmr_free(hidden.lmr));
}

TEST_CASE_METHOD(Windows, "an RMR serves its PZ, or only the endpoint that bound it", "[rmr]") {
  if (lacks_rmrs(server, DAT_RMR_SCOPE_PZ) || lacks_rmrs(server, DAT_RMR_SCOPE_EP)) return;
  const Memory of_pz = bind(make_rmr(DAT_RMR_SCOPE_PZ));
  const Memory of_ep = bind(make_rmr(DAT_RMR_SCOPE_EP));
  DAT_EP_HANDLE binder = server.ep;
  client.ep = client.make_ep();
  server.ep = server.make_ep();
  connect();
  check_refused(of_ep);
  OK(dat_ep_free(binder));
  expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  check_allowed(of_pz, client.ep);
}

TEST_CASE_METHOD(Windows, "a send behind a bind can carry its context", "[rmr]") {
  if (lacks_rmrs(server, DAT_RMR_SCOPE_PZ)) return;
  DAT_RMR_HANDLE rmr = make_rmr(DAT_RMR_SCOPE_PZ);
  for (int round = 0; round < 3 * kDepth; ++round) {
    Memory window = hidden;
    OK(post_bind(rmr, hidden, kWindowStart, kWindowLength, DAT_MEM_PRIV_ALL_FLAG,
                 &window.rmr_context, DAT_COMPLETION_SUPPRESS_FLAG));
    deliver(server, server.ep, client, client.ep);
    check_allowed(window, client.ep);
  }
}

TEST_CASE_METHOD(Windows, "dat_rmr_bind checks its arguments and the endpoint's state", "[rmr]") {
  if (lacks_rmrs(server, DAT_RMR_SCOPE_PZ)) return;
  FAILS(dat_rmr_create(server.pz, nullptr), DAT_INVALID_PARAMETER);
  FAILS(dat_rmr_create_for_ep(server.pz, nullptr), DAT_INVALID_PARAMETER);
  DAT_RMR_HANDLE rmr = make_rmr(DAT_RMR_SCOPE_PZ);
  FAILS(dat_rmr_query(rmr, DAT_RMR_FIELD_ALL, nullptr), DAT_INVALID_PARAMETER);
  DAT_RMR_CONTEXT context = 0;
  const auto bind_to = [&](const Memory& memory, std::size_t offset = 0) {
    return post_bind(rmr, memory, offset, 8, DAT_MEM_PRIV_ALL_FLAG, &context);
  };
  FAILS(bind_to(hidden, hidden.size - 7), DAT_INVALID_PARAMETER);
  FAILS(bind_to(server.enroll(hidden, server.pz, DAT_MEM_PRIV_LOCAL_READ_FLAG)),
        DAT_PRIVILEGES_VIOLATION);
  FAILS(bind_to(server.enroll(hidden, server.pz, DAT_MEM_PRIV_LOCAL_WRITE_FLAG)),
        DAT_PRIVILEGES_VIOLATION);
  FAILS(bind_to(server.enroll(hidden, server.make_pz(), kLocalRights)), DAT_PROTECTION_VIOLATION);
  Memory mistyped = hidden;
  mistyped.lmr = server.pz;
  if (!dat1_lacks("LMR handle in a bind")) FAILS(bind_to(mistyped), DAT_INVALID_HANDLE);

  disconnect();
  OK(bind_to(hidden));
  expect_bind(rmr, DAT_DTO_ERR_FLUSHED);
  OK(dat_ep_reset(server.ep));
  FAILS(bind_to(hidden), DAT_INVALID_STATE);
  server.ep = nullptr;
  FAILS(bind_to(hidden), DAT_INVALID_HANDLE);
  OK(dat_lmr_free(hidden.lmr));  // none of those bound it
}

TEST_CASE_METHOD(Windows, "a send with invalidate kills an endpoint's RMR", "[rmr]") {
  if (lacks_rmrs(server, DAT_RMR_SCOPE_EP)) return;
  DAT_RMR_HANDLE rmr = make_rmr(DAT_RMR_SCOPE_EP);
  Memory window = bind(rmr);
  OK(invalidate(window.rmr_context, DAT_FALSE));
  CHECK(expect_done(server.receives, 7).operation == DAT_DTO_RECEIVE);
  expect_done(client.requests, 8);

  for (int round = 0; round < 2; ++round) {
    check_allowed(window, client.ep);
    OK(invalidate(window.rmr_context));
    const Completion arrival = expect_done(server.receives, 7);
    CHECK(arrival.operation == DAT_DTO_RECEIVE_WITH_INVALIDATE);
    CHECK((arrival.rmr_context == window.rmr_context && arrival.transfered_length == 8));
    CHECK(expect_done(client.requests, 8).operation == DAT_DTO_SEND);
    if (round == 0) window = bind(rmr);
  }
  check_refused(window);
  OK(dat_lmr_free(hidden.lmr));
}

TEST_CASE_METHOD(Windows, "a send cannot invalidate an LMR", "[rmr][protection]") {
  if (lacks_rmrs(server, DAT_RMR_SCOPE_EP)) return;
  OK(invalidate(server.memory.rmr_context));
  CHECK(expect_completion(server.receives, 7).status != DAT_DTO_SUCCESS);
  expect_completion(client.requests, 8);
  expect_ending(client.connections);
  expect_ending(server.connections);
  reconnect();
  OK(post_write(client.ep, client.memory.local(0, 8), server.memory.remote(0, 8), 1));
  expect_done(client.requests, 1);
}

TEST_CASE_METHOD(Windows, "a bind names the argument that holds refused flags", "[rmr]") {
  if (lacks_rmrs(server, DAT_RMR_SCOPE_PZ)) return;
  DAT_RMR_CONTEXT context = 0;
  FAILS(post_bind(make_rmr(DAT_RMR_SCOPE_PZ), hidden, 0, 8, DAT_MEM_PRIV_ALL_FLAG, &context,
                  DAT_COMPLETION_UNSIGNALLED_FLAG),
        DAT_INVALID_PARAMETER, DAT_INVALID_ARG8);
}

TEST_CASE_METHOD(Windows, "a read can land in an RMR, or in an LMR named by its remote context",
                 "[rmr][dat2]") {
  client.memory.fill(0, kWindowLength, 3);
  const auto read_to = [this](const Memory& sink, std::size_t offset, std::size_t room) {
    const DAT_RMR_TRIPLET to = sink.remote(offset, room);
    const DAT_RMR_TRIPLET from = client.memory.remote(0, kWindowLength);
    return dat_ep_post_rdma_read_to_rmr(server.ep, &to, cookie_of(1), &from,
                                        DAT_COMPLETION_DEFAULT_FLAG);
  };
  OK(read_to(server.memory, 0, kWindowLength));
  CHECK(expect_done(server.requests, 1).operation == DAT_DTO_RDMA_READ);
  CHECK(server.memory.holds(0, kWindowLength, 3));
  FAILS(read_to(server.memory, 0, kWindowLength - 1), DAT_LENGTH_ERROR);
  const DAT_RMR_TRIPLET sink = server.memory.remote(0, 8), source = client.memory.remote(0, 8);
  FAILS(dat_ep_post_rdma_read_to_rmr(server.ep, &sink, cookie_of(1), &source,
                                     DAT_COMPLETION_UNSIGNALLED_FLAG),
        DAT_INVALID_PARAMETER, DAT_INVALID_ARG5);

  if (lacks_rmrs(server, DAT_RMR_SCOPE_PZ)) return;
  DAT_RMR_HANDLE rmr = make_rmr(DAT_RMR_SCOPE_PZ);
  FAILS(read_to(bind(rmr, DAT_MEM_PRIV_REMOTE_READ_FLAG), kWindowStart, kWindowLength),
        DAT_PRIVILEGES_VIOLATION);
  const Memory window = bind(rmr);
  FAILS(read_to(window, kWindowStart + 1, kWindowLength), DAT_INVALID_PARAMETER);
  CHECK(hidden.untouched());
  OK(read_to(window, kWindowStart, kWindowLength));
  expect_done(server.requests, 1);
  CHECK(hidden.holds(kWindowStart, kWindowLength, 3));
}

TEST_CASE_METHOD(Windows, "a finished rebind frees the old LMR while a later bind waits", "[rmr]") {
  const auto scope = GENERATE(DAT_RMR_SCOPE_PZ, DAT_RMR_SCOPE_EP);
  CAPTURE(scope);
  if (lacks_rmrs(server, scope) || lacks_receiver_retry(server)) return;
  DAT_RMR_HANDLE rmr = make_rmr(scope);
  const Memory second = server.make_memory(kPage, kLocalRights);
  bind(rmr);
  OK(post_bind(rmr, second, 0, 8, DAT_MEM_PRIV_ALL_FLAG, nullptr));
  stall_server();
  OK(post_bind(rmr, server.memory, 0, 8, DAT_MEM_PRIV_ALL_FLAG, nullptr));
  expect_bind(rmr, DAT_DTO_SUCCESS);
  OK(dat_lmr_free(hidden.lmr));
  FAILS(dat_lmr_free(second.lmr), DAT_INVALID_STATE, DAT_INVALID_STATE_LMR_IN_USE);
}

TEST_CASE_METHOD(Windows, "a bind that waits on one endpoint cannot undo a later one on another",
                 "[rmr]") {
  if (lacks_rmrs(server, DAT_RMR_SCOPE_PZ) || lacks_receiver_retry(server)) return;
  DAT_RMR_HANDLE rmr = make_rmr(DAT_RMR_SCOPE_PZ);
  stall_server();
  OK(post_bind(rmr, server.memory, 0, 8, DAT_MEM_PRIV_ALL_FLAG, nullptr));
  DAT_EP_HANDLE slow_peer = client.ep;
  DAT_EVD_HANDLE slow_requests = server.requests;
  server.requests = server.make_evd(DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG);
  client.ep = client.make_ep();
  server.ep = server.make_ep();
  connect();
  const Memory window = bind(rmr);
  OK(post_receive(slow_peer, client.memory.local(3 * kPage, 8), 1));
  expect_event(slow_requests, DAT_RMR_BIND_COMPLETION_EVENT);
  check_allowed(window, client.ep);
}

TEST_CASE_METHOD(Windows, "binds behind a send that waits for a receive go on unpolled", "[rmr]") {
  const auto scope = GENERATE(DAT_RMR_SCOPE_PZ, DAT_RMR_SCOPE_EP);
  CAPTURE(scope);
  if (lacks_rmrs(server, scope) || lacks_receiver_retry(server)) return;
  DAT_RMR_HANDLE rmr = make_rmr(scope);
  Memory window = hidden;
  for (int round = 0; round < 2; ++round) {
    stall_server();
    OK(post_bind(rmr, hidden, kWindowStart, kWindowLength, DAT_MEM_PRIV_ALL_FLAG,
                 &window.rmr_context));
  }
  server.memory.fill(kPage, 8, 5);
  OK(post_send(server.ep, server.memory.local(kPage, 8), 3));
  for (int message = 0; message < 3; ++message) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));  // for some resends
    OK(post_receive(client.ep, client.memory.local(3 * kPage, 8), 4));
    expect_done(client.receives, 4);
  }
  CHECK(client.memory.holds(3 * kPage, 8, 5));
  expect_bind(rmr, DAT_DTO_SUCCESS);
  expect_bind(rmr, DAT_DTO_SUCCESS);
  expect_done(server.requests, 3);
  check_allowed(window, client.ep);
}

TEST_CASE_METHOD(Windows, "a disconnect flushes a waiting bind in its turn", "[rmr]") {
  if (lacks_rmrs(server, DAT_RMR_SCOPE_PZ) || lacks_receiver_retry(server)) return;
  DAT_RMR_HANDLE rmr = make_rmr(DAT_RMR_SCOPE_PZ);
  OK(post_send(server.ep, server.memory.local(0, 8), 0));
  OK(post_write(server.ep, server.memory.local(0, 8), client.memory.remote(2 * kPage, 8), 1));
  OK(post_bind(rmr, hidden, 0, 8, DAT_MEM_PRIV_ALL_FLAG, nullptr));
  OK(post_send(server.ep, server.memory.local(0, 8), 2, DAT_COMPLETION_SUPPRESS_FLAG));
  OK(dat_ep_disconnect(server.ep, DAT_CLOSE_ABRUPT_FLAG));
  expect_completion(server.requests, 0);  // over TCP, it succeeded when it left
  CHECK(expect_completion(server.requests, 1).status == DAT_DTO_ERR_FLUSHED);
  expect_bind(rmr, DAT_DTO_ERR_FLUSHED);
  CHECK(expect_completion(server.requests, 2).status == DAT_DTO_ERR_FLUSHED);
  OK(dat_lmr_free(hidden.lmr));
}

TEST_CASE_METHOD(Windows, "rebinds that always overlap pin a bounded amount of memory", "[rmr]") {
  if (lacks_rmrs(server, DAT_RMR_SCOPE_PZ) || lacks_receiver_retry(server)) return;
  DAT_RMR_HANDLE rmr = make_rmr(DAT_RMR_SCOPE_PZ);
  const auto stalled_rebind = [&] {
    OK(post_send(server.ep, server.memory.local(0, 8), 1, DAT_COMPLETION_SUPPRESS_FLAG));
    OK(post_bind(rmr, hidden, kWindowStart, kWindowLength, DAT_MEM_PRIV_ALL_FLAG, nullptr));
  };
  const long before = pinned_kibibytes();
  stalled_rebind();
  for (int round = 0; round < 3 * kDepth; ++round) {
    stalled_rebind();
    OK(post_receive(client.ep, client.memory.local(3 * kPage, 8), 4));
    expect_done(client.receives, 4);
    expect_bind(rmr, DAT_DTO_SUCCESS);
  }
  CHECK(pinned_kibibytes() - before <= 2L * kDepth * sysconf(_SC_PAGESIZE) / 1024);
}

TEST_CASE_METHOD(Windows, "an endpoint can be freed while its RMR's unbind waits", "[rmr]") {
  if (lacks_rmrs(server, DAT_RMR_SCOPE_EP) || lacks_receiver_retry(server)) return;
  DAT_RMR_HANDLE rmr = make_rmr(DAT_RMR_SCOPE_EP);
  bind(rmr);
  stall_server();
  OK(post_bind(rmr, hidden, 0, 0, DAT_MEM_PRIV_NONE_FLAG, nullptr));
  OK(dat_ep_free(server.ep));
  OK(dat_lmr_free(hidden.lmr));
  OK(dat_rmr_free(rmr));
}

}  // namespace conformance
