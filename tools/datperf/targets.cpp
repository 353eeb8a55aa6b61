// What the target of one-sided operations does while the client times them.
#include <atomic>

#include "tools/datperf/bench.hpp"

namespace datperf {
namespace {

// A target that stops returns each cue but the last. The two that keep it polling take turns, since
// a cue must differ from the one before.
constexpr std::byte kPoll{1};
constexpr std::byte kPollAgain{2};
constexpr std::byte kStop{3};
constexpr std::byte kJobEnds{4};

constexpr int kLeastRoundTrips = 32;
constexpr client::Timeout kPeerCheckInterval = std::chrono::seconds(1);

}  // namespace

void Bench::give_cue(std::byte cue) {
  source_.data()[cue_offset_] = cue;
  write_ahead(*first_, cue_offset_, 1);
}

std::byte Bench::await_cue(bool polls) {
  const std::atomic_ref<std::byte> cue(sink_.data()[cue_offset_]);
  const auto arrived = [&] { return cue.load(std::memory_order_acquire) != last_cue_; };
  // A job may take any time, so only the end of the connection shows that no cue will come.
  while (!watch_memory(arrived, polls, kPeerCheckInterval)) {
    DAT_EVENT event;
    if (first_->connection_events().poll(event)) client::fail("the peer has gone");
  }
  last_cue_ = cue.load(std::memory_order_acquire);
  return last_cue_;
}

// The target's last call is the post of its last answer, as when an MPI rank opens its window.
void Bench::make_target_poll_and_stop() {
  const auto round_trip = [&](std::byte cue) {
    give_cue(cue);
    if (await_cue(true) != cue) client::fail("corrupt data: the target returned another cue");
  };
  const auto end = client::Clock::now() + std::chrono::milliseconds(shape_.polling_ms);
  for (int trips = 1; trips < kLeastRoundTrips || client::Clock::now() < end; ++trips) {
    round_trip(last_cue_ == kPoll ? kPollAgain : kPoll);
  }
  round_trip(kStop);
  // To wait for a completion here would give the provider time to notice the stop.
  while (unfinished_writes_ != 0 && poll_write()) {
  }
}

void Bench::act_as_target() {
  if (shape_.target == Target::Usual || shape_.target == Target::Sleeps) return;
  bool polls = shape_.target == Target::Polls;
  while (await_cue(polls) != kJobEnds) {
    give_cue(last_cue_);
    polls = last_cue_ != kStop;
  }
  finish_writes();
}

void Bench::release_target() {
  if (shape_.target == Target::Usual || shape_.target == Target::Sleeps) return;
  give_cue(kJobEnds);
  finish_writes();
}

}  // namespace datperf
