// Connections between two addresses, for which the kernel may wait, and so a helper thread.
#include "tests/verbs/silent_hosts.hpp"

#include <arpa/inet.h>
#include <dlfcn.h>

#include <condition_variable>
#include <cstring>
#include <filesystem>
#include <list>
#include <mutex>
#include <optional>
#include <thread>

#include "tests/verbs/rig.hpp"

namespace {

struct {
  std::mutex mutex;
  std::condition_variable changed;
  std::optional<in_addr> address;
  int calls = 0;
} silence;

}  // namespace

extern "C" [[gnu::visibility("default")]] ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) {
  static const auto real =
      reinterpret_cast<decltype(&ibv_create_ah)>(dlsym(RTLD_NEXT, "ibv_create_ah"));
  rig::SilentHosts::await_answer(*attr);
  return real(pd, attr);
}

namespace rig {

SilentHosts::SilentHosts(const char* address) {
  const std::lock_guard held(silence.mutex);
  silence.address = in_addr{inet_addr(address)};
}

SilentHosts::~SilentHosts() {
  std::unique_lock held(silence.mutex);
  silence.address.reset();
  silence.changed.notify_all();
  silence.changed.wait(held, [] { return silence.calls == 0; });
}

void SilentHosts::await_call() {
  std::unique_lock held(silence.mutex);
  REQUIRE(
      silence.changed.wait_for(held, std::chrono::seconds(30), [] { return silence.calls > 0; }));
}

void SilentHosts::await_answer(const ibv_ah_attr& path) {
  constexpr std::size_t kAtIpv4 = 12;
  std::unique_lock held(silence.mutex);
  if (!silence.address ||
      std::memcmp(&path.grh.dgid.raw[kAtIpv4], &*silence.address, sizeof(in_addr)) != 0) {
    return;
  }
  ++silence.calls;
  silence.changed.notify_all();
  silence.changed.wait(held, [] { return !silence.address; });
  --silence.calls;
  silence.changed.notify_all();
}

}  // namespace rig

namespace {

constexpr const char* kNear = "203.0.113.193";
constexpr const char* kFar = "203.0.113.194";
constexpr DAT_CONN_QUAL kQualifier = 7100;

void accept_next(const client::Listener& listener, const rig::End& passive) {
  client::check(dat_cr_accept(listener.next(rig::kWait).handle, passive.endpoint.get(), 0, nullptr),
                "dat_cr_accept");
}

void check_connects(const client::Adapter& near, const client::Adapter& far) {
  const client::Listener listener(far, kQualifier + 1);
  const rig::End active(near);
  const rig::End passive(far);
  active.connect(far.address(), kQualifier + 1);
  accept_next(listener, passive);
  REQUIRE(active.next_state().event_number == DAT_CONNECTION_EVENT_ESTABLISHED);
  REQUIRE(passive.next_state().event_number == DAT_CONNECTION_EVENT_ESTABLISHED);
  client::check(
      dat_ep_post_recv(passive.endpoint.get(), 0, nullptr, {}, DAT_COMPLETION_DEFAULT_FLAG),
      "receive");
  client::check(
      dat_ep_post_send(active.endpoint.get(), 0, nullptr, {}, DAT_COMPLETION_DEFAULT_FLAG), "send");
  active.transfers.complete("the send", rig::kWait);
  passive.transfers.complete("the receive", rig::kWait);
}

long count_in(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

// Once the kernel lets them go, helper threads release all that they held.
struct NothingLeft {
  ~NothingLeft() {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    while ((count_in("/proc/self/task") > threads || count_in("/proc/self/fd") > descriptors) &&
           std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    CHECK(count_in("/proc/self/task") <= threads);
    CHECK(count_in("/proc/self/fd") <= descriptors);
  }

  long threads = count_in("/proc/self/task");
  long descriptors = count_in("/proc/self/fd");
};

// ucm needs the path for its request, and the others only once they have a reply.
void check_stuck_connect(const std::string& manager, const client::Adapter& far) {
  enum class Way : std::uint8_t { Timeout, Disconnect, Free, Close };
  for (const Way way : {Way::Timeout, Way::Disconnect, Way::Free, Way::Close}) {
    CAPTURE(way);
    const NothingLeft nothing_left;
    const client::Listener listener(far, kQualifier);
    const rig::End passive(far);
    const rig::SilentHosts silent(kFar);
    const client::Adapter near("near-" + manager);
    std::optional<rig::End> active(near);
    active->connect(far.address(), kQualifier,
                    way == Way::Timeout ? 1'000'000 : DAT_TIMEOUT_INFINITE);
    if (manager != "ucm") accept_next(listener, passive);
    rig::SilentHosts::await_call();
    if (way == Way::Timeout) {
      CHECK(active->next_state().event_number == DAT_CONNECTION_EVENT_TIMED_OUT);
    } else if (way == Way::Disconnect) {
      client::check(dat_ep_disconnect(active->endpoint.get(), DAT_CLOSE_ABRUPT_FLAG), "disconnect");
      CHECK(active->next_state().event_number == DAT_CONNECTION_EVENT_DISCONNECTED);
    } else if (way == Way::Free) {
      active.reset();
    }
    if (way != Way::Close) rig::check_works(near);
    if (manager != "ucm" && way != Way::Close) {
      CHECK(passive.next_state().event_number == DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
    }
  }
}

void check_stuck_accept(const client::Adapter& near, const client::Adapter& far) {
  const client::Listener listener(far, kQualifier);
  const rig::End active(near);
  const rig::End passive(far);
  active.connect(far.address(), kQualifier);
  DAT_CR_HANDLE request = listener.next(rig::kWait).handle;
  {
    const rig::SilentHosts silent(kNear);
    client::check(dat_cr_accept(request, passive.endpoint.get(), 0, nullptr), "dat_cr_accept");
    rig::SilentHosts::await_call();
    rig::check_works(far);
  }
  CHECK(active.next_state().event_number == DAT_CONNECTION_EVENT_ESTABLISHED);
  CHECK(passive.next_state().event_number == DAT_CONNECTION_EVENT_ESTABLISHED);
}

TEST_CASE("A search for a host holds up no timeout, call or connection") {
  for (const std::string manager : {"cma", "scm", "ucm"}) {
    CAPTURE(manager);
    const client::Adapter far("far-" + manager);
    const client::Adapter near("near-" + manager);
    check_connects(near, far);
    check_stuck_accept(near, far);
    check_stuck_connect(manager, far);
    check_connects(near, far);
  }
}

TEST_CASE("rdma_cm connects where ibacm may run, so that a helper seeks the route") {
  rig::shell("touch /run/ibacm.sock");
  const client::Adapter adapter("roce");
  rig::shell("rm /run/ibacm.sock");
  rig::check_works(adapter);
}

TEST_CASE("ucm finds many absent hosts unreachable, side by side") {
  constexpr std::uint32_t kHosts = 40;  // one after another, they would outlast the timeout
  const client::Adapter near("near-ucm");
  std::list<rig::End> ends;
  for (std::uint32_t host = 0; host < kHosts; ++host) {
    support::SocketAddress absent = near.address();
    reinterpret_cast<sockaddr_in*>(absent.get())->sin_addr.s_addr =
        htonl(ntohl(inet_addr(kFar)) + 1 + host);
    ends.emplace_back(near).connect(absent, kQualifier, 15'000'000);
  }
  for (const rig::End& end : ends) {
    CHECK(end.next_state().event_number == DAT_CONNECTION_EVENT_UNREACHABLE);
  }
}

}  // namespace
