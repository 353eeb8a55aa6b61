#include "tests/threads/bystander.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

namespace threads {

void connect_within(const Side& side, const Listener& listener, DAT_EP_HANDLE active,
                    DAT_EP_HANDLE passive) {
  OK(start_connect(active, listener.destination));
  OK(accept(expect_request(side.arrivals), passive));
  for (int end = 0; end < 2; ++end) {
    expect_event(side.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
  }
}

Bystander::Bystander(Side& side, const Listener& listener, DAT_EVD_HANDLE receives,
                     DAT_EVD_HANDLE requests)
    : memory_(side.make_memory(kPage, kLocalRights)), receives_(receives), requests_(requests) {
  const DAT_EP_ATTR attr = attributes();
  for (DAT_EP_HANDLE* ep : {&active_, &passive_}) {
    OK(dat_ep_create(side.ia, side.pz, receives, requests, side.connections, &attr, ep));
  }
  connect_within(side, listener, active_, passive_);
  thread_.emplace([this] { run(); });
}

void Bystander::await_round_trips(std::uint64_t count, Where where) {
  const std::uint64_t goal = round_trips_ + count;
  eventually([&] { return round_trips_ >= goal || thread_->finished(); }, where);
  if (thread_->finished()) thread_->join();
}

Milliseconds Bystander::take_longest_pause() {
  const std::lock_guard guard(mutex_);
  return std::exchange(longest_pause_, {});
}

std::vector<Completion> Bystander::strays() const {
  const std::lock_guard guard(mutex_);
  return strays_;
}

void Bystander::run() {
  // It rests, so that the slow call and the service thread get their turns on few cores.
  constexpr useconds_t kRest = 500;
  for (Clock::time_point last = Clock::now(); !stopping_; ++round_trips_) {
    usleep(kRest);
    pass_message(active_, passive_, 2 * round_trips_);
    pass_message(passive_, active_, 2 * round_trips_ + 1);
    const Clock::time_point now = Clock::now();
    const std::lock_guard guard(mutex_);
    longest_pause_ = std::max<Milliseconds>(longest_pause_, now - std::exchange(last, now));
  }
}

void Bystander::pass_message(DAT_EP_HANDLE from, DAT_EP_HANDLE to, std::uint64_t cookie) {
  constexpr std::size_t kLength = 8;
  memory_.fill(0, kLength, cookie);
  OK(post_receive(to, memory_.local(kLength, kLength), cookie));
  OK(post_send(from, memory_.local(0, kLength), cookie));
  await_completion(receives_, to, cookie);
  await_completion(requests_, from, cookie);
  EXPECT(memory_.holds(kLength, kLength, cookie));
}

void Bystander::await_completion(DAT_EVD_HANDLE evd, DAT_EP_HANDLE ep, std::uint64_t cookie) {
  for (;;) {
    const DAT_EVENT event = expect_event(evd, DAT_DTO_COMPLETION_EVENT);
    const Completion& done = event.event_data.dto_completion_event_data;
    if (done.ep_handle == ep) {
      return EXPECT(done.status == DAT_DTO_SUCCESS && done.user_cookie.as_64 == cookie);
    }
    const std::lock_guard guard(mutex_);
    strays_.push_back(done);
  }
}

}  // namespace threads
