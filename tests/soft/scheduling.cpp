// Where the service thread runs, whatever the thread that opens the IA was given.
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "tests/catch.hpp"
#include "tests/skip.hpp"
#include "tests/soft/party.hpp"

namespace soft_test {
namespace {

pid_t find_service_thread() {
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    if (name == "dapl-service") return std::stoi(task.path().filename());
  }
  client::fail("there is no service thread");
}

cpu_set_t cpus_of(pid_t thread) {
  cpu_set_t cpus;
  support::checked(sched_getaffinity(thread, sizeof cpus, &cpus), "sched_getaffinity");
  return cpus;
}

void pin_to(int cpu) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(cpu, &cpus);
  support::checked(sched_setaffinity(0, sizeof cpus, &cpus), "sched_setaffinity");
}

// Returns what this thread could have had.
cpu_set_t pin_to_one_cpu() {
  cpu_set_t cpus;
  std::memset(&cpus, 0xff, sizeof cpus);
  support::checked(sched_setaffinity(0, sizeof cpus, &cpus), "sched_setaffinity");
  const cpu_set_t cpuset = cpus_of(0);
  pin_to(sched_getcpu());
  return cpuset;
}

bool enter_class(int policy, int priority) {
  const sched_param wanted{.sched_priority = priority};
  return sched_setscheduler(0, policy, &wanted) == 0;
}

TEST_CASE("the service thread has the whole cpuset and the ordinary class, unless it is to inherit",
          "[once]") {
  const bool inherits = GENERATE(false, true);
  Child child([inherits](const Line&) {
    if (inherits) setenv("DAPL_SERVICE_THREAD", "inherit", 1);
    const cpu_set_t cpuset = pin_to_one_cpu();
    const cpu_set_t pinned = cpus_of(0);
    expect(enter_class(SCHED_BATCH, 0) && setpriority(PRIO_PROCESS, 0, 19) == 0, "it steps back");
    const client::Adapter adapter("soft");
    const pid_t thread = find_service_thread();
    const cpu_set_t its = cpus_of(thread);
    const cpu_set_t own = cpus_of(0);
    expect(CPU_EQUAL(&its, inherits ? &pinned : &cpuset), "the thread has those CPUs");
    expect(sched_getscheduler(thread) == (inherits ? SCHED_BATCH : SCHED_OTHER), "and that class");
    expect(getpriority(PRIO_PROCESS, static_cast<id_t>(thread)) == 19, "and the job's nice value");
    expect(CPU_EQUAL(&own, &pinned) && sched_getscheduler(0) == SCHED_BATCH,
           "the opener is as it was");
  });
  CHECK(child.succeeds());
}

TEST_CASE("the service thread leaves the CPU that a peer is pinned to", "[once]") {
  const cpu_set_t allowed = cpus_of(0);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  if (cpus.size() < 2) return cases::skip("it needs two CPUs");
  const auto play = [&](const Line& line, Role role) {
    const int own = cpus[role == Role::Server ? 0 : 1];
    pin_to(own);
    const Party party(line, role);
    const cpu_set_t its = cpus_of(find_service_thread());
    expect(CPU_ISSET(own, &its) && !CPU_ISSET(cpus[role == Role::Server ? 1 : 0], &its),
           "the thread has its maker's CPU, and not the peer's");
    line.meet();
  };
  Child client([&](const Line&) {
    Child server([&](const Line& line) { play(line, Role::Server); });
    play(server.line(), Role::Client);
    expect(server.succeeds(), "so has the server's");
  });
  CHECK(client.succeeds());
}

TEST_CASE("a service thread that may not rise above SCHED_FIFO leaves that class", "[once]") {
  Child child([](const Line& line) {
    const bool may = enter_class(SCHED_FIFO, sched_get_priority_max(SCHED_FIFO));
    line.tell(may);
    if (!may) return;
    const client::Adapter adapter("soft");
    expect(sched_getscheduler(find_service_thread()) == SCHED_OTHER, "it is an ordinary thread");
  });
  if (!child.line().hear<bool>()) return cases::skip("this user may not use SCHED_FIFO");
  CHECK(child.succeeds());
}

TEST_CASE("a pinned real-time target that spins on memory is served", "[once]") {
  Child target([](const Line& line) {
    pin_to_one_cpu();
    const bool may = enter_class(SCHED_FIFO, 2) && enter_class(SCHED_FIFO, 1);
    line.tell(may);
    if (!may) return;
    const Party party(line, Role::Server);
    sched_param its{};
    sched_getparam(find_service_thread(), &its);
    expect(its.sched_priority == 2, "the service thread goes first");
    const auto deadline = client::Clock::now() + kLimit;
    while (std::atomic_ref(party.buffer.data()[0]).load() == std::byte{}) {
      expect(client::Clock::now() < deadline, "the atomic lands");
    }
    line.meet();
  });
  if (!target.line().hear<bool>()) return cases::skip("this user may not use SCHED_FIFO");
  const Party party(target.line(), Role::Client);
  party.endpoint.fetch_add(party.buffer.segment(0, 8), party.remote.segment(0, 8),
                           0x0101010101010101);
  CHECK(party.next_request().status == DAT_DTO_SUCCESS);
  target.line().meet();
  CHECK(target.succeeds());
}

}  // namespace
}  // namespace soft_test
