// How an endpoint's connection begins and ends.
#include <algorithm>

#include "dapl/core/endpoints/datagram_peer.hpp"
#include "dapl/core/endpoints/endpoint.hpp"

namespace dapl {
namespace {

// A graceful disconnect looks for its last completions this often, in case the program does not.
constexpr auto kFirstDrainInterval = std::chrono::microseconds(100);
constexpr auto kLongestDrainInterval = std::chrono::milliseconds(50);

}  // namespace

void Endpoint::require_ready() const {
  require(pair_ != nullptr, failure(DAT_INVALID_STATE, DAT_INVALID_STATE_EP_NOTREADY),
          "the EP has no PZ; give it one with dat_ep_modify");
}

// The transport may report the outcome before `start` returns, so the state changes first, and is
// restored if the attempt fails at once.
template <typename Start>
void Endpoint::start_handshake(Stimulus stimulus, Start start) {
  // An earlier attempt that failed at once has left its receives in the pair.
  if (started_) install_pair(ia().device().create_queue_pair(config_.queue_pair_spec(ia())));
  const EndpointState before = state_;
  state_.advance(stimulus);
  reply_.assign({});
  try {
    release_held_receives();
    start();
  } catch (const std::exception&) {
    state_ = before;
    outcome_ = Outcome::None;
    peer_ = {};
    throw;
  }
  held_segments_.clear();
}

void Endpoint::release_held_receives() {
  started_ = true;
  const transport::Segment* segments = held_segments_.data();
  for (std::uint32_t age = 0; age < receives_.size(); ++age) {
    Slot& slot = receives_.at(age);
    const DAT_RETURN refused = pair_->post_receive(slot.id(), segments, slot.held_segments);
    require(refused == DAT_SUCCESS, refused, "the device refused a receive posted earlier");
    segments += slot.held_segments;
  }
}

void Endpoint::connect(const Destination& peer, DAT_TIMEOUT timeout, transport::PrivateData data) {
  state_.require(Stimulus::Connect);
  require_ready();
  if (datagram()) {
    auto handshake = std::make_unique<DatagramPeer>(*this, ++last_datagram_peer_);
    handshake->connect(*pair_, peer, timeout, data);
    datagram_peers_.emplace(last_datagram_peer_, std::move(handshake));
    ia().count(DCNT_IA_CM_AH_REQ_TX);
  } else {
    start_handshake(Stimulus::Connect, [&] {
      peer_ = peer;
      connection_ =
          ia().device().connector().connect(*pair_, {peer.address, peer.qualifier, data}, *this);
    });
    if (timeout != DAT_TIMEOUT_INFINITE && state_.allows(Stimulus::Establish)) {
      timer_.start(std::chrono::microseconds(timeout));
    }
    ia().count(DCNT_IA_CM_REQ_TX);
  }
  ++counters[DCNT_EP_CONNECT];
}

void Endpoint::accept(std::unique_ptr<transport::Connection>& connection,
                      transport::PrivateData request, transport::PrivateData reply) {
  state_.require(Stimulus::Accept);
  require_ready();
  if (datagram()) {
    auto& handshake = datagram_peers_[++last_datagram_peer_];
    try {
      handshake = std::make_unique<DatagramPeer>(*this, last_datagram_peer_);
      handshake->accept(*pair_, connection, request, reply);
    } catch (const std::exception&) {
      datagram_peers_.erase(last_datagram_peer_);
      throw;
    }
    if (state_.allows(Stimulus::Release)) release();
  } else {
    start_handshake(Stimulus::Accept, [&] {
      peer_ = {connection->remote_address(), connection->remote_port()};
      connection->accept(*pair_, reply, *this);
    });
    connection_ = std::move(connection);
    if (state_.allows(Stimulus::Establish)) ia().event_order().add_accept(*this);
  }
  ia().count(DCNT_IA_CM_REP_TX);
}

void Endpoint::establish(transport::PrivateData reply) {
  if (!state_.allows(Stimulus::Establish)) return;
  const bool active = state_.is(DAT_EP_STATE_ACTIVE_CONNECTION_PENDING);
  timer_.cancel();
  state_.advance(Stimulus::Establish);
  update_open_rings();
  update_sweeping();
  reply_.assign(reply);
  if (active) ia().count(DCNT_IA_CM_REP_RX);
  ia().count(active ? DCNT_IA_CM_RTU_TX : DCNT_IA_CM_RTU_RX);
  ia().count(active ? DCNT_IA_CM_ACTIVE_EST : DCNT_IA_CM_PASSIVE_EST);
  post_connection_event(DAT_CONNECTION_EVENT_ESTABLISHED, &reply_);
  if (outcome_ == Outcome::None) ia().event_order().remove(*this);
}

void Endpoint::on_ended(transport::Ending ending, std::string_view cause,
                        transport::PrivateData reply) {
  using transport::Ending;
  if (outcome_ != Outcome::None) return;
  const bool connecting = state_.is(DAT_EP_STATE_ACTIVE_CONNECTION_PENDING);
  if (ending == Ending::PeerRejected) {
    reply_.assign(reply);
    ia().count(DCNT_IA_CM_USER_REJ_RX);
  } else if (connecting) {
    log_connect_failure(peer_, cause);
    ia().count(DCNT_IA_CM_ERR);
  } else if (ending == Ending::Disconnected) {
    ia().count(DCNT_IA_CM_DREQ_RX);
  } else {
    support::log_cause("the connection with {} failed: {}", peer_.address.digits().data(), cause);
    ia().count(DCNT_IA_CM_ERR);
  }
  switch (ending) {
    case Ending::Disconnected: return note_peer_disconnect();
    case Ending::PeerRejected: return note(Outcome::PeerRejected);
    case Ending::Unreachable: return note(Outcome::Unreachable);
    case Ending::Broken:
    case Ending::Refused: return note(Outcome::Broken);
  }
}

void Endpoint::on_pair_failed(std::string_view cause) {
  if (stopped_) return;
  if (state_.allows(Stimulus::End)) on_ended(transport::Ending::Broken, cause, {});
  // The connection event tells of it, where there is one to hear.
  if (datagram() || (!connect_evd_ && !srq_))
    ia().post_async(DAT_ASYNC_ERROR_EP_BROKEN, handle(), DAT_EP_OTHER_ERROR);
}

void Endpoint::note(Outcome outcome) {
  if (outcome_ != Outcome::None || !state_.allows(Stimulus::End)) return;
  outcome_ = outcome;
  ia().defer(*this);
}

void Endpoint::note_peer_disconnect() {
  note(Outcome::Disconnected);
  if (outcome_ == Outcome::Disconnected) ia().event_order().add_end(*this);
}

void Endpoint::settle() {
  const bool awaits_its_turn = outcome_ == Outcome::Disconnected && Member::is_linked();
  if (awaits_its_turn) return stop_traffic();
  if (outcome_ != Outcome::None) end_connection(outcome_);
}

void Endpoint::on_timer() {
  if (state_.is(DAT_EP_STATE_DISCONNECT_PENDING)) return drain_or_end();
  if (outcome_ != Outcome::None) return;
  log_connect_timeout(peer_, *connection_);
  ia().count(DCNT_IA_CM_ERR_TIMEOUT);
  end_connection(Outcome::TimedOut);
}

void Endpoint::disconnect(DAT_CLOSE_FLAGS flags) {
  if (datagram() || state_.is(DAT_EP_STATE_DISCONNECTED)) return;
  state_.require(Stimulus::End);
  const bool graceful = flags == DAT_CLOSE_GRACEFUL_FLAG;
  if (graceful && state_.is(DAT_EP_STATE_DISCONNECT_PENDING)) return;
  ++counters[DCNT_EP_DISCONNECT];
  ia().count(DCNT_IA_CM_DREQ_TX);
  if (graceful && state_.allows(Stimulus::Drain) && !requests_.empty()) {
    state_.advance(Stimulus::Drain);
    update_open_rings();
    confirm_requests();
    drain_interval_ = kFirstDrainInterval;
    drain_or_end();
  } else {
    close_connection();
    finish(DAT_CONNECTION_EVENT_DISCONNECTED);
  }
}

// The last completion notes the end, whoever takes it in.
void Endpoint::drain_or_end() {
  timer_.start(drain_interval_);
  drain_interval_ = std::min<support::Clock::duration>(2 * drain_interval_, kLongestDrainInterval);
  catch_up();
}

void Endpoint::end_connection(Outcome outcome) {
  close_connection();
  // Only now is it known whether the connection had begun, and whether work had failed.
  finish(event_number_of(outcome));
}

DAT_EVENT_NUMBER Endpoint::event_number_of(Outcome outcome) const {
  if (state_.is(DAT_EP_STATE_COMPLETION_PENDING))
    return DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR;
  if (!state_.is(DAT_EP_STATE_ACTIVE_CONNECTION_PENDING)) {
    const bool orderly = outcome == Outcome::Disconnected && !work_failed_;
    return orderly ? DAT_CONNECTION_EVENT_DISCONNECTED : DAT_CONNECTION_EVENT_BROKEN;
  }
  switch (outcome) {
    case Outcome::PeerRejected: return DAT_CONNECTION_EVENT_PEER_REJECTED;
    case Outcome::Unreachable: return DAT_CONNECTION_EVENT_UNREACHABLE;
    case Outcome::TimedOut: return DAT_CONNECTION_EVENT_TIMED_OUT;
    default: return DAT_CONNECTION_EVENT_NON_PEER_REJECTED;
  }
}

void Endpoint::stop_traffic() {
  timer_.cancel();
  if (connection_) {
    local_port_ = connection_->local_port();
    remote_port_ = connection_->remote_port();
    connection_->disconnect(outcome_ == Outcome::Broken || work_failed_);
  }
  flush_work();
  connection_.reset();
  while (!windows_.empty()) windows_.front().revoke();
}

void Endpoint::close_connection() {
  stop_traffic();
  ia().event_order().remove(*this);
  outcome_ = Outcome::None;
}

void Endpoint::finish(DAT_EVENT_NUMBER number) {
  state_.advance(Stimulus::End);
  update_sweeping();
  post_connection_event(number, number == DAT_CONNECTION_EVENT_PEER_REJECTED ? &reply_ : nullptr);
  // Programs wait for this to learn that the endpoint will take no more buffers from its SRQ.
  if (srq_) ia().post_async(DAT_ASYNC_ERROR_EP_BROKEN, handle(), DAT_EP_OTHER_ERROR);
}

void Endpoint::post_connection_event(int number, PrivateBytes* data,
                                     const DAT_IB_EXTENSION_EVENT_DATA& extension) {
  if (!connect_evd_) return;
  DAT_EVENT event{};
  event.event_number = static_cast<DAT_EVENT_NUMBER>(number);
  set_extension_data(event, extension);
  event.event_data.connect_event_data = {.ep_handle = handle(),
                                         .private_data_size = data != nullptr ? data->size() : 0,
                                         .private_data = data != nullptr ? data->data() : nullptr};
  ++connect_evd_->counters[DCNT_EVD_CONN_CALLBACK];
  connect_evd_->post(event);
}

// Some things show only in a completion, which the program may be in no hurry to take.
void Endpoint::update_sweeping() {
  const bool each_message_counts = srq_ && std::min(soft_watermark_, hard_watermark_) == 0;
  const bool wanted = state_.allows(Stimulus::End) && !stopped_ &&
                      (ia().info().fails_silently || each_message_counts);
  if (std::exchange(sweeping_, wanted) != wanted) ia().keep_sweeping(wanted);
}

}  // namespace dapl
