#include "dapl/providers/soft/shm/channel.hpp"

#include <sys/mman.h>

#include "dapl/providers/soft/shm/revocation.hpp"

namespace dapl::soft::shm {
namespace {

using transport::Ending;

// Some hundreds of microseconds, which spans the copying of a long message.
constexpr std::uint32_t kChannelPatience = 1U << 16;

// A client takes no port. It shows one of the dynamic range, the same at both ends.
constexpr std::uint64_t kFirstDynamicPort = 49152;
constexpr std::uint64_t kDynamicPorts = 16384;

DAT_DTO_COMPLETION_STATUS status_in(std::uint32_t state) {
  const auto status = static_cast<DAT_DTO_COMPLETION_STATUS>(state >> kStatusShift & 0xff);
  return status == DAT_DTO_SUCCESS || status == DAT_DTO_ERR_REMOTE_ACCESS
             ? status
             : DAT_DTO_ERR_REMOTE_RESPONDER;
}

}  // namespace

Channel::Channel(std::shared_ptr<Session> session, std::uint64_t serial)
    : Source(kChannelPatience),
      session_(std::move(session)),
      memory_(session_->file(), sizeof(ChannelMemory), PROT_READ | PROT_WRITE,
              channel_offset(serial)),
      wire_(*memory_.as<ChannelMemory>(), session_->role(), session_->peer_memory(), *this,
            support::kThreadSanitizer ? serial << 16 | session_->address().port() : 0),
      requester_(wire_),
      responder_(wire_),
      serial_(serial),
      number_(session_->enrol(*this)) {}

Channel::~Channel() {
  observer_ = nullptr;
  on_stop();
  publish_end(0);
  session_->withdraw(number_);
  if (memory_.as<ChannelMemory>()->departures.fetch_add(1) != 0) {
    discard_pages(session_->file(), channel_offset(serial_), sizeof(ChannelMemory));
  }
}

DAT_PORT_QUAL Channel::port_of(Role role) const {
  return role == kServer ? session_->address().port() : kFirstDynamicPort + serial_ % kDynamicPorts;
}

support::SocketAddress Channel::remote_address() const {
  return session_->peer_address().with_port(static_cast<std::uint16_t>(remote_port()));
}

// The handshake

void Channel::write_greeting(transport::PrivateData data) {
  Greeting& greeting = wire_.own.greeting;
  greeting.channel = number_;
  greeting.size = static_cast<std::uint32_t>(std::min(data.size(), greeting.data.size()));
  copy_bytes(greeting.data.data(), data.data(), greeting.size);
}

transport::PrivateData Channel::read_request(std::array<std::byte, kPrivateDataLimit>& room) {
  if ((wire_.peer.state.load(std::memory_order_acquire) & kOpen) == 0) {
    throw std::system_error(EPROTO, std::generic_category(), "a request has no greeting");
  }
  return read_greeting(room);
}

transport::PrivateData Channel::read_greeting(std::array<std::byte, kPrivateDataLimit>& room) {
  wire_.inward.acquire();
  const Greeting& greeting = wire_.peer.greeting;
  wire_.gate.channel = greeting.channel;
  wire_.peer_domain = greeting.domain;
  room = greeting.data;
  const std::uint32_t size = __atomic_load_n(&greeting.size, __ATOMIC_RELAXED);
  return {room.data(), std::min<std::size_t>(size, room.size())};
}

void Channel::open(QueuePair& pair, transport::PrivateData data,
                   transport::ConnectionObserver& observer) {
  observer_ = &observer;
  wire_.pair = &pair;
  pair.attach(*this);
  write_greeting(data);
  wire_.own.greeting.domain = pair.domain();
  wire_.own.armed.store(1, std::memory_order_relaxed);
  // A client may yet give up, so it promises no receives until it has the answer.
  if (session_->role() == kServer) responder_.publish();
  wire_.own.state.store(state_ |= kOpen, std::memory_order_release);
}

void Channel::request(QueuePair& pair, transport::PrivateData data,
                      transport::ConnectionObserver& observer) {
  open(pair, data, observer);
  phase_ = Phase::Requesting;
  session_->announce_request();
}

void Channel::accept(transport::QueuePair& pair, transport::PrivateData reply,
                     transport::ConnectionObserver& observer) {
  if (session_ended_ || abandoned()) {
    phase_ = Phase::Closed;
    return observer.on_ended(Ending::Refused, "the peer gave up before the accept", {});
  }
  session_->send_keys();
  open(QueuePair::from(pair), reply, observer);
  phase_ = Phase::Open;
  wire_.notify();
  observer.on_established({});
  // The client gives up without a notification, since it does not know our number yet.
  if (abandoned()) poll_again();
}

void Channel::reject(transport::PrivateData reply) {
  write_greeting(reply);
  publish_end(kRejected);
}

void Channel::on_taking_stopped(std::uint64_t taken) {
  if (phase_ == Phase::Requesting && serial_ >= taken) report(Ending::Refused, kNotTaken);
}

bool Channel::take_answer() {
  const std::uint32_t state = wire_.peer.state.load(std::memory_order_acquire);
  if ((state & (kOpen | kEnded)) == 0 || session_->keys_on_their_way()) return false;
  std::array<std::byte, kPrivateDataLimit> room;
  if ((state & kOpen) != 0) {
    phase_ = Phase::Open;
    const transport::PrivateData reply = read_greeting(room);
    responder_.publish();
    observer_->on_established(reply);
  } else if ((state & kRejected) != 0) {
    report(Ending::PeerRejected, "the peer rejected the request", read_greeting(room));
  } else {
    report(Ending::Refused, "the service point is gone, or its backlog is full");
  }
  return true;
}

// Traffic

bool Channel::poll() {
  if (phase_ != Phase::Open) [[unlikely]] {
    return phase_ == Phase::Requesting && take_answer();
  }
  bool worked = responder_.poll();
  worked |= requester_.poll();
  const std::uint32_t state = wire_.peer.state.load(std::memory_order_acquire);
  if ((state & kEnded) != 0) [[unlikely]] {
    finish(state, "the connection failed at the peer");
    return true;
  }
  return worked;
}

void Channel::arm() {
  wire_.own.armed.store(1, std::memory_order_relaxed);
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void Channel::on_receive_posted() {
  if (phase_ == Phase::Open && responder_.poll() && responder_.can_go_on()) poll_again();
}

void Channel::on_streams_used() {
  streams_used_ = true;
  if (!TaggedHook<UntrimmedTag>::is_linked()) [[unlikely]] {
    session_->host().trim_later(*this);
  }
}

bool Channel::trim() {
  if (phase_ != Phase::Open) return true;
  if (std::exchange(streams_used_, false) || !requester_.drained() || !responder_.drained()) {
    return false;
  }
  madvise(&wire_.own_streams, sizeof wire_.own_streams, MADV_REMOVE);
  return true;
}

// The end

void Channel::finish(std::uint32_t peer_state, std::string_view cause) {
  if (phase_ != Phase::Open) return;
  wire_.inward.acquire();
  const bool failed = (peer_state & kFailed) != 0;
  responder_.drain();
  requester_.settle(failed ? status_in(peer_state) : DAT_DTO_SUCCESS);
  report(failed ? Ending::Broken : Ending::Disconnected, failed ? cause : "the peer disconnected");
}

void Channel::on_session_ended(std::string_view cause) {
  session_ended_ = true;
  if (phase_ == Phase::Requesting && !take_answer()) return report(Ending::Refused, cause);
  if (phase_ != Phase::Open) return;
  poll();
  finish(kFailed, cause);
}

void Channel::report(Ending ending, std::string_view cause, transport::PrivateData reply) {
  phase_ = Phase::Closed;
  if (observer_ != nullptr) std::exchange(observer_, nullptr)->on_ended(ending, cause, reply);
}

void Channel::on_failure(std::string_view cause) {
  responder_.publish();
  publish_end(kFailed | static_cast<std::uint32_t>(responder_.refusal()) << kStatusShift);
  report(Ending::Broken, cause);
}

// A send that the peer saw complete was in its slot before it saw kClosed, so the drain finds it.
// Returns whether the connection was open.
bool Channel::close_to_requests() {
  if ((state_ & kClosed) != 0) return false;
  wire_.own.state.store(state_ |= kClosed, std::memory_order_release);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (std::exchange(phase_, Phase::Closed) != Phase::Open) return false;
  responder_.drain();
  return true;
}

void Channel::close() {
  if (close_to_requests()) requester_.settle(DAT_DTO_SUCCESS);
}

void Channel::publish_end(std::uint32_t bits) {
  if ((state_ & kEnded) != 0) return;
  wire_.outward.release();
  wire_.own.state.store(state_ |= kClosed | kEnded | bits, std::memory_order_release);
  // A server that has not accepted yet needs no notification: accept() looks.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if ((wire_.peer.state.load(std::memory_order_acquire) & kOpen) == 0) return;
  wire_.gate.channel = wire_.peer.greeting.channel;
  wire_.notify();
}

void Channel::disconnect(bool failed) {
  observer_ = nullptr;
  close();
  publish_end(failed ? kFailed : 0);
}

void Channel::on_stop() {
  if (wire_.pair == nullptr) return;
  close();
  session_->revoke(kChannelBits, std::uint64_t{number_} << 32);
  std::exchange(wire_.pair, nullptr)->detach();
  phase_ = Phase::Closed;
}

}  // namespace dapl::soft::shm
