// Immediate data, atomics, counters and open-query.
#include <unistd.h>

#include "tests/conformance/check.hpp"

namespace conformance {
namespace {

// Returns the extension data of a successful completion.
DAT_IB_EXTENSION_EVENT_DATA expect_extended(DAT_EVD_HANDLE evd, DAT_EP_HANDLE ep,
                                            std::uint64_t cookie, int operation,
                                            DAT_IB_EXT_TYPE type, std::size_t length) {
  const DAT_EVENT event = expect_event(evd, DAT_IB_DTO_EVENT);
  const Completion& got = event.event_data.dto_completion_event_data;
  const DAT_IB_EXTENSION_EVENT_DATA extension = extension_of(event);
  CHECK((got.status == DAT_DTO_SUCCESS && extension.status == DAT_OP_SUCCESS));
  CHECK((got.ep_handle == ep && got.user_cookie.as_64 == cookie));
  CHECK(static_cast<int>(got.operation) == operation);
  CHECK(extension.type == type);
  CHECK(got.transfered_length == length);
  return extension;
}

std::uint64_t counter(DAT_HANDLE object, int which, bool reset = false) {
  DAT_UINT64 value = ~DAT_UINT64{0};
  OK(dat_ib_query_counters(object, which, &value, reset));
  return value;
}

}  // namespace

TEST_CASE_METHOD(ConnectedPair, "a refused extension names its argument by that call's order",
                 "[extensions]") {
  constexpr DAT_COMPLETION_FLAGS kRefused = DAT_COMPLETION_UNSIGNALLED_FLAG;
  DAT_LMR_TRIPLET local = client.memory.local(0, 8);
  DAT_RMR_TRIPLET word = server.memory.remote(0, 8);
  const DAT_RMR_TRIPLET askew = server.memory.remote(1, 8);
  if (lacks_immediate_data(client)) return;
  FAILS(post_immediate(client.ep, local, word, 0, 1, kRefused), DAT_INVALID_PARAMETER,
        DAT_INVALID_ARG7);
  if (lacks_atomics(client)) return;
  FAILS(post_add(client.ep, local, askew, 1, 1), DAT_INVALID_PARAMETER, DAT_INVALID_ARG5);
  FAILS(post_add(client.ep, local, word, 1, 1, kRefused), DAT_INVALID_PARAMETER, DAT_INVALID_ARG6);
  FAILS(post_swap(client.ep, local, askew, 0, 1, 1), DAT_INVALID_PARAMETER, DAT_INVALID_ARG6);
  FAILS(dat_ib_post_cmp_and_swap(client.ep, DAT_UINT64{0}, DAT_UINT64{1}, &local, cookie_of(1),
                                 &word, kRefused),
        DAT_INVALID_PARAMETER, DAT_INVALID_ARG7);
}

TEST_CASE_METHOD(ConnectedPair, "immediate data arrives unswapped, with the write's length",
                 "[extensions]") {
  if (lacks_immediate_data(client)) return;
  const Memory from = client.make_memory(32 * kPage);
  const Memory to = server.make_memory(32 * kPage);
  const std::pair<std::uint32_t, std::size_t> writes[] = {
      {0x0102'0304, 1}, {0, 100}, {0xffff'ffff, 0}, {5, 5000}, {6, 100'000}};
  // Several times round the receive ring, so that a slot that is not returned shows.
  for (std::uint64_t i = 0; i < 3 * kDepth; ++i) {
    const auto [immediate, length] = writes[i % 5];
    from.fill(0, length, i);
    OK(post_receive(server.ep, server.memory.local(0, 8), i));
    OK(post_immediate(client.ep, from.local(0, length), to.remote(0, length), immediate, ~i));
    const auto arrival = expect_extended(server.receives, server.ep, i, DAT_IB_DTO_RECV_IMMED,
                                         DAT_IB_RDMA_WRITE_IMMED_DATA, length);
    CHECK((arrival.val.immed.data == immediate && to.holds(0, length, i)));
    expect_extended(client.requests, client.ep, ~i, DAT_IB_DTO_RDMA_WRITE_IMMED,
                    DAT_IB_RDMA_WRITE_IMMED, length);
  }
  CHECK(server.memory.untouched());
  FAILS(post_immediate(client.ep, from.local(0, 9), to.remote(0, 8), 1, 1), DAT_LENGTH_ERROR);
}

TEST_CASE_METHOD(ConnectedPair, "immediate data waits for a receive", "[extensions]") {
  if (lacks_immediate_data(client) || lacks_receiver_retry(client)) return;
  OK(post_immediate(client.ep, client.memory.local(0, 8), server.memory.remote(0, 8), 9, 1));
  pause_a_moment();
  OK(dat_ep_post_recv(server.ep, 0, nullptr, cookie_of(2), DAT_COMPLETION_DEFAULT_FLAG));
  CHECK(expect_done(server.receives, 2).transfered_length == 8);
  expect_done(client.requests, 1);
}

TEST_CASE_METHOD(ConnectedPair, "atomics work in host order and return the old value",
                 "[extensions]") {
  if (lacks_atomics(client)) return;
  const DAT_LMR_TRIPLET old = client.memory.local(0, 8);
  const DAT_RMR_TRIPLET word = server.memory.remote(8, 8);
  constexpr std::uint64_t kStart = 0x0102'0304'ffff'ffff;
  server.memory.word(8) = kStart;
  OK(post_add(client.ep, old, word, 1, 1));
  expect_extended(client.requests, client.ep, 1, DAT_IB_DTO_FETCH_ADD, DAT_IB_FETCH_AND_ADD, 8);
  CHECK((client.memory.word(0) == kStart && server.memory.word(8) == kStart + 1));
  for (const std::uint64_t compare : {kStart, kStart + 1}) {
    OK(post_swap(client.ep, old, word, compare, 7, 2));
    expect_extended(client.requests, client.ep, 2, DAT_IB_DTO_CMP_SWAP, DAT_IB_CMP_AND_SWAP, 8);
    CHECK(client.memory.word(0) == kStart + 1);
    CHECK(server.memory.word(8) == (compare == kStart ? kStart + 1 : 7));
  }
  CHECK((server.memory.untouched(0, 8) && server.memory.untouched(16, 8)));
  CHECK(client.memory.untouched(8, 8));
  CHECK(post_add(client.ep, client.memory.local(0, 4), word, 1, 1) != DAT_SUCCESS);
  FAILS(dat_ib_post_fetch_and_add(client.ep, 1, nullptr, cookie_of(1), &word, 0),
        DAT_INVALID_PARAMETER);
}

TEST_CASE_METHOD(ConnectedPair, "atomics of two peers on one word lose no update", "[extensions]") {
  if (lacks_atomics(client)) return;
  constexpr std::uint64_t kEach = 200;
  const Side second;
  OK(start_connect(second.ep, listener.destination));
  establish(expect_request(server.arrivals), second.ep, server.make_ep());
  server.memory.word(0) = 0;
  std::atomic<std::uint64_t> sum{0};
  const auto count = [&](const Side& side) {
    for (std::uint64_t i = 0; i < kEach; ++i) {
      OK(post_add(side.ep, side.memory.local(0, 8), server.memory.remote(0, 8), 1, i));
      expect_done(side.requests, i);
      sum += side.memory.word(0);
    }
  };
  Thread other([&] { count(second); });
  count(client);
  other.join();
  CHECK((server.memory.word(0) == 2 * kEach && sum == kEach * (2 * kEach - 1)));
}

TEST_CASE_METHOD(ConnectedPair, "extended posts obey the endpoint's state", "[extensions]") {
  if (lacks_immediate_data(client) || lacks_atomics(client)) return;
  const DAT_LMR_TRIPLET local = client.memory.local(0, 8);
  const DAT_RMR_TRIPLET remote = server.memory.remote(0, 8);
  disconnect();
  OK(post_add(client.ep, local, remote, 1, 1));
  OK(post_immediate(client.ep, local, remote, 1, 2));
  for (int i = 0; i < 2; ++i) {
    const DAT_EVENT event = expect_event(client.requests, DAT_IB_DTO_EVENT);
    CHECK(event.event_data.dto_completion_event_data.status == DAT_DTO_ERR_FLUSHED);
    CHECK(extension_of(event).status != DAT_OP_SUCCESS);
  }
  OK(dat_ep_reset(client.ep));
  FAILS(post_add(client.ep, local, remote, 1, 1), DAT_INVALID_STATE);
  FAILS(post_immediate(client.ep, local, remote, 1, 2), DAT_INVALID_STATE);
}

TEST_CASE_METHOD(Adapter, "collective and unknown operations are refused", "[extensions]") {
  DAT_IB_COLLECTIVE_MEMBER member = nullptr;
  DAT_UINT32 size = 0;
  FAILS(dat_ib_collective_create_member(ia, nullptr, &member, &size), DAT_MODEL_NOT_SUPPORTED);
  CHECK(dat_extension_op(ia, 999) != DAT_SUCCESS);
}

TEST_CASE_METHOD(ConnectedPair, "an endpoint counts its posts and their bytes", "[counters]") {
  exchange();
  exchange();
  OK(post_write(client.ep, client.memory.local(0, 30), server.memory.remote(0, 30), 1));
  OK(post_read(client.ep, client.memory.local(0, 20), server.memory.remote(0, 20), 2));
  for (int i : {1, 2}) expect_done(client.requests, i);
  DAT_UINT64 all[DCNT_EP_ALL_COUNTERS + 1] = {};
  all[DCNT_EP_ALL_COUNTERS] = 77;
  OK(dat_ib_query_counters(client.ep, DCNT_EP_ALL_COUNTERS, all, 0));
  CHECK((all[DCNT_EP_CONNECT] == 1 && all[DCNT_EP_ALL_COUNTERS] == 77));
  CHECK((all[DCNT_EP_POST_SEND] == 2 && all[DCNT_EP_POST_SEND_DATA] == 200));
  CHECK((all[DCNT_EP_POST_RECV] == 2 && all[DCNT_EP_RECV] == 2 && all[DCNT_EP_RECV_DATA] == 200));
  CHECK((all[DCNT_EP_POST_WRITE] == 1 && all[DCNT_EP_POST_WRITE_DATA] == 30));
  CHECK((all[DCNT_EP_POST_READ] == 1 && all[DCNT_EP_POST_READ_DATA] == 20));
  CHECK(counter(client.ep, DCNT_EP_POST_SEND, true) == 2);
  CHECK(counter(client.ep, DCNT_EP_POST_SEND) == 0);
  CHECK(counter(client.ep, DCNT_EP_POST_WRITE) == 1);

  FAILS(dat_ib_query_counters(client.ep, DCNT_EP_ALL_COUNTERS + 1, all, 0), DAT_INVALID_PARAMETER);
  FAILS(dat_ib_query_counters(client.ep, -1, all, 0), DAT_INVALID_PARAMETER);
  FAILS(dat_ib_query_counters(client.ep, 0, nullptr, 0), DAT_INVALID_PARAMETER);
  FAILS(dat_ib_query_counters(client.pz, 0, all, 0), DAT_INVALID_HANDLE);
}

TEST_CASE_METHOD(ConnectedPair, "an IA counts objects and requests, and an EVD its calls",
                 "[counters]") {
  OK(dat_pz_free(server.make_pz()));
  OK(reject(request(client.make_ep())));
  DAT_UINT64 all[DCNT_IA_ALL_COUNTERS] = {};
  OK(dat_ib_query_counters(server.ia, DCNT_IA_ALL_COUNTERS, all, 1));
  CHECK((all[DCNT_IA_PZ_CREATE] == 2 && all[DCNT_IA_PZ_FREE] == 1));
  CHECK((all[DCNT_IA_EP_CREATE] == 1 && all[DCNT_IA_LMR_CREATE] == 1));
  CHECK((all[DCNT_IA_PSP_CREATE_ANY] == 1 && all[DCNT_IA_SP_CR] == 2));
  CHECK((all[DCNT_IA_SP_CR_ACCEPTED] == 1 && all[DCNT_IA_SP_CR_REJECTED] == 1));
  CHECK(counter(server.ia, DCNT_IA_PZ_CREATE) == 0);

  exchange();
  expect_empty(server.receives);
  CHECK(counter(server.receives, DCNT_EVD_WAIT) == 1);
  CHECK(counter(server.receives, DCNT_EVD_DEQUEUE) == 1);
  CHECK(counter(server.receives, DCNT_EVD_DEQUEUE_NOT_FOUND) == 1);

  for (const int operation : {DAT_IB_START_COUNTERS_OP, DAT_IB_STOP_COUNTERS_OP}) {
    OK(dat_extension_op(server.ia, operation, DCNT_IA_LNK));
  }
  std::string errors;
  const std::string output = output_of(STDOUT_FILENO, [&] {
    errors = output_of(STDERR_FILENO,
                       [&] { OK(dat_ib_print_counters(server.ep, DCNT_EP_ALL_COUNTERS, 0)); });
  });
  CHECK((output + errors).find("POST_SEND") != std::string::npos);
}

TEST_CASE("open-query gives an IA's attributes without opening it for use", "[extensions]") {
  DAT_IA_ATTR limits{};
  DAT_PROVIDER_ATTR provider{};
  DAT_HANDLE query = nullptr;
  const auto open = [&](const char* name) {
    return dat_ib_open_query(name, &query, DAT_IA_FIELD_ALL, &limits, DAT_PROVIDER_FIELD_ALL,
                             &provider);
  };
  FAILS(open("no-such-adapter"), DAT_PROVIDER_NOT_FOUND);
  OK(open(ia_name()));
  const Adapter opened;
  CHECK(std::string(limits.adapter_name) == opened.limits.adapter_name);
  CHECK(limits.max_dto_per_ep == opened.limits.max_dto_per_ep);
  CHECK(provider.num_provider_specific_attr == opened.provider.num_provider_specific_attr);
  CHECK(std::string(provider.provider_specific_attr[0].name) == "DAT_IB_PROVIDER_NAME");
  OK(dat_ib_close_query(query));
  FAILS(dat_ib_close_query(query), DAT_INVALID_HANDLE);
  FAILS(dat_ib_close_query(opened.ia), DAT_INVALID_HANDLE);
  opened.make_pz();
}

}  // namespace conformance
