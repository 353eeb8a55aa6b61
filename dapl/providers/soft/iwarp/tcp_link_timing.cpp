// The part of a TcpLink that decides when bytes leave: what it holds back to share a packet, and
// the nudges for a peer whose program has stopped polling.
#include "dapl/providers/soft/iwarp/tcp_link.hpp"

namespace dapl::soft::iwarp {
namespace {

// What waits for other traffic leaves after this long without any, as at the end of a lease.
constexpr std::chrono::milliseconds kSlowFlush{4};
// How long requests gather when no completion is due, for which the program would poll.
constexpr std::chrono::microseconds kGatherWait{200};
// How long acknowledgements wait for a reply that is forecast.
constexpr std::chrono::microseconds kReplyWait{50};
constexpr unsigned kPollsBeforeReply = 8;
// A program that has left a link alone for this long, with work to do, has stopped polling.
constexpr std::chrono::microseconds kShortestAbsence{10};
constexpr std::size_t kLittleWork = 16384;

}  // namespace

void TcpLink::on_request_posted() {
  if (stream_.first_frame_overdue && !reader_.heard()) stream_.greet();
  replies_.note_post();
  // Behind the reply, they keep a peer that polls for them polling until it has all of that too.
  if (std::exchange(polls_to_hold_, 0) != 0 || reply_wait_.running()) responder_turn_ = false;
  const bool had_gathered = runs_.gathering();
  const RunForecast::Next next = forecast_next_post();
  if (next != RunForecast::Next::Unknown) {
    if (!had_gathered) limit_gathering();
    return gather(next);
  }
  transmit();
  review();
  stream_.pair.group().sockets().note_post(reviewed_);
}

// Neither the first post of a run nor a stream of short requests looks at the clock.
RunForecast::Next TcpLink::forecast_next_post() {
  const QueuePair& pair = stream_.pair;
  if (pair.waiting() == 0) return RunForecast::Next::Unknown;
  const Work& work = pair.started_request(pair.started() + pair.waiting() - 1);
  if (runs_.is_gathering(work)) return RunForecast::Next::Likely;
  if (!runs_.in_run()) return runs_.note_post(work, {}, {});
  const support::Clock::time_point now = support::Clock::now();
  return runs_.note_post(work, now - reviewed_, now - pair.group().sockets().last_post());
}

// Leaves what does not fill a packet for the next post, or else for the next poll.
void TcpLink::gather(RunForecast::Next next) {
  Writer& writer = stream_.writer;
  const std::uint64_t sent = writer.sent();
  std::uint64_t until = sent + kSocketBurst;
  fill_writer(until);
  if (writer.blocked() || stream_.pair.ended()) return review();
  if (next == RunForecast::Next::Likely) {
    watch_->defer();
    if (writer.sent() == sent) return;
  } else {
    runs_.note_hold();
    watch_->defer_to_poll();
    if (!stream_.pair.progress().leased()) start_slow_flush();
  }
  review();
}

// A timer for every batch would slow a stream by a fifth.
void TcpLink::limit_gathering() {
  if (flushes_soon_ || gather_wait_.running() || !stream_.pair.progress().leased()) return;
  if (!requester_.has_signalled()) gather_wait_.start(kGatherWait);
}

void TcpLink::end_run() {
  const auto pause =
      runs_.holding() || runs_.gathering() ? since_review() : support::Clock::duration{};
  if (pause > kGatherWait) flushes_soon_ = false;
  runs_.end_run(pause);
}

// It is never cancelled, which would cost more than its one needless call.
void TcpLink::start_slow_flush() {
  if (!slow_flush_.running()) slow_flush_.start(kSlowFlush);
}

void TcpLink::acknowledge() {
  if (!hold_acknowledgements()) transmit();
}

// A program that has answered the last message is likely to answer this one at once, and the
// acknowledgements can share that packet. To wait for one poll is too cheap to need a good record.
bool TcpLink::hold_acknowledgements() {
  using Debt = Responder::Debt;
  if (!requester_.idle() || !stream_.writer.empty() || !stream_.heeds_peer()) return false;
  const Debt debt = responder_.debt();
  if (debt == Debt::Unhurried) return start_slow_flush(), true;
  if (debt != Debt::Acknowledgements) return false;
  if (reply_wait_.running()) return true;
  if (polls_to_hold_ != 0) return watch_->defer(), true;  // this arrival may have used its turn
  const ReplyForecast::Reply reply = replies_.note_arrival();
  if (reply == ReplyForecast::Reply::Unlikely) return false;
  const bool sure = reply == ReplyForecast::Reply::Sure;
  if (stream_.pair.progress().leased()) {
    polls_to_hold_ = sure ? kPollsBeforeReply : 0;
    watch_->defer();
    return true;
  }
  // A receive's program is likely asleep. A sender that waited for it to wake would sleep too.
  if (!sure || responder_.owes_receipt()) return false;
  reply_wait_.start(kReplyWait);
  return true;
}

// An MPI library may poll a few times between a message and its reply.
bool TcpLink::holds_past_this_poll() {
  if (polls_to_hold_ == 0) return false;
  if (--polls_to_hold_ != 0 && stream_.pair.progress().leased() && since_review() < kReplyWait) {
    watch_->defer();
    return true;
  }
  replies_.note_miss();
  return false;
}

// What is worth no packet of its own.
void TcpLink::add_news() {
  if (responder_.has_new_credit()) responder_.add_receipt();
  if (stream_.peer == Peer::Ours && stream_.nudges.owes_offer(stream_.pair.progress().leased())) {
    stream_.writer.add_frame(stream_.nudges.make_offer());
  }
}

// Silence counts from the last traffic either way, so a stream draws no nudges.
void TcpLink::time_answer(bool heard) {
  Patience& patience = stream_.nudges.patience();
  if (heard) patience.end_silence(reviewed_);
  if (!requester_.pressing_fetch()) return watch_->cancel_alarm();
  watch_->set_alarm(patience.begin_silence(reviewed_, requester_.bytes_in_flight()));
}

void TcpLink::on_alarm() {
  if (const auto sequence = requester_.pressing_fetch()) stream_.nudges.send(*sequence);
}

// Most needless nudges come after the answer has left, and those leave the group's lock alone.
void TcpLink::on_nudge(const support::SocketAddress& sender, std::uint32_t sequence) {
  Progress& progress = stream_.pair.progress();
  if (!stream_.nudges.is_peer(sender) || responder_.has_answered(sequence) || !progress.leased()) {
    return;
  }
  support::Lock& lock = stream_.pair.strand().lock();
  lock.doubt_borrower();
  const support::Joined joined(lock);
  if (!watch_ || responder_.has_answered(sequence) || !progress.leased()) return;
  const bool absent = since_review() > kShortestAbsence;
  // The program may be back in a moment, so only much work, or a nudge for each request, ends its
  // lease.
  if (absent) {
    stream_.nudges.note_need();
    const bool again = !responder_.has_answered(std::exchange(last_nudged_, sequence) + 1);
    if (again || unread_bytes(stream_.socket) > kLittleWork) return progress.hand_over();
  }
  polls_to_hold_ = 0;
  reader_.read();
  on_ready(0);
  if (absent && !responder_.has_answered(sequence)) progress.hand_over();
}

}  // namespace dapl::soft::iwarp
