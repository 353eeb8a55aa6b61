// Children that are forked while another thread opens an IA.
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <list>

#include "tests/setting.hpp"
#include "tests/stress/stress.hpp"

namespace stress {
namespace {

// Asking the IA would load its provider into this process.
bool on_software() { return std::string_view(ia_name()) == "soft"; }
int rounds() { return scale() * (on_software() ? 20 : 2); }

bool forks_badly() {
  if (kSanitized) skip("a sanitizer's own locks stay held in the child of a busy process");
  return kSanitized;
}

DAT_RETURN open_and_close() {
  DAT_EVD_HANDLE async = nullptr;
  DAT_IA_HANDLE ia = nullptr;
  const DAT_RETURN code = dat_ia_open(ia_name(), 8, &async, &ia);
  return code != DAT_SUCCESS ? code : dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
}

void expect_ia_or_refusal(const Channel& /*parent*/) {
  const DAT_RETURN code = open_and_close();
  EXPECT(code == DAT_SUCCESS || is(code, DAT_INVALID_STATE));
}

// Halts a thread with a timer's signal, since the scheduler would seldom stop it inside an open.
class Brake {
 public:
  Brake() { halted_ = false; }

  // For the calling thread.
  void attach() {
    struct sigaction action {};
    action.sa_flags = SA_RESTART;
    action.sa_handler = [](int) {
      const int callers_errno = errno;
      halted_ = true;
      // Not for long: fork may be waiting for this thread.
      for (int pause = 0; pause < 50 && halted_; ++pause) usleep(100);
      errno = callers_errno;
    };
    sigaction(SIGUSR1, &action, nullptr);
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGUSR1;
    event._sigev_un._tid = gettid();
    EXPECT(timer_create(CLOCK_MONOTONIC, &event, &timer_) == 0);
  }

  bool halted() const { return halted_; }
  void run_for(long microseconds) const {
    halted_ = false;
    const itimerspec once{.it_interval = {}, .it_value = {0, microseconds * 1000}};
    timer_settime(timer_, 0, &once, nullptr);
  }

 private:
  static inline std::atomic<bool> halted_{false};
  timer_t timer_{};
};

// Forks at every step of another thread's open. The children start `work` when that is over.
void fork_during_open(int round, const std::function<void(const Channel&)>& work) {
  const std::size_t most_children = on_software() ? 12 : 5;
  const long step = on_software() ? 150 + 10 * (round % 20) : 10'000 * (1 + 3 * (round % 2));
  DAT_IA_HANDLE ia = nullptr;
  Brake brake;
  Thread opener([&] {
    DAT_EVD_HANDLE async = nullptr;
    brake.attach();
    brake.run_for(step / 2);
    OK(dat_ia_open(ia_name(), 8, &async, &ia));
  });
  std::list<Child> children;
  for (;;) {
    eventually([&] { return brake.halted() || opener.finished(); });
    children.emplace_back([&](const Channel& parent) {
      parent.await();
      work(parent);
    });
    if (opener.finished() || children.size() == most_children) break;
    brake.run_for(step);
  }
  opener.join();
  for (Child& child : children) {
    child.signal();
    EXPECT(child.succeeded());
  }
  OK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
}

}  // namespace

TEST_CASE("a child forked during a provider's first open gets an IA or an error",
          "[each-provider]") {
  if (forks_badly()) return;
  const Setting registry("DAT_DBG_TYPE", "0");
  for (int round = 0; round < rounds(); ++round) {
    Child program([round](const Channel&) {
      fork_during_open(round, expect_ia_or_refusal);
      EXPECT(Child([](const Channel&) { OK(open_and_close()); }).succeeded());
    });
    REQUIRE(program.succeeded());
  }
}

TEST_CASE("a child forked during a later open gets an IA", "[each-provider]") {
  if (forks_badly()) return;
  Child program([](const Channel&) {
    OK(open_and_close());
    for (int round = 0; round < rounds(); ++round) {
      fork_during_open(round, [](const Channel&) { OK(open_and_close()); });
    }
  });
  CHECK(program.succeeded());
}

// Such a fork runs none of the provider's handlers, so its child has whatever locks were held.
TEST_CASE("a child whose fork began before the first open gets an IA or an error") {
  if (forks_badly()) return;
  static std::atomic_flag forking;
  static std::atomic_flag opened;
  const Setting providers("DAPL_DBG_TYPE", "0");
  for (int round = 0; round < rounds(); ++round) {
    Child program([](const Channel&) {
      std::atomic<bool> done{false};
      Thread worker([&] {
        forking.wait(false);
        const Adapter adapter;
        opened.test_and_set();
        while (!done) OK(dat_pz_free(adapter.make_pz()));
      });
      // An older glibc keeps the open waiting until the fork is over.
      const auto let_it_open = [] {
        forking.test_and_set();
        forking.notify_one();
        for (int pause = 0; pause < 200 && !opened.test(); ++pause) usleep(1000);
      };
      pthread_atfork(let_it_open, nullptr, nullptr);
      const bool succeeded = Child(expect_ia_or_refusal).succeeded();
      done = true;
      worker.join();
      EXPECT(succeeded);
    });
    REQUIRE(program.succeeded());
  }
}

}  // namespace stress
