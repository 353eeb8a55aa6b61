// Making, describing, changing and resetting an endpoint.
#include "dapl/core/endpoints/endpoint.hpp"

#include <algorithm>

#include "dapl/core/endpoints/datagram_peer.hpp"
#include "dapl/core/endpoints/srq.hpp"

namespace dapl {
namespace {

constexpr DAT_EP_PARAM_MASK kQueueFields = DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE |
                                           DAT_EP_FIELD_REQUEST_EVD_HANDLE |
                                           DAT_EP_FIELD_EP_ATTR_ALL;
constexpr DAT_EP_PARAM_MASK kModifiableFields =
    kQueueFields | DAT_EP_FIELD_CONNECT_EVD_HANDLE | DAT_EP_FIELD_COMM;

unsigned plain_flags(DAT_COMPLETION_FLAGS of_the_queue) {
  return (kAllCompletionFlags & ~unsigned{DAT_COMPLETION_UNSIGNALLED_FLAG}) |
         static_cast<unsigned>(of_the_queue);
}

}  // namespace

Endpoint::Endpoint(Cell& cell, const EndpointConfig& config)
    : Object(cell),
      timer_(ia().loop(), [this] { on_timer(); }),
      comm_{.domain = ia().info().address.family(), .type = SOCK_STREAM, .protocol = 0} {
  configure(config);
}

Endpoint::~Endpoint() {
  datagram_peers_.clear();
  close_connection();
  discard_pair();
  update_sweeping();
}

// Everything that can fail comes first, so that a failure changes nothing.
void Endpoint::configure(const EndpointConfig& config) {
  CookieRing requests(*this, handle(), config.request_depth());
  CookieRing receives(*this, handle(), config.receive_depth());
  const DAT_RETURN posted = failure(DAT_INVALID_STATE);
  require(receives_.size() <= receives.depth(), posted,
          "more receives are posted than the new queue holds");
  for (std::uint32_t age = 0; age < receives_.size(); ++age) {
    const Slot& held = receives_.at(age);
    require(held.held_segments <= config.receive_segments(), posted,
            "a posted receive has more segments than max_recv_iov");
    Slot& moved = receives.prepare(held.cookie, held.operation, held.flags);
    moved.held_segments = held.held_segments;
    moved.ring = &receives_;
    receives.commit();
  }
  if (!config.datagram())
    held_segments_.reserve(std::size_t{receives.depth()} * config.receive_segments());
  install_pair(config.pz != nullptr ? ia().device().create_queue_pair(config.queue_pair_spec(ia()))
                                    : nullptr);

  config_ = config;
  requests_ = std::move(requests);
  receives_ = std::move(receives);
  pz_ = Use<Pz>(config.pz);
  srq_ = Use<Srq>(config.srq);
  connect_evd_ = Use<Evd>(config.connect_evd);
  const DAT_EP_ATTR& attributes = config.attributes;
  // An SRQ may grow to the device's limit, and all of it may go to this endpoint.
  receive_evd_ =
      Evd::Feed(config.receive_evd, srq_ ? ia().info().max_shared_queue_depth : receives_.depth(),
                static_cast<unsigned>(attributes.recv_completion_flags));
  request_evd_ = Evd::Feed(config.request_evd, requests_.depth(),
                           attributes.request_completion_flags & DAT_COMPLETION_UNSIGNALLED_FLAG);
  request_segments_ = config.request_segments();
  receive_segments_ = config.receive_segments();
  plain_request_flags_ = plain_flags(attributes.request_completion_flags);
  plain_receive_flags_ = plain_flags(attributes.recv_completion_flags);
  started_ = pair_ && datagram();
  update_open_rings();
}

void Endpoint::install_pair(std::unique_ptr<transport::QueuePair> pair) {
  if (pair) ia().index.queue_pairs.emplace(pair->number(), this);
  discard_pair();
  pair_ = std::move(pair);
  started_ = stopped_ = work_failed_ = request_lost_ = false;
}

void Endpoint::discard_pair() {
  if (!pair_) return;
  const std::uint32_t number = pair_->number();
  pair_.reset();
  // Late completions name slots of the rings, so they must be gone before those are reused.
  if (started_) {
    stopped_ = true;
    collect(Drain::Everything);
  }
  ia().index.queue_pairs.erase(number);
}

void Endpoint::update_open_rings() {
  const bool connected = state_.is(DAT_EP_STATE_CONNECTED) && !stopped_;
  const bool watched = std::min(soft_watermark_, hard_watermark_) != kNoWatermark;
  requests_.set_open(connected);
  receives_.set_open(connected && !watched);
}

DAT_EP_PARAM Endpoint::query() {
  if (connection_) {
    local_port_ = connection_->local_port();
    remote_port_ = connection_->remote_port();
  }
  return {.ia_handle = ia().public_handle(),
          .ep_state = state_.get(),
          .comm = comm_,
          .local_ia_address_ptr = ia().address(),
          .local_port_qual = local_port_,
          .remote_ia_address_ptr = peer_.address.get(),
          .remote_port_qual = remote_port_,
          .pz_handle = pz_.handle(),
          .recv_evd_handle = receive_evd_.handle(),
          .request_evd_handle = request_evd_.handle(),
          .connect_evd_handle = connect_evd_.handle(),
          .srq_handle = srq_.handle(),
          .ep_attr = config_.attributes};
}

void Endpoint::modify(DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM& parameters) {
  require((mask & ~kModifiableFields) == 0, bad_argument(2),
          "only the PZ, the EVDs, the communicator and the attributes can be modified");
  const bool reserved =
      (state_.is(DAT_EP_STATE_RESERVED) || state_.is(DAT_EP_STATE_PASSIVE_CONNECTION_PENDING)) &&
      (mask & DAT_EP_FIELD_PZ_HANDLE) == 0;
  if (!reserved && !state_.is(DAT_EP_STATE_UNCONNECTED) &&
      !state_.is(DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING)) {
    state_.refuse_call();
  }
  if ((mask & DAT_EP_FIELD_COMM) != 0) require_supported(parameters.comm, ia().info());
  EndpointConfig config = config_;
  config.modify(ia(), mask, parameters);
  config.validate(ia().info(), bad_argument(3));

  if ((mask & kQueueFields) != 0) {
    require(!(datagram() || config.datagram()) ||
                (requests_.empty() && receives_.empty() && last_datagram_peer_ == 0),
            failure(DAT_INVALID_STATE),
            "a datagram EP's queues cannot change once it has work or peers");
    configure(config);
  } else {
    config_ = config;
    connect_evd_ = Use<Evd>(config.connect_evd);
  }
  if ((mask & DAT_EP_FIELD_COMM) != 0) comm_ = parameters.comm;
}

// A queue pair serves one connection, so the next gets a new one.
void Endpoint::reset() {
  state_.require(Stimulus::Reset);
  if (state_.is(DAT_EP_STATE_UNCONNECTED)) return;
  install_pair(ia().device().create_queue_pair(config_.queue_pair_spec(ia())));
  peer_ = {};
  local_port_ = remote_port_ = 0;
  state_.advance(Stimulus::Reset);
}

void Endpoint::require_freeable() const {
  if (state_.allows(Stimulus::Release)) state_.refuse_call();
}

bool Endpoint::free_datagram_peer(std::uint64_t context) {
  return datagram_peers_.erase(context) != 0;
}

}  // namespace dapl
