// Which objects share a lock, and how a call finds that lock while groups merge.
#include "dapl/core/objects/group.hpp"

#include <deque>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

#include "dapl/core/objects/entered.hpp"
#include "tests/catch.hpp"

namespace {

using dapl::Cell;
using dapl::Kind;
namespace transport = dapl::transport;

// Keeps count of the queues in each group, and does nothing else.
struct CountingDevice final : transport::Device {
  struct Part final : transport::Group {
    explicit Part(CountingDevice& device) : device(device) { ++device.parts; }
    ~Part() override { --device.parts; }
    void absorb(transport::Group& other) override {
      if (device.refuses) throw std::bad_alloc();
      queues += static_cast<Part&>(other).queues;
    }
    CountingDevice& device;
    int queues = 0;
  };

  std::unique_ptr<transport::Group> create_group(const support::Strand&) override {
    return std::make_unique<Part>(*this);
  }
  const transport::DeviceInfo& info() const override { std::abort(); }
  transport::Connector& connector() override { std::abort(); }
  std::unique_ptr<transport::ProtectionDomain> create_domain() override { std::abort(); }
  std::unique_ptr<transport::CompletionQueue> create_completion_queue(
      transport::Group*, transport::QueueObserver&) override {
    std::abort();
  }
  std::unique_ptr<transport::SharedReceiveQueue> create_shared_queue(
      const transport::SharedQueueSpec&) override {
    std::abort();
  }
  std::unique_ptr<transport::QueuePair> create_queue_pair(
      const transport::QueuePairSpec&) override {
    std::abort();
  }

  int parts = 0;
  bool refuses = false;
};

// Holds an IA's lock. Its service thread never starts, so only the test settles.
struct Adapter {
  support::Lock lock;
  support::EventLoop loop{lock};
  std::lock_guard<support::Lock> held{lock};
  dapl::Settler settler{loop};
  CountingDevice device;
};

struct Thing final : Cell, dapl::Member {
  explicit Thing(Adapter& adapter, const Thing* companion = nullptr)
      : Cell{}, Member(*this, adapter.loop, adapter.settler, companion), device(adapter.device) {
    publish(Kind::Evd);
  }
  using Member::lock;
  DAT_HANDLE handle() { return static_cast<Cell*>(this); }
  int& queues() {
    return static_cast<CountingDevice::Part*>(group().transport_part(device))->queues;
  }
  void settle_in_group() override { settled_with_lock += lock().is_free() ? 0 : 1; }

  CountingDevice& device;
  int settled_with_lock = 0;
};

}  // namespace

TEST_CASE_METHOD(Adapter, "members share a lock exactly when merges have connected them") {
  constexpr std::size_t kThings = 40;
  std::mt19937 random(GENERATE(1, 2, 3));
  std::deque<Thing> things;
  std::vector<std::size_t> colours(kThings);
  std::iota(colours.begin(), colours.end(), 0);
  for (std::size_t i = 0; i < kThings; ++i) things.emplace_back(*this);
  for (std::size_t i = 0; i < kThings; i += 2) things[i].queues() = 1;

  for (int merges = 0; merges < 30; ++merges) {
    const std::size_t one = random() % kThings, other = random() % kThings;
    things[one].merge_with(things[other], device);
    std::ranges::replace(colours, +colours[other], +colours[one]);
  }
  for (std::size_t one = 0; one < kThings; ++one) {
    int queues = 0;
    for (std::size_t other = 0; other < kThings; ++other) {
      const bool together = colours[one] == colours[other];
      REQUIRE(together == things[one].holds(Kind::Evd, &things[other].lock()));
      queues += together && other % 2 == 0 ? 1 : 0;
    }
    CHECK(things[one].queues() == queues);
    CHECK(things[one].lock().is_free());
  }
  things.clear();
  CHECK(device.parts == 0);
}

TEST_CASE_METHOD(Adapter,
                 "the larger group keeps its lock, and a withdrawn member stays withdrawn") {
  Thing alone(*this), first(*this), second(*this, &first);
  const support::Lock* const of_pair = &first.lock();
  alone.withdraw();
  alone.merge_with(second, device);
  CHECK(&alone.lock() == of_pair);
  CHECK(alone.kind() == Kind::Free);
}

TEST_CASE_METHOD(Adapter, "groups stay apart if the transport cannot merge them") {
  Thing one(*this), other(*this);
  one.queues() = other.queues() = 1;
  device.refuses = true;
  CHECK_THROWS_AS(one.merge_with(other, device), std::bad_alloc);
  CHECK(&one.lock() != &other.lock());
  CHECK((one.queues() == 1 && other.queues() == 1));
}

TEST_CASE_METHOD(Adapter,
                 "a member that moves takes its unsettled work along, and merges nothing") {
  Thing stays(*this), moves(*this, &stays), target(*this);
  moves.settle_later();
  CHECK(stays.group().unsettled());
  moves.move_to(target);
  CHECK((&moves.lock() == &target.lock() && &stays.lock() != &target.lock()));
  CHECK((target.group().unsettled() && !stays.group().unsettled()));
  settler.settle();
  CHECK(moves.settled_with_lock == 1);
  CHECK(!target.group().unsettled());
}

TEST_CASE_METHOD(Adapter, "a call that waits for a lock finds its object after a merge") {
  const bool freed = GENERATE(false, true);
  Thing thing(*this), first(*this), second(*this, &first);
  bool entered = false, held_new_lock = false;
  std::jthread caller;
  {
    const support::Joined joined(thing.lock());
    caller = std::jthread([&] {
      const dapl::Entered<Thing, dapl::Stay::Brief> call(thing.handle(), Kind::Evd);
      entered = static_cast<bool>(call);
      held_new_lock = !first.lock().is_free();
    });
    while (!thing.lock().wanted()) std::this_thread::yield();
    if (freed) thing.withdraw();
    thing.merge_with(first, device);
  }
  caller.join();
  CHECK(entered == !freed);
  CHECK(held_new_lock == !freed);
  CHECK(first.lock().is_free());
}

TEST_CASE_METHOD(Adapter, "a new group does not get a lock that its last owner still holds") {
  Thing first(*this), second(*this, &first), thing(*this);
  support::Lock& given_back = thing.lock();
  const support::Joined joined(given_back);
  thing.merge_with(first, device);
  CHECK(&Thing(*this).lock() != &given_back);
}
