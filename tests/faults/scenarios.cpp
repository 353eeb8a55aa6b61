// What the sweep is run on. Both sides of a connection are in one process, so it reaches either.
#include <algorithm>
#include <optional>
#include <stdexcept>

#include "tests/faults/conversation.hpp"
#include "tests/faults/sweep.hpp"
#include "tests/setting.hpp"
#include "tests/stress/stress.hpp"

namespace faults {
namespace {

using namespace fixture;

// `calls` stops at the first error that DAT returns, which only the fault may cause.
void until_refused(const std::function<void()>& calls) {
  try {
    calls();
  } catch (const std::runtime_error&) {
    if (!Injection::struck()) throw;
  }
}

void create_and_free_one_of_each(Side& side) {
  DAT_FD fd = -1;
  DAT_HANDLE made = nullptr;
  OK(dat_cno_fd_create(side.ia, &fd, &made));
  OK(dat_evd_modify_cno(side.requests, made));
  OK(dat_evd_resize(side.receives, 1000));
  OK(dat_evd_free(side.make_evd(DAT_EVD_DEFAULT_FLAG, 64, side.make_cno())));
  DAT_PZ_HANDLE pz = side.make_pz();
  OK(dat_lmr_free(side.enroll(side.allocate(4 * kPage), pz, kAllRights).lmr));
  OK(dat_pz_free(pz));
  OK(dat_psp_free(side.listen(side.arrivals).psp));
  DAT_EP_HANDLE reserved = side.make_ep();
  OK(dat_rsp_create(side.ia, side.unused_qualifier(), reserved, side.arrivals, &made));
  OK(dat_rsp_free(made));
  OK(dat_ep_free(reserved));
  if (side.has_rmrs(DAT_RMR_SCOPE_EP)) {
    OK(dat_rmr_create_for_ep(side.pz, &made));
    OK(dat_rmr_free(made));
  }
  if (side.provider.srq_supported) {
    DAT_SRQ_HANDLE srq = side.make_srq();
    DAT_EP_HANDLE ep = side.make_ep_on(srq);
    OK(post_shared(srq, side.memory.local(0, 8), 1));
    OK(dat_srq_resize(srq, 100));
    OK(dat_ep_free(ep));
    OK(dat_srq_free(srq));
  }
  DAT_EP_PARAM change = parameters_of(side.ep);
  change.ep_attr.max_recv_dtos = 100;
  OK(dat_ep_modify(side.ep, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &change));
}

void use_datagrams(Pair& pair) {
  DAT_EP_ATTR shape = attributes();
  shape.service_type = static_cast<DAT_SERVICE_TYPE>(DAT_IB_SERVICE_TYPE_UD);
  shape.max_message_size = 256;
  shape.max_rdma_size = 0;
  shape.max_rdma_read_in = shape.max_rdma_read_out = 0;
  pair.client.replace_ep(shape);
  pair.server.replace_ep(shape);
}

}  // namespace

TEST_CASE("first use", "[faults]") {
  sweep(Start::Cold, [](const Fault& fault) {
    {
      const Injection injection(fault);
      std::optional<Pair> pair;
      std::optional<Conversation> conversation;
      until_refused([&] { conversation.emplace(pair.emplace()); });
      EXPECT((conversation && conversation->be_rejected()) || Injection::struck());
    }
    ConnectedPair().exchange();
  });
}

TEST_CASE("open and close", "[faults]") {
  sweep(Start::Warm, [](const Fault& fault) {
    const Injection injection(fault);
    until_refused([] { Adapter(); });
  });
}

TEST_CASE("create and free", "[faults]") {
  sweep(Start::Warm, [](const Fault& fault) {
    Pair pair;
    {
      const Injection injection(fault);
      until_refused([&] { create_and_free_one_of_each(pair.server); });
    }
    pair.connect();
    pair.exchange();
  });
}

TEST_CASE("connect, transfer and disconnect", "[faults]") {
  sweep(Start::Warm, [](const Fault& fault) {
    Pair pair;
    Conversation conversation(pair);
    {
      const Injection injection(fault);
      EXPECT(conversation.hold() || Injection::struck());
    }
    stress::expect_service(pair);
  });
}

TEST_CASE("reject", "[faults]") {
  sweep(Start::Warm, [](const Fault& fault) {
    Pair pair;
    Conversation conversation(pair);
    {
      const Injection injection(fault);
      EXPECT(conversation.be_rejected() || Injection::struck());
    }
    stress::expect_service(pair);
  });
}

TEST_CASE("find no listener", "[faults]") {
  sweep(Start::Warm, [](const Fault& fault) {
    // A ucm IA without memory cannot answer, so the client must run out of resends.
    const Setting sends("DAPL_UCM_RETRY", "5"), first_wait("DAPL_UCM_REP_TIME", "200");
    Pair pair;
    Conversation conversation(pair);
    const Destination nowhere = pair.server.destination(pair.server.unused_qualifier());
    {
      const Injection injection(fault);
      EXPECT(conversation.be_refused(nowhere) || Injection::struck());
    }
    stress::expect_service(pair);
  });
}

// Hidden, since the rdma_cm provider has none.
TEST_CASE("resolve a datagram endpoint", "[.datagram]") {
  sweep(Start::Warm, [](const Fault& fault) {
    Pair pair;
    use_datagrams(pair);
    Conversation conversation(pair);
    {
      const Injection injection(fault);
      EXPECT(conversation.resolve() || Injection::struck());
    }
    // A withdrawn request may yet reach the old listener.
    pair.server.arrivals = pair.server.make_evd(DAT_EVD_CR_FLAG);
    pair.listener = pair.server.listen(pair.server.arrivals);
    stress::expect_service(pair);
  });
}

TEST_CASE_METHOD(ConnectedPair, "posting and polling allocate nothing", "[faults]") {
  const auto transfer = [this] {
    exchange();
    OK(post_write(client.ep, client.memory.local(0, kPage), server.memory.remote(0, kPage), 1));
    expect_done(client.requests, 1);
    OK(post_read(client.ep, client.memory.local(0, kPage), server.memory.remote(0, kPage), 2));
    expect_done(client.requests, 2);
  };
  const auto has_allocated = [] {
    return std::ranges::any_of(Injection::census(), &Tally::allocates);
  };
  transfer();
  const Injection counting({});
  for (int round = 0; round < 300; ++round) transfer();
  CHECK_FALSE(has_allocated());
  client.make_ep();
  CHECK(has_allocated());
}

TEST_CASE_METHOD(Pair, "posting and polling datagrams allocate nothing", "[.datagram]") {
  use_datagrams(*this);
  OK(start_connect(client.ep, listener.destination));
  const DAT_EVENT request = expect_event(server.arrivals, DAT_IB_UD_CONNECTION_REQUEST_EVENT);
  OK(accept(request.event_data.cr_arrival_event_data.cr_handle, server.ep));
  DAT_IB_ADDR_HANDLE address = extension_of(next_event(client.connections)).remote_ah;
  next_event(server.connections);
  const auto transfer = [&] {
    DAT_LMR_TRIPLET from = client.memory.local(0, 200);
    OK(post_receive(server.ep, server.memory.local(0, kPage), 1));
    OK(dat_ib_post_send_ud(client.ep, 1, &from, &address, cookie_of(2),
                           DAT_COMPLETION_DEFAULT_FLAG));
    expect_done(client.requests, 2);
    expect_done(server.receives, 1);
  };
  transfer();
  const Injection counting({});
  for (int round = 0; round < 300; ++round) transfer();
  CHECK_FALSE(std::ranges::any_of(Injection::census(), &Tally::allocates));
}

// On TCP, a busy socket leaves the epoll set, and has to return.
TEST_CASE("a busy connection falls idle", "[faults]") {
  ConnectedPair pair;
  const long skipped = GENERATE(0, 1);
  for (int round = 0; round < 300; ++round) pair.exchange();
  const Injection injection({"epoll_ctl", skipped});
  pause_a_moment();
  for (const auto& [from, to] :
       {std::pair(&pair.client, &pair.server), std::pair(&pair.server, &pair.client)}) {
    from->memory.fill(0, kPage, 7);
    OK(post_write(from->ep, from->memory.local(0, kPage), to->memory.remote(kPage, kPage), 1));
    eventually([to = to] { return to->memory.holds(kPage, kPage, 7); });
    expect_done(from->requests, 1);
  }
}

TEST_CASE("close while connected", "[faults]") {
  sweep(Start::Warm, [](const Fault& fault) {
    ConnectedPair pair;
    pair.exchange();
    pair.request(pair.client.make_ep());  // left unanswered
    // Its completion is left for the close to take in.
    OK(post_write(pair.server.ep, pair.server.memory.local(0, 8), pair.client.memory.remote(0, 8),
                  1));
    const Injection injection(fault);
    OK(pair.server.close());
    eventually([&] { return state_of(pair.client.ep) == DAT_EP_STATE_DISCONNECTED; });
    OK(pair.client.close());
  });
}

}  // namespace faults
