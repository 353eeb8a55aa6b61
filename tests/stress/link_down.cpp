// A link that goes down under checked traffic. These cases change interfaces: run them in the lab.
#include <sched.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "tests/stress/traffic.hpp"

namespace stress {
namespace {

void shell(const std::string& command) {
  expect(std::system(command.c_str()) == 0, command.c_str());
}

// Makes this process a host of its own, whose IA is on `address`.
void become_host(const std::string& address) {
  EXPECT(unshare(CLONE_NEWNET) == 0);
  const std::string conf = std::getenv("TMPDIR") + ("/" + address);
  std::ofstream(conf) << "cabled u2.0 nonthreadsafe default libdaplosoft.so.2 dapl.2.0 " << address
                      << " soft_tcp_timeout_ms=2000\n";
  setenv("DAT_OVERRIDE", conf.c_str(), 1);
  setenv("CONFORMANCE_IA", "cabled", 1);
}

void expect_breakage(Side& side, Traffic& traffic) {
  eventually([&] { return !traffic.pump(); });
  expect_event(side.connections, DAT_CONNECTION_EVENT_BROKEN);
  traffic.expect_all_ended();
  OK(dat_ep_reset(side.ep));
}

void be_far_host(const Channel& near) {
  become_host("203.0.113.2");
  near.tell(getpid());
  near.await();
  shell("ip address add 203.0.113.2/24 dev far && ip link set far up");
  Side side;
  Traffic traffic(side);
  near.tell(side.listen(side.arrivals).destination);
  near.tell(traffic.target());
  traffic.start(near.hear<DAT_RMR_TRIPLET>());
  side.accept_next();
  expect_breakage(side, traffic);
  near.signal();
  side.accept_next();
  expect_ending(side.connections);
}

void be_near_host(const Channel& /*parent*/) {
  Child far(be_far_host);
  become_host("203.0.113.1");
  shell("ip link add near type veth peer name far netns " + std::to_string(far.hear<pid_t>()) +
        " && ip address add 203.0.113.1/24 dev near && ip link set near up");
  far.signal();
  Side side;
  Traffic traffic(side);
  const auto destination = far.hear<Destination>();
  traffic.start(far.hear<DAT_RMR_TRIPLET>());
  far.tell(traffic.target());
  side.connect_to(destination);

  Thread cutter([] { shell("ip link set near down"); });
  while (!cutter.finished() && traffic.pump()) continue;
  cutter.join();
  const auto cut = std::chrono::steady_clock::now();
  expect_breakage(side, traffic);
  far.await();
  std::printf("after %lu rounds, both sides heard within %.1f s\n",
              static_cast<unsigned long>(traffic.received()),
              std::chrono::duration<double>(std::chrono::steady_clock::now() - cut).count());
  std::fflush(stdout);

  shell("ip link set near up");
  side.connect_to(destination);
  OK(dat_ep_disconnect(side.ep, DAT_CLOSE_GRACEFUL_FLAG));
  EXPECT(far.succeeded());
}

}  // namespace

TEST_CASE("two hosts hear that their cable is cut, and connect again once it is mended",
          "[.cable]") {
  CHECK(Child(be_near_host).succeeded());
}

// Soft-RoCE loops a port's own traffic back, so the connection may outlive the outage.
TEST_CASE_METHOD(BusyPair, "a port that goes down is reported, and serves again once it is up",
                 "[.port]") {
  run(3);
  Thread cutter([] { shell("ip link set roce0 down; ip link set roce0 up"); });
  while (!cutter.finished() && at_client.pump() && at_server.pump()) continue;
  cutter.join();
  for (const Side* side : {&client, &server}) {
    expect_event(side->async, DAT_ASYNC_ERROR_IA_CATASTROPHIC);
    expect_event(side->async, DAT_HA_UP_TO_MULTI_PATH);
  }
  OK(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
  for (const Side* side : {&client, &server}) expect_ending(side->connections);
  at_client.expect_all_ended();
  at_server.expect_all_ended();
  expect_service(*this);
}

}  // namespace stress
