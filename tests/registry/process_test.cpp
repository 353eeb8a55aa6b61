// libdat2 among threads, cancellation and fork.
#include <pthread.h>
#include <sys/wait.h>

#include <atomic>
#include <thread>

#include "tests/registry/helpers.hpp"

namespace {

bool opens_and_closes(const char* name) {
  DAT_IA_HANDLE ia = nullptr;
  return open_ia(name, ia) == DAT_SUCCESS && dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG) == DAT_SUCCESS;
}

}  // namespace

TEST_CASE("threads open and close IAs at once") {
  std::atomic<int> failures = 0;
  const auto work = [&] {
    for (int round = 0; round < 2000; ++round) failures += opens_and_closes("mock") ? 0 : 1;
  };
  std::thread threads[] = {std::thread(work), std::thread(work), std::thread(work)};
  for (std::thread& thread : threads) thread.join();
  CHECK(failures == 0);
}

TEST_CASE("cancellation unwinds through a wait") {
  LocalProvider provider;
  provider.table.evd_wait_func = [](DAT_EVD_HANDLE, DAT_TIMEOUT, DAT_COUNT, DAT_EVENT*,
                                    DAT_COUNT*) { return static_cast<DAT_RETURN>(pause()); };
  const auto wait = [](void* evd) -> void* {
    dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, nullptr, nullptr);
    return nullptr;
  };
  pthread_t waiter{};
  REQUIRE(pthread_create(&waiter, nullptr, wait, &provider) == 0);
  pthread_cancel(waiter);
  void* result = nullptr;
  pthread_join(waiter, &result);
  CHECK(result == PTHREAD_CANCELED);
}

TEST_CASE("a child forked in the middle of another thread's open can open an IA") {
  static std::atomic_flag inside;
  static std::atomic_flag forked;
  LocalProvider provider;
  provider.table.ia_open_func = [](DAT_NAME_PTR, DAT_COUNT, DAT_EVD_HANDLE*, DAT_IA_HANDLE*) {
    inside.test_and_set();
    while (!forked.test()) usleep(1000);
    return DAT_RETURN{DAT_ABORT};
  };
  std::thread opener(opens_and_closes, "local");
  while (!inside.test()) usleep(1000);
  const pid_t child = fork();
  if (child == 0) _exit(opens_and_closes("mock") ? 0 : 1);
  forked.test_and_set();
  opener.join();
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}
