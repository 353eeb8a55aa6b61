#include "tests/stress/traffic.hpp"

#include <sched.h>

namespace stress {
namespace {

enum Step { kWriteStep, kReadStep, kSendStep, kSteps };

// False if the EVD is empty.
bool take(DAT_EVD_HANDLE evd, std::uint64_t cookie, Completion& completion) {
  DAT_EVENT event;
  const DAT_RETURN code = dat_evd_dequeue(evd, &event);
  if (is(code, DAT_QUEUE_EMPTY)) return false;
  OK(code);
  completion = event.event_data.dto_completion_event_data;
  EXPECT(completion.user_cookie.as_64 == cookie);
  return true;
}

}  // namespace

Traffic::Traffic(Side& side)
    : side_(side),
      outgoing_(side.make_memory(kRequests * kLongest)),
      incoming_(side.make_memory(kReceives * kLongest)),
      scratch_(side.make_memory(kLongest)) {
  post_receives();
}

std::size_t Traffic::length_of(std::uint64_t round) {
  constexpr std::size_t kLengths[] = {8, 1000, kLongest, 40, 9000, 1, 300};
  return kLengths[round % std::size(kLengths)];
}

void Traffic::post_request() {
  const std::uint64_t cookie = requests_posted_++;
  const std::uint64_t round = cookie / kSteps;
  const std::size_t offset = cookie % kRequests * kLongest;
  const DAT_LMR_TRIPLET local = outgoing_.local(offset, length_of(round));
  DAT_RMR_TRIPLET remote = peer_target_;
  remote.segment_length = local.segment_length;
  outgoing_.fill(offset, local.segment_length, cookie % kSteps == kReadStep ? round + 1 : round);
  switch (cookie % kSteps) {
    case kWriteStep:  // fenced, or it could overtake the last round's read
      return OK(post_write(side_.ep, local, remote, cookie, DAT_COMPLETION_BARRIER_FENCE_FLAG));
    case kReadStep: return OK(post_read(side_.ep, local, remote, cookie));
    default: return OK(post_send(side_.ep, local, cookie));
  }
}

void Traffic::post_receives() {
  for (; receives_posted_ < receives_ended_ + kReceives; ++receives_posted_) {
    OK(post_receive(side_.ep, incoming_.local(receives_posted_ % kReceives * kLongest, kLongest),
                    receives_posted_));
  }
}

bool Traffic::reap_request() {
  Completion got{};
  if (!take(side_.requests, requests_ended_, got)) return false;
  const std::uint64_t cookie = requests_ended_++;
  const std::uint64_t round = cookie / kSteps;
  if (got.status != DAT_DTO_SUCCESS) return request_failed_ = true;
  EXPECT(!request_failed_);
  EXPECT(outgoing_.holds(cookie % kRequests * kLongest, length_of(round), round));
  return true;
}

bool Traffic::reap_receive() {
  Completion got{};
  if (!take(side_.receives, receives_ended_, got)) return false;
  const std::uint64_t round = receives_ended_++;
  if (got.status != DAT_DTO_SUCCESS) return receive_failed_ = true;
  EXPECT(!receive_failed_ && got.transfered_length == length_of(round));
  EXPECT(incoming_.holds(round % kReceives * kLongest, length_of(round), round));
  return true;
}

bool Traffic::pump() {
  const bool reaped_request = reap_request();
  const bool reaped_receive = reap_receive();
  if (request_failed_ || receive_failed_) return false;
  post_receives();
  // Staying close to the peer keeps every send within the receives that it has posted.
  while (requests_posted_ < requests_ended_ + kRequests &&
         requests_posted_ / kSteps < receives_ended_ + kReceives / 3) {
    post_request();
  }
  if (!reaped_request && !reaped_receive) sched_yield();
  return true;
}

void Traffic::expect_all_ended(Where where) {
  while (reap_request() || reap_receive()) continue;
  expect(requests_ended_ == requests_posted_, "every request to end", where);
  expect(receives_ended_ == receives_posted_, "every receive to end", where);
}

BusyPair::BusyPair() {
  connect();
  at_client.start(at_server.target());
  at_server.start(at_client.target());
}

void BusyPair::run(std::uint64_t count) {
  const std::uint64_t goal = at_client.received() + count;
  while (at_client.received() < goal || at_server.received() < goal) {
    EXPECT(at_client.pump() && at_server.pump());
  }
}

void BusyPair::expect_disconnected(const Side& side, Where where) {
  if (side.is_iwarp_device()) return expect_ending(side.connections, where);
  expect_event(side.connections, DAT_CONNECTION_EVENT_DISCONNECTED, where);
}

}  // namespace stress
