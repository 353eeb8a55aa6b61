// What scm and ucm both promise.
#include <unistd.h>

#include "tests/cm/cases.hpp"

namespace cm_cases {
namespace {

TEST_CASE("a qualifier that folds onto a listener's port is in use", "[scm][ucm]") {
  const Side side;
  const Listener listener = side.listen(side.arrivals);
  const DAT_CONN_QUAL folded = listener.destination.qualifier + 65536;
  DAT_PSP_HANDLE psp = nullptr;
  CHECK(is(create_psp(side, folded, psp), DAT_CONN_QUAL_IN_USE));
  OK(dat_psp_free(listener.psp));
  OK(create_psp(side, folded, psp));
}

TEST_CASE("an ordinary user can listen on any process id", "[scm][ucm]") {
  constexpr uid_t kNobody = 65534;
  const Adapter loads_the_provider_while_we_may_read_it;
  Child user([](const Channel&) {
    EXPECT(setuid(kNobody) == 0);
    Pair pair;
    OK(dat_psp_free(pair.listener.psp));
    for (const DAT_CONN_QUAL qualifier : {1, 23, 24, 1023, 64536, 65535, 65536, 70000, 4194303}) {
      OK(create_psp(pair.server, qualifier, pair.listener.psp));
      pair.listener.destination.qualifier = qualifier;
      pair.connect(pair.client.make_ep(), pair.server.make_ep());
      OK(dat_psp_free(pair.listener.psp));
    }
  });
  CHECK(user.succeeded());
}

TEST_CASE_METHOD(ConnectedPair, "the peer of a failed endpoint sees a broken connection",
                 "[scm][ucm]") {
  OK(post_read(client.ep, client.memory.local(0, 8), {0, 8, server.memory.rmr_context + 1}, 1));
  CHECK(expect_completion(client.requests, 1).status == DAT_DTO_ERR_REMOTE_ACCESS);
  expect_event(client.connections, DAT_CONNECTION_EVENT_BROKEN);
  expect_event(server.connections, DAT_CONNECTION_EVENT_BROKEN);
}

TEST_CASE_METHOD(Pair, "accepting a request whose sender gave up fails cleanly", "[scm][ucm]") {
  DAT_CR_HANDLE cr = request(client.ep);
  OK(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
  expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  OK(accept(cr, server.ep));
  expect_event(server.connections, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
  reconnect();
  exchange();
}

TEST_CASE("ends with different MTUs use the smaller", "[scm][ucm]") {
  const Side wide;
  const Setting mtu("DAPL_IB_MTU", "256");
  const Side narrow;
  REQUIRE(wide.named("DAT_IB_TRANSPORT_MTU") != narrow.named("DAT_IB_TRANSPORT_MTU"));
  const bool wide_listens = GENERATE(true, false);
  const Side &server = wide_listens ? wide : narrow, &client = wide_listens ? narrow : wide;
  OK(start_connect(client.ep, server.listen(server.arrivals).destination));
  server.accept_next();
  expect_event(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
  wide.memory.fill(0, 2 * kPage, 1);
  OK(post_write(wide.ep, wide.memory.local(0, 2 * kPage), narrow.memory.remote(0, 2 * kPage), 1));
  expect_done(wide.requests, 1);
  CHECK(narrow.memory.holds(0, 2 * kPage, 1));
}

}  // namespace
}  // namespace cm_cases
