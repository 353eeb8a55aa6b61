// Who polls a group's sources and sockets, how much at a time, and what a merge keeps.
#include <sys/socket.h>

#include <filesystem>
#include <functional>
#include <thread>

#include "tests/catch.hpp"
#include "tests/unit/soft/device.hpp"

namespace unit {
namespace {

struct Stub final : Source {
  Stub() : Source(1000) {}

  bool poll() override {
    ++polls;
    if (progress != nullptr) progress->note_bytes(kBurstBytes);
    if (on_poll) on_poll();
    return busy;
  }
  void arm() override { armed = true; }
  void disarm() override { armed = false; }

  Progress* progress = nullptr;  // if set, each poll is a whole burst
  std::function<void()> on_poll;
  bool busy = false;
  std::atomic<int> polls{0};
  std::atomic<bool> armed{true};
};

// The reading end of a socket pair.
struct Inlet final : SocketHandler {
  explicit Inlet(LockedGroup& owner) {
    std::array<int, 2> ends{};
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
    near = support::Descriptor(ends[0]);
    far = support::Descriptor(ends[1]);
    const std::lock_guard held(owner.lock);
    watch.emplace(owner.group->sockets(), near.get(), EPOLLIN, *this);
  }

  void feed() const { REQUIRE(write(far.get(), "x", 1) == 1); }
  bool on_ready(std::uint32_t /*events*/) override {
    char byte = 0;
    if (read(near.get(), &byte, 1) != 1) return false;
    if (progress != nullptr) progress->note_bytes(kBurstBytes);
    ++bytes;
    return true;
  }

  support::Descriptor near, far;
  std::optional<SocketWatch> watch;
  Progress* progress = nullptr;  // if set, each byte is a whole burst
  std::atomic<int> bytes{0};
};

void earn_lease(LockedGroup& owner) {
  const std::lock_guard held(owner.lock);
  Stub busy;
  busy.busy = true;
  Progress& progress = owner.group->progress();
  for (progress.wake(busy); !progress.leased();) progress.drive();
}

long open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

TEST_CASE("a poll does one burst, and busy sources take turns") {
  Device device;
  LockedGroup owner(device);
  Progress& progress = owner.group->progress();
  std::array<Stub, 5> sources;
  for (Stub& source : sources) {
    source.progress = &progress;
    source.busy = true;
    progress.wake(source);
  }
  for (int round = 1; round <= 3; ++round) {
    for (std::size_t poll = 0; poll < sources.size(); ++poll) progress.drive();
    for (const Stub& source : sources) CHECK(source.polls == round);
  }

  // So does the end of the lease that those polls have earned.
  REQUIRE(progress.leased());
  progress.hand_over();
  int polls = 0;
  for (const Stub& source : sources) polls += source.polls;
  CHECK(polls == 3 * 5 + 1);
}

TEST_CASE("a poll visits only some of very many sources that have a little work") {
  Device device;
  LockedGroup owner(device);
  std::vector<Stub> sources(4000);
  for (Stub& source : sources) {
    source.busy = true;
    owner.group->progress().wake(source);
  }
  owner.group->progress().drive();
  CHECK(sources.front().polls == 1);
  CHECK(sources[1000].polls == 0);
}

TEST_CASE("a poll does one burst, and busy sockets take turns") {
  Device device;
  LockedGroup owner(device);
  Progress& progress = owner.group->progress();
  std::deque<Inlet> inlets;
  for (int i = 0; i < 5; ++i) {
    inlets.emplace_back(owner).progress = &progress;
    for (int byte = 0; byte < 20; ++byte) inlets.back().feed();
  }
  progress.wake(owner.group->sockets());
  for (int poll = 0; poll < 25; ++poll) progress.drive();
  for (const Inlet& inlet : inlets) CHECK(std::abs(inlet.bytes - 5) <= 1);
}

TEST_CASE("a group has a descriptor only for two sockets or more") {
  Device device;
  const long before = open_descriptors();
  LockedGroup owner(device);
  CHECK(open_descriptors() == before);
  {
    const Inlet first(owner);
    CHECK(open_descriptors() == before + 2);
    const Inlet second(owner);
    CHECK(open_descriptors() == before + 5);
  }
  CHECK(open_descriptors() == before);
}

TEST_CASE("a letter reaches a poller with a lease, and otherwise the service thread") {
  Device device;
  LockedGroup first(device), second(device);
  Stub source;
  Waker waker(*second.group, source);
  earn_lease(second);
  waker.wake();
  second.group->progress().drive();
  CHECK(source.polls == 1);
  CHECK_FALSE(source.armed);

  // Nobody polls, so the lease ends by itself.
  Stub late;
  Waker late_waker(*second.group, late);
  late_waker.wake();
  const bool merges = GENERATE(false, true);
  if (merges) first.absorb(second);
  device.loop.start();
  support::Lock& lock = merges ? first.lock : second.lock;
  const auto settles = [&] {
    await([&] {
      const std::lock_guard held(lock);
      return late.polls != 0 && late.armed && source.armed;
    });
  };
  settles();
  late.polls = 0;
  late_waker.wake();
  settles();
}

TEST_CASE("a poller finds work on an idle source that it glances at") {
  Device device;
  LockedGroup owner(device);
  Progress& progress = owner.group->progress();
  const std::lock_guard held(owner.lock);
  Stub bell;
  progress.glance_at(bell);
  for (int time = 0; time < 2; ++time) {
    for (int poll = 0; poll < 2000; ++poll) progress.drive();
    bell.polls = 0;
    for (int poll = 0; poll < 6400; ++poll) progress.drive();
    CHECK(bell.polls == 100);
    CHECK(bell.armed);

    bell.busy = true;
    for (int poll = 0; poll < 100; ++poll) progress.drive();
    CHECK_FALSE(bell.armed);
    bell.busy = false;
  }
}

TEST_CASE("hints earn a lease ever more slowly while leases are of little use") {
  Device device;
  LockedGroup owner(device);
  Progress& progress = owner.group->progress();
  const std::lock_guard held(owner.lock);
  Stub source;
  const auto hints_for_lease_with = [&](int finds) {
    int hints = 0;
    for (; !progress.leased(); ++hints) progress.note_hint();
    source.busy = true;
    progress.wake(source);
    for (int find = 0; find < finds; ++find) progress.drive();
    source.busy = false;
    progress.hand_over();
    return hints;
  };
  CHECK(hints_for_lease_with(2) == 4);
  CHECK(hints_for_lease_with(2) == 16);
  CHECK(hints_for_lease_with(100) == 64);
  CHECK(hints_for_lease_with(2) == 4);
}

TEST_CASE("hints earn no lease in polls that are not the program's") {
  Device device;
  LockedGroup owner(device);
  Progress& progress = owner.group->progress();
  bool saw_lease = false;
  Stub source;
  source.on_poll = [&] {
    for (int hint = 0; hint < 100; ++hint) progress.note_hint(source);
    saw_lease = saw_lease || progress.leased();
  };

  SECTION("at the end of a lease") {
    earn_lease(owner);
    const std::lock_guard held(owner.lock);
    progress.wake(source);
    progress.hand_over();
  }
  SECTION("on the service thread") {
    device.loop.start();
    {
      const std::lock_guard held(owner.lock);
      progress.wake(source);
    }
    while (source.polls < 2) std::this_thread::yield();
  }
  device.loop.stop();
  CHECK(source.polls > 0);
  CHECK_FALSE(saw_lease);
}

TEST_CASE("a nudge has the service thread stand in for a poller that has a lease") {
  Device device;
  LockedGroup owner(device);
  Progress& progress = owner.group->progress();
  Stub source;
  Waker waker(*owner.group, source);
  device.loop.start();
  // The lease may end by itself first, which shows nothing.
  for (bool served_under_lease = false; !served_under_lease;) {
    earn_lease(owner);
    std::unique_lock held(owner.lock);
    source.polls = 0;
    waker.nudge();
    held.unlock();
    await([&] { return source.polls != 0; });
    held.lock();
    served_under_lease = progress.leased() && !source.armed;
  }
  device.loop.stop();
  CHECK(source.polls != 0);
}

TEST_CASE("every socket is still served after a merge") {
  const int kept = GENERATE(0, 1, 2);
  const int absorbed = GENERATE(0, 1, 2);
  const int leases = GENERATE(0, 1, 2, 3);
  CAPTURE(kept, absorbed, leases);
  Device device;
  LockedGroup first(device), second(device);
  std::deque<Inlet> inlets;
  for (int i = 0; i < kept + absorbed; ++i) inlets.emplace_back(i < kept ? first : second).feed();
  for (LockedGroup* each : {&first, &second}) {
    if ((leases & (each == &first ? 1 : 2)) == 0) continue;
    each->group->progress().wake(each->group->sockets());
    earn_lease(*each);
  }
  for (const Inlet& inlet : inlets) inlet.feed();

  first.absorb(second);
  device.loop.start();
  for (const Inlet& inlet : inlets) {
    await([&] { return inlet.bytes == 2; });
    inlet.feed();
    await([&] { return inlet.bytes == 3; });
  }
  const std::lock_guard held(first.lock);
  CHECK(device.groups.all.size() == 1);
  inlets.clear();
}

}  // namespace
}  // namespace unit
