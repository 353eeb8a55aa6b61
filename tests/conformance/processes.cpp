// Peers that exit or die, and forked children.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "tests/conformance/check.hpp"

namespace conformance {
namespace {

std::vector<int> inheritable_descriptors() {
  std::vector<int> found;
  for (int fd = 0; fd < 256; ++fd) {
    if (fcntl(fd, F_GETFD) == 0) found.push_back(fd);
  }
  return found;
}

}  // namespace

TEST_CASE("a connect whose timeout and reply both come during a stop has one outcome",
          "[processes]") {
  constexpr DAT_TIMEOUT kTimeout = 400'000;
  Child peer([](const Channel& parent) {
    const Side side;
    OK(start_connect(side.ep, parent.hear<Destination>(), {}, kTimeout));
    parent.await();
    const DAT_EVENT_NUMBER outcome = next_event(side.connections).event_number;
    pause_a_moment();
    expect_empty(side.connections);
    EXPECT(outcome == (state_of(side.ep) == DAT_EP_STATE_CONNECTED
                           ? DAT_CONNECTION_EVENT_ESTABLISHED
                           : DAT_CONNECTION_EVENT_TIMED_OUT));
  });
  const Pair pair;
  peer.tell(pair.listener.destination);
  DAT_CR_HANDLE cr = expect_request(pair.server.arrivals);
  peer.stop();
  usleep(kTimeout);
  OK(accept(cr, pair.server.ep));
  pause_a_moment();
  peer.resume();
  peer.signal();
  CHECK(peer.succeeded());
}

TEST_CASE("a peer that exits with everything alive has delivered its completed send",
          "[processes][consumers]") {
  Child peer([](const Channel& parent) {
    static const Side* const side = new Side;
    side->listen(side->arrivals);
    side->connect_to(parent.hear<Destination>());
    parent.await();
    side->memory.fill(0, 500, 1);
    OK(post_send(side->ep, side->memory.local(0, 500), 1));
    expect_done(side->requests, 1);
    std::exit(0);
  });
  const Side side;
  for (int i : {1, 2}) OK(post_receive(side.ep, side.memory.local(0, 500), i));
  peer.tell(side.listen(side.arrivals).destination);
  side.accept_next();
  peer.signal();
  CHECK(peer.succeeded());
  expect_ending(side.connections);
  expect_done(side.receives, 1);
  expect_flushed(side.receives, 2);
  CHECK(side.memory.holds(0, 500, 1));
}

TEST_CASE("a killed peer ends the connection and every request", "[processes][state-table]") {
  Child peer([](const Channel& parent) {
    const Side side;
    side.connect_to(parent.hear<Destination>());
    parent.tell(side.memory.remote(0, kPage));
    parent.await();
  });
  const Side side;
  OK(post_receive(side.ep, side.memory.local(0, 8), 9));
  peer.tell(side.listen(side.arrivals).destination);
  side.accept_next();
  const auto remote = peer.hear<DAT_RMR_TRIPLET>();
  peer.kill();
  for (int i = 0; i < 4; ++i) OK(post_read(side.ep, side.memory.local(0, kPage), remote, i));
  expect_ending(side.connections);
  for (int i = 0; i < 4; ++i) CHECK(expect_completion(side.requests, i).status != DAT_DTO_SUCCESS);
  expect_flushed(side.receives, 9);
}

TEST_CASE_METHOD(ConnectedPair, "a forked child cannot use its parent's objects, and can exit",
                 "[processes][consumers][forks-threads]") {
  const bool opens = !lacks_threads_after_fork();
  Child child([&](const Channel&) {
    EXPECT(is(post_send(client.ep, client.memory.local(0, 8), 1), DAT_INVALID_HANDLE));
    EXPECT(is(dat_ep_free(server.ep), DAT_INVALID_HANDLE));
    EXPECT(is(dat_ia_close(client.ia, DAT_CLOSE_ABRUPT_FLAG), DAT_INVALID_HANDLE));
    if (opens) ConnectedPair().exchange();
    std::exit(0);
  });
  CHECK(child.succeeded());
  CHECK(std::system("exit 0") == 0);
  exchange();
  connect(client.make_ep(), server.make_ep());
}

TEST_CASE("the library leaves signals alone and no descriptor to an executed program",
          "[processes]") {
  const auto dispositions = [] {
    std::vector<void (*)(int)> handlers;
    for (int number = 1; number < SIGSYS; ++number) {
      struct sigaction action {};
      sigaction(number, nullptr, &action);
      handlers.push_back(action.sa_handler);
    }
    return handlers;
  };
  restart_watchdog();
  const auto handlers = dispositions();
  const std::vector<int> inheritable = inheritable_descriptors();
  ConnectedPair pair;
  pair.exchange();
  EXPECT(dispositions() == handlers);
  CHECK(inheritable_descriptors() == inheritable);
}

}  // namespace conformance
