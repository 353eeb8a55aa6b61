#include "tests/stress/stress.hpp"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <random>
#include <string>

namespace stress {

int scale() {
  const char* text = std::getenv("STRESS_SCALE");
  if (!text) return 1;
  char* end = nullptr;
  const long value = std::strtol(text, &end, 10);
  if (*end != '\0' || value < 1 || value > 10'000) fail("STRESS_SCALE must be from 1 to 10000");
  return static_cast<int>(value);
}

void repeat(int on_software, int on_a_device, const std::function<void(int)>& round) {
  static const bool software = Adapter().is_software();
  const int rounds = scale() * (software ? on_software : on_a_device);
  for (int i = 0; i < rounds; ++i) {
    restart_watchdog();
    round(i);
  }
}

std::size_t random_below(std::size_t limit) {
  static std::atomic<unsigned> streams{0};
  thread_local std::mt19937 random(Catch::rngSeed() + streams++);
  return random() % limit;
}

void dawdle(std::size_t microseconds) {
  constexpr std::chrono::microseconds kShortestSleep(100);
  const std::chrono::nanoseconds time(random_below(microseconds * 1000));
  if (time > kShortestSleep) {
    usleep(static_cast<useconds_t>(time.count() / 1000));
    return;
  }
  const auto end = std::chrono::steady_clock::now() + time;
  while (std::chrono::steady_clock::now() < end) continue;
}

bool try_to_connect(Pair& pair) {
  const DAT_RETURN connecting =
      start_connect(pair.client.ep, pair.listener.destination, {}, 500'000);
  if (is(connecting, DAT_INSUFFICIENT_RESOURCES)) return false;
  OK(connecting);
  DAT_EVENT outcome;
  eventually([&] {
    DAT_EVENT event;
    if (dat_evd_dequeue(pair.server.arrivals, &event) == DAT_SUCCESS) {
      DAT_CR_HANDLE cr = event.event_data.cr_arrival_event_data.cr_handle;
      const DAT_RETURN accepting = accept(cr, pair.server.ep);
      OK(is(accepting, DAT_INSUFFICIENT_RESOURCES) ? reject(cr) : accepting);
    }
    return dat_evd_dequeue(pair.client.connections, &outcome) == DAT_SUCCESS;
  });
  return outcome.event_number == DAT_CONNECTION_EVENT_ESTABLISHED;
}

void expect_service(Pair& pair) {
  for (Side* side : {&pair.client, &pair.server}) {
    side->receives = side->make_evd(DAT_EVD_DTO_FLAG);
    side->requests = side->make_evd(DAT_EVD_DTO_FLAG);
    side->connections = side->make_evd(DAT_EVD_CONNECTION_FLAG);
    side->replace_ep();
  }
  OK(start_connect(pair.client.ep, pair.listener.destination, "fresh"));
  for (;;) {
    DAT_CR_HANDLE cr = expect_request(pair.server.arrivals);
    DAT_CR_PARAM request{};
    OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &request));
    if (begins_with(request.private_data, request.private_data_size, "fresh")) {
      pair.establish(cr, pair.client.ep, pair.server.ep);
      return pair.exchange();
    }
    OK(reject(cr));
  }
}

}  // namespace stress
