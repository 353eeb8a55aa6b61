#include "dapl/providers/soft/iwarp/tcp_link.hpp"

#include <sys/epoll.h>

namespace dapl::soft::iwarp {
namespace {

using transport::Ending;

// A request and its follow-ups leave at once. More posts without a pause are a stream, and gather.
constexpr unsigned kPostsSentAtOnce = 2;
constexpr std::uint64_t kWriteBurst = std::uint64_t{1} << 20;
// Less than this at a time comes from a network too slow to stay awake for.
constexpr std::uint64_t kBulkRead = 32768;
// How long messages from a peer that has gone wait for the next receive.
constexpr std::chrono::seconds kLastReceivesWait{2};
// Buffers that have grown past this give their pages back a moment later.
constexpr std::size_t kIdleBufferSize = 32768;
constexpr std::chrono::seconds kTrimDelay{1};

constexpr std::uint32_t kHangUp = EPOLLRDHUP | EPOLLHUP | EPOLLERR;

}  // namespace

TcpLink::TcpLink(Context& context, support::Descriptor& socket, QueuePair& pair, const Terms& terms,
                 transport::ConnectionObserver& observer)
    : context_(context),
      socket_(socket),
      observer_(observer),
      terms_(terms),
      stream_{pair, socket.get(), Writer(socket.get(), terms.crc)},
      requester_(stream_, terms.reads_out),
      responder_(stream_),
      reader_(stream_, requester_, responder_, terms),
      watch_(std::in_place, context.sockets, socket.get(), EPOLLIN,
             static_cast<SocketHandler&>(*this)),
      deadline_(context.loop, [this] { on_deadline(); }),
      trim_(context.loop, [this] {
        reader_.trim();
        stream_.writer.buffer().trim();
      }) {}

void TcpLink::start(transport::PrivateData reply) {
  stream_.pair.attach(*this);
  if (terms_.role == Role::Initiator) {
    // The read draws a first frame from any peer, which shows whether it is one of ours.
    const bool read_first = terms_.peer_to_peer && terms_.ready_by_read;
    if (!read_first) stream_.writer.add_frame(kGreeting);
    if (terms_.reads_out != 0 && !terms_.reads_assumed) requester_.add_empty_read();
    if (read_first) stream_.writer.add_frame(kGreeting);
  }
  if (terms_.role == Role::Initiator || !terms_.peer_to_peer) establish(reply);
  review();
}

void TcpLink::establish(transport::PrivateData reply) {
  stream_.writer.flush();  // the greeting, lest this process die unannounced
  established_ = true;
  observer_.on_established(reply);
}

void TcpLink::on_request_posted() {
  const std::uint64_t sent = stream_.writer.sent();
  if (++posts_in_a_row_ > kPostsSentAtOnce) {
    fill_writer(sent + kWriteBurst);
    if (stream_.writer.sent() == sent && !stream_.pair.ended()) {
      if (!stream_.writer.blocked()) return watch_->defer();
      return review();
    }
  }
  transmit();
  review();
}

void TcpLink::on_receive_posted() {
  // A full backlog holds up responses too, and our requests may be waiting for those.
  const bool was_full = reader_.full();
  reader_.resume();
  wait_for(Wait::Nothing);  // a wait for receives starts over
  if (was_full || responder_.has_responses()) transmit();
  review();
}

bool TcpLink::on_ready(std::uint32_t events) {
  const std::uint64_t received = reader_.received();
  const bool arrived = (events & (EPOLLIN | kHangUp)) != 0 && reader_.read();
  if (!arrived && events == EPOLLIN) return false;
  if (arrived && !reader_.mid_message()) {
    context_.progress.expect_no_more();
  } else if (reader_.received() - received >= kBulkRead) {
    context_.progress.expect_more();
  }
  posts_in_a_row_ = 0;
  hung_up_ |= (events & kHangUp) != 0;
  if ((events & EPOLLOUT) != 0) stream_.writer.unblock();
  if (!established_ && reader_.heard()) establish({});

  // A program that polls is likely to answer a write, and the confirmation can share that packet.
  if (arrived && responder_.owes_only_confirmation() && context_.progress.leased()) {
    watch_->defer();
  } else {
    transmit();
  }
  review();
  return true;
}

// Requests and responses take turns by whole messages, since some peers cannot tell two apart.
void TcpLink::fill_writer(std::uint64_t until) {
  Writer& writer = stream_.writer;
  while (may_transmit() && !stream_.pair.ended() && writer.make_room() && !writer.blocked()) {
    if (writer.sent() >= until) return watch_->defer();
    const bool responds = responder_.has_responses() && !requester_.mid_message();
    if (responds && (responder_turn_ || stream_.objection)) {
      if (!responder_.mid_message()) requester_.confirm();
      responder_.transmit();
      responder_turn_ = responder_.mid_message();
    } else if (stream_.objection && !responder_.has_responses()) {
      return;
    } else {
      responder_turn_ = true;
      if (!requester_.transmit() && !responder_.has_responses()) return;
    }
  }
}

void TcpLink::transmit() {
  if (reader_.ended()) return;
  const std::uint64_t until = stream_.writer.sent() + kWriteBurst;
  do {
    fill_writer(until);
    if (!requester_.mid_message() && !responder_.mid_message()) requester_.confirm();
    stream_.writer.flush();
  } while (requester_.settle());
}

// Ends the link, or says what it waits for next.
void TcpLink::review() {
  if (end_if_over()) return;
  Writer& writer = stream_.writer;
  const std::uint64_t moved = writer.sent() + reader_.received();
  context_.progress.note_bytes(moved - std::exchange(moved_, moved));
  const bool reads = !reader_.full() && !reader_.ended();
  // A hang-up cannot be masked, so it is edge-triggered while nothing can be done about it.
  watch_->modify((reads ? EPOLLIN : EPOLLRDHUP | EPOLLET) |
                 (writer.blocked() && !reader_.ended() ? EPOLLOUT : 0U));
  if (!established_) {
    wait_for(Wait::FirstFrame);
  } else if (reads) {
    wait_for(Wait::Nothing);
  } else {
    wait_for(reader_.ended() || hung_up_ ? Wait::LastReceives : Wait::Room);
  }
  if (!trim_.running() && reader_.touched() + writer.buffer().touched() > kIdleBufferSize) {
    trim_.start(kTrimDelay);
  }
}

void TcpLink::wait_for(Wait wait) {
  if (std::exchange(wait_, wait) == wait) return;
  if (wait == Wait::Nothing) return deadline_.cancel();
  deadline_.start(wait == Wait::LastReceives ? kLastReceivesWait : context_.timeout);
}

void TcpLink::on_deadline() {
  if (wait_ == Wait::FirstFrame) {
    return end(Ending::Refused, "the peer did not finish the handshake in time");
  }
  if (wait_ == Wait::LastReceives) {
    support::log_trace("dropping messages from a peer that has gone: no receive was posted");
    return end_with_stream();
  }
  reader_.refuse_backlog();
  review();
}

bool TcpLink::end_if_over() {
  QueuePair& pair = stream_.pair;
  if (const auto& objection = stream_.objection; objection && !pair.ended()) {
    // Reads before a refused access are still answered, as on InfiniBand.
    if (refuses_access(objection->fault) && responder_.has_responses() && !reader_.ended()) {
      return false;
    }
    pair.fail(Cause("refused the peer", objection->fault).text());
  }
  // When the peer has gone, the socket still gives what had arrived, and then its end.
  if (const int error = stream_.writer.error();
      error != 0 && error != EPIPE && error != ECONNRESET && error != ETIMEDOUT) {
    pair.fail(std::strerror(error));
  }
  if (pair.ended()) {
    end(Ending::Broken, cause_.text());
  } else if (reader_.ended() && !reader_.has_backlog()) {
    end_with_stream();
  }
  return !watch_;
}

void TcpLink::end_with_stream() {
  const std::string_view breakage = reader_.breakage();
  if (!breakage.empty()) return end(Ending::Broken, breakage);
  end(Ending::Disconnected, "the peer closed the connection");
}

void TcpLink::end(Ending ending, std::string_view cause) {
  close(ending != Ending::Disconnected);
  observer_.on_ended(established_ ? ending : Ending::Refused, cause, {});
}

void TcpLink::on_stop() {
  if (!watch_) return;
  if (stream_.heeds_peer()) {
    // The peer's writes that have landed, and our sends that have left, are no failures.
    if (responder_.owes_only_confirmation() && !requester_.mid_message()) responder_.transmit();
    if (stream_.writer.flush()) requester_.settle();
  }
  stream_.pair.detach();
  watch_.reset();
  deadline_.cancel();
  trim_.cancel();
}

void TcpLink::close(bool failed) {
  if (!socket_) return;
  on_stop();
  Writer& writer = stream_.writer;
  if (may_transmit() || stream_.objection) {
    if (!failed && !stream_.objection) {
      writer.add_frame(kFarewell);
    } else if (!reader_.terminated()) {
      stream_.refuse(Fault::LocalFailure, Bytes{});
      writer.add_frame({.op = Op::Terminate, .sequence = 1}, stream_.objection->terminate.bytes());
    }
  }
  context_.closer.close(std::move(socket_), std::move(writer));
}

}  // namespace dapl::soft::iwarp
