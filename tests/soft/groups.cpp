// Connections of one session that belong to different groups.
#include <atomic>
#include <deque>
#include <future>
#include <thread>

#include "tests/catch.hpp"
#include "tests/soft/pages.hpp"

namespace soft_test {
namespace {

// No other mapping has this size.
constexpr std::size_t kSpreadSize = 5 * kMiB + 65536;

// A connection that shares no EVD with another.
struct Loner {
  explicit Loner(const client::Adapter& adapter)
      : events(adapter, 64), endpoint(adapter, events, events) {}

  DAT_DTO_COMPLETION_STATUS next_status() const {
    return client::transfer(events.next("a completion", kLimit)).status;
  }

  client::EventQueue events;
  client::Endpoint endpoint;
};

struct Loners {
  Loners(const Line& line, Role role, std::size_t count) {
    std::optional<client::Listener> listener;
    if (role == Role::Server) line.tell(listener.emplace(listen_anywhere(adapter)).qualifier());
    const DAT_CONN_QUAL qualifier = listener ? 0 : line.hear<DAT_CONN_QUAL>();
    while (each.size() < count) {
      client::Endpoint& endpoint = each.emplace_back(adapter).endpoint;
      listener ? endpoint.accept(listener->next(kLimit))
               : endpoint.connect(adapter.address(), qualifier);
    }
    line.meet();
  }

  // Runs `work` for the first two at once, and passes their exceptions on.
  template <typename Work>
  void run_two(Work work) const {
    std::future<void> second = std::async(std::launch::async, work, std::cref(each[1]), 1U);
    work(each[0], 0U);
    second.get();
  }

  client::Adapter adapter{"soft"};
  client::Buffer buffer{adapter, kBufferSize};
  std::deque<Loner> each;
};

bool is_all(std::span<const std::byte> memory, std::byte value) {
  return memory[0] == value && std::memcmp(memory.data(), &memory[1], memory.size() - 1) == 0;
}

TEST_CASE("every group is woken, also those for which the session has no bell") {
  constexpr std::size_t kGroups = 150;
  const auto play = [](const Line& line, Role role) {
    const Loners party(line, role, kGroups);
    for (int round = 0; round < 2; ++round) {
      for (const Loner& loner : party.each) loner.endpoint.receive(party.buffer.segment(0, 8));
      line.meet();
      for (const Loner& loner : party.each) {
        if (role == Role::Server) loner.events.complete("the call", kLimit);
        loner.endpoint.send(party.buffer.segment(8, 8));
        loner.events.complete("the send", kLimit);
        if (role == Role::Client) loner.events.complete("the answer", kLimit);
      }
    }
    line.meet();
  };
  Child child([&](const Line& line) { play(line, Role::Server); });
  CHECK_NOTHROW(play(child.line(), Role::Client));
  CHECK(child.succeeds());
}

TEST_CASE("one group sleeps and is woken while another polls the same session") {
  const auto play = [](const Line& line, Role role) {
    const Loners party(line, role, 2);
    party.run_two([&](const Loner& loner, std::size_t which) {
      const auto complete = [&] {
        DAT_EVENT event{};
        expect(which == 0 ? client::spin_until<8>([&] { return loner.events.poll(event); }, kLimit)
                          : loner.events.try_next(event, kLimit),
               "no message is left lying");
        client::EventQueue::check_transfer(event, "a message");
      };
      for (int round = 0; round < 500; ++round) {
        loner.endpoint.receive(party.buffer.segment(64 * which, 8));
        if (role == Role::Server) complete();
        loner.endpoint.send(party.buffer.segment(128, 8));
        complete();
        if (role == Role::Client) complete();
      }
    });
    line.meet();
  };
  Child child([&](const Line& line) { play(line, Role::Server); });
  CHECK_NOTHROW(play(child.line(), Role::Client));
  CHECK(child.succeeds());
}

TEST_CASE("nothing lands after a free, from either of two threads that copy at once") {
  constexpr int kRounds = 8;
  Child child([](const Line& line) {
    for (int round = 0; round < kRounds; ++round) {
      const Loners party(line, Role::Client, 2);
      const auto target = line.hear<client::RemoteBuffer>();
      std::memset(party.buffer.data(), 0xaa, kMiB);
      party.run_two([&](const Loner& loner, std::size_t which) {
        DAT_DTO_COMPLETION_STATUS status = DAT_DTO_SUCCESS;
        while (status == DAT_DTO_SUCCESS) {
          loner.endpoint.write(party.buffer.segment(0, kMiB), target.segment(which * kMiB, kMiB));
          status = loner.next_status();
        }
        expect(status == DAT_DTO_ERR_REMOTE_ACCESS, "the write after the free is refused");
      });
      line.meet();
    }
  });
  for (int round = 0; round < kRounds; ++round) {
    const Loners party(child.line(), Role::Server, 2);
    const std::span memory = map_pages(2 * kMiB);
    std::optional<client::Region> region(std::in_place, party.adapter, memory);
    child.line().tell(region->remote());
    await_byte(&memory[kMiB - 1], std::byte{0xaa});
    await_byte(&memory.back(), std::byte{0xaa});
    // Other frees have the owner forget a copier that it finds idle.
    for (int i = 0; i < 5 * round; ++i) client::Region(party.adapter, party.buffer.bytes(0, 1));
    region.reset();
    std::memset(memory.data(), 0, memory.size());
    child.line().meet();
    CHECK(is_all(memory, {}));
    munmap(memory.data(), memory.size());
  }
  CHECK(child.succeeds());
}

TEST_CASE("a free waits for neither of two stopped copiers, and neither lands", "[shared-pages]") {
  const bool connections_go_first = GENERATE(false, true);
  CAPTURE(connections_go_first);
  Child child([](const Line& line) {
    const Loners party(line, Role::Server, 2);
    const auto target = line.hear<client::RemoteBuffer>();
    party.buffer.data()[0] = std::byte{0xaa};
    for (const Loner& loner : party.each) {
      loner.endpoint.write(party.buffer.segment(0, 1), target.segment(0, 1));
      loner.events.complete("the first write", kLimit);
    }
    stop_at_next_access(kSpreadSize, 2);
    // To pages that were never touched, far apart.
    party.run_two([&](const Loner& loner, std::size_t which) {
      loner.endpoint.write(party.buffer.segment(0, 1), target.segment(kPage + which * 5 * kMiB, 1));
      expect(loner.next_status() != DAT_DTO_SUCCESS, "a write that was cut off fails");
    });
  });
  Loners party(child.line(), Role::Client, 2);
  const std::span memory = map_pages(kSpreadSize);
  std::optional<client::Region> region(std::in_place, party.adapter, memory);
  child.line().tell(region->remote());
  child.await_stop();
  if (connections_go_first) party.each.clear();
  for (int i = 0; i < 40; ++i) client::Region(party.adapter, party.buffer.bytes(0, 1));
  region.reset();
  child.resume();
  CHECK(child.succeeds());
  CHECK(is_all(memory.subspan(1), {}));
}

TEST_CASE("two groups lose no message while the pages of their receives move", "[shared-pages]") {
  const bool same_ia = GENERATE(true, false);
  CAPTURE(same_ia);
  auto& stop = *new (map_pages(kPage, MAP_SHARED).data()) std::atomic<bool>(false);
  Child child([&](const Line& line) {
    const Loners party(line, Role::Client, 2);
    party.run_two([&](const Loner& loner, std::size_t which) {
      auto& count = reinterpret_cast<std::uint64_t*>(party.buffer.data())[which];
      for (bool last = false; !last;) {
        last = stop;
        ++count;
        loner.endpoint.send(party.buffer.segment(8 * which, last ? 0 : 8));
        loner.events.complete("a send", kLimit);
      }
    });
    line.meet();
  });
  const Loners party(child.line(), Role::Server, 2);
  const client::Adapter other("soft");
  const std::span memory = map_pages(2 * kMiB);
  std::memset(memory.data(), 0, memory.size());
  const client::Region sinks(party.adapter, memory.subspan(kMiB / 2, kMiB),
                             DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
  std::future<void> receivers = std::async(std::launch::async, [&] {
    party.run_two([&](const Loner& loner, std::size_t which) {
      for (std::uint64_t count = 1;; ++count) {
        const std::size_t place = (2 * count + which) * kPage % kMiB;
        loner.endpoint.receive(sinks.segment(place, 8));
        const DAT_EVENT event = loner.events.complete("a message", kLimit);
        if (client::transfer(event).transfered_length == 0) return;
        // Half a lap later, so that a move has had time to lose it.
        const std::uint64_t earlier = count - kMiB / kPage / 4;
        if (earlier == 0 || earlier > count) continue;
        expect(std::memcmp(sinks.data() + (place + kMiB / 2) % kMiB, &earlier, 8) == 0,
               "the message is still in place");
      }
    });
  });
  for (int round = 0; round < 30; ++round) {
    const client::Region moved(same_ia ? party.adapter : other, memory);
    CHECK(is_shared(&memory[kMiB]));
  }
  stop = true;
  CHECK_NOTHROW(receivers.get());
  child.line().meet();
  CHECK(child.succeeds());
}

TEST_CASE("a run of binds that outlasts a burst completes in order", "[once]") {
  constexpr int kBinds = 5000;
  const client::Adapter adapter("soft");
  DAT_EVD_HANDLE binds = nullptr;
  client::check(dat_evd_create(adapter.get(), kBinds + 1, nullptr,
                               DAT_EVD_FLAGS(DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG), &binds),
                "dat_evd_create");
  const client::EventQueue events(adapter, 32);
  client::Endpoint binder(adapter, events, events, {.requests = kBinds + 1});
  client::Endpoint target(adapter, events, events);
  DAT_EP_PARAM parameters{};
  parameters.request_evd_handle = binds;
  client::check(dat_ep_modify(binder.get(), DAT_EP_FIELD_REQUEST_EVD_HANDLE, &parameters),
                "dat_ep_modify");
  const client::Listener listener = listen_anywhere(adapter);
  std::thread acceptor([&] { target.accept(listener.next(kLimit)); });
  binder.connect(adapter.address(), listener.qualifier());
  acceptor.join();

  binder.send({}, 0, client::Endpoint::kSuppress);  // they wait behind it
  std::vector<DAT_RMR_HANDLE> windows(kBinds);
  for (DAT_RMR_HANDLE& window : windows) {
    client::check(dat_rmr_create(adapter.zone(), &window), "dat_rmr_create");
    DAT_LMR_TRIPLET nothing{};
    DAT_RMR_CONTEXT key = 0;
    client::check(dat_rmr_bind(window, nullptr, &nothing, DAT_MEM_PRIV_NONE_FLAG, DAT_VA_TYPE_VA,
                               binder.get(), {}, DAT_COMPLETION_DEFAULT_FLAG, &key),
                  "dat_rmr_bind");
  }
  target.receive({});
  for (DAT_RMR_HANDLE window : windows) {
    DAT_EVENT event;
    DAT_COUNT more = 0;
    client::check(dat_evd_wait(binds, 30'000'000, 1, &event, &more), "dat_evd_wait");
    const auto& done = event.event_data.rmr_completion_event_data;
    expect(done.rmr_handle == window && done.status == DAT_RMR_BIND_SUCCESS,
           "the next bind completes");
  }
  for (DAT_RMR_HANDLE window : windows) client::check(dat_rmr_free(window), "dat_rmr_free");
  SUCCEED();
}

}  // namespace
}  // namespace soft_test
