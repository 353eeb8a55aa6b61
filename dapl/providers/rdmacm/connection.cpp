#include "dapl/providers/rdmacm/connection.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "dapl/providers/ibverbs/cause.hpp"
#include "dapl/providers/ibverbs/newer_call.hpp"

namespace dapl::rdmacm {
namespace {

using ibverbs::Cause;
using transport::Ending;
using transport::PrivateData;

// Starts the data of a program's rejection: the versions of DAT and of the provider, both 2.0.
constexpr std::array kRejectTag = {std::byte{2}, std::byte{0}, std::byte{2}, std::byte{0}};
// InfiniBand's reason for rejecting a request that has no listener (IBA 12.6.7.2).
constexpr int kInvalidServiceId = 8;
// Programs hand out their address just before they listen. The pauses are 1, 4, 16 and 64 ms.
constexpr int kRedials = 4;
constexpr std::string_view kNoListener = "nothing listens on that qualifier";

// What librdmacm offers from rdma-core 23 on, for a queue pair that it did not create.
auto* const kInitPairAttributes =
    ibverbs::newer_call<int(rdma_cm_id*, ibv_qp_attr*, int*)>("rdma_init_qp_attr", "RDMACM_1.2");
auto* const kEstablish = ibverbs::newer_call<int(rdma_cm_id*)>("rdma_establish", "RDMACM_1.2");

std::uint8_t at_most(std::uint8_t reads, std::uint32_t limit) {
  return static_cast<std::uint8_t>(std::min<std::uint32_t>(reads, limit));
}

support::SocketAddress reachable_from(const support::SocketAddress& local,
                                      const support::SocketAddress& remote) {
  if (remote.family() != local.family()) {
    throw Error(failure(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED),
                "the IA has the address {}, so it cannot reach {}, which is of another family",
                local.host(), remote.host());
  }
  if (remote.family() != AF_INET6) return remote;
  // The scope that came with the address numbers an interface of the peer's host.
  sockaddr_in6 scoped = remote.v6();
  scoped.sin6_scope_id = local.v6().sin6_scope_id;
  return support::SocketAddress(reinterpret_cast<const sockaddr&>(scoped));
}

}  // namespace

Id Site::create_id(EventHandler& handler) const {
  Id id = channel.create_id(&handler);
  if (std::uint8_t value = type_of_service; value != 0) {
    ibverbs::check(
        rdma_set_option(id.get(), RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &value, sizeof value),
        "apply DAPL_CM_TOS");
  }
  return id;
}

Connection::Connection(const Site& site, ibverbs::QueuePair& pair,
                       const transport::ConnectSpec& spec, transport::ConnectionObserver& observer)
    : site_(site),
      pair_(&pair),
      observer_(&observer),
      state_(State::FindingAddress),
      remote_(reachable_from(site.device.info().address, spec.remote)),
      ports_(ports_of(spec.qualifier)),
      reads_in_(pair.reads_in()),
      reads_out_(pair.reads_out()),
      request_data_(spec.data.begin(), spec.data.end()) {
  redial_.emplace(site.device.loop(), [this] { start_again(ports_.open); });
  start(ports_.open);
}

// The requester's read limits are granted as far as the device goes, whatever the endpoint says.
Connection::Connection(const Site& site, Id id, const rdma_conn_param& request)
    : site_(site),
      id_(std::move(id)),
      state_(State::AwaitingAnswer),
      remote_(*rdma_get_peer_addr(id_.get())),
      local_port_(be16toh(rdma_get_src_port(id_.get()))),
      reads_in_(at_most(request.responder_resources, site.device.info().max_reads_in)),
      reads_out_(at_most(request.initiator_depth, site.device.info().max_reads_out)) {
  Channel::set_handler(*id_, this);
}

// Destroying the id rejects, abandons or disconnects, as its state needs.
Connection::~Connection() = default;

std::string_view Connection::stage() const {
  switch (state_) {
    case State::FindingAddress: return "resolving the address";
    case State::FindingRoute: return "resolving the route";
    case State::AwaitingReply: return "waiting for the peer to accept";
    case State::AwaitingListener: return "waiting for a listener";
    case State::AwaitingAnswer: return "accepting";
    case State::AwaitingConfirmation: return "waiting for the peer to confirm";
    case State::Established: return "connected";
    case State::Ended: break;
  }
  return "disconnected";
}

void Connection::on_event(const rdma_cm_event& event) {
  if (id_->qp != nullptr && event.event == RDMA_CM_EVENT_ESTABLISHED) {
    if (const int error = take_back_ready_pair()) return fail(Ending::Refused, error);
  }
  const bool try_again = event.status == -ETIMEDOUT && retries_left_-- > 0;
  switch (event.event) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
      local_port_ = be16toh(rdma_get_src_port(id_.get()));
      state_ = State::FindingRoute;
      retries_left_ = site_.route_lookup.retries;
      return find_route();
    case RDMA_CM_EVENT_ADDR_ERROR:
      return try_again ? find_address() : fail(Ending::Unreachable, -event.status);
    case RDMA_CM_EVENT_ROUTE_RESOLVED: return send_request();
    case RDMA_CM_EVENT_ROUTE_ERROR:
      return try_again ? find_route() : fail(Ending::Unreachable, -event.status);
    case RDMA_CM_EVENT_CONNECT_RESPONSE: return confirm(event.param.conn);
    case RDMA_CM_EVENT_ESTABLISHED:
      // iWARP drivers differ in which of the two they mean for which side.
      pair_->note_reads_allowed(std::min(
          {reads_out_, event.param.conn.initiator_depth, event.param.conn.responder_resources}));
      return establish(state_ == State::AwaitingReply ? data_of(event.param.conn) : PrivateData());
    case RDMA_CM_EVENT_REJECTED: return on_refused(event.status, data_of(event.param.conn));
    case RDMA_CM_EVENT_UNREACHABLE: return fail(Ending::Unreachable, -event.status);
    case RDMA_CM_EVENT_CONNECT_ERROR: return fail(Ending::Refused, -event.status);
    case RDMA_CM_EVENT_DISCONNECTED: return on_disconnected(event.status);
    case RDMA_CM_EVENT_DEVICE_REMOVAL: return fail(Ending::Refused, ENODEV);
    default: return;
  }
}

void Connection::start(std::uint16_t port) {
  id_ = site_.create_id(*this);
  remote_ = remote_.with_port(port);
  state_ = State::FindingAddress;
  retries_left_ = site_.address_lookup.retries;
  find_address();
}

void Connection::find_address() {
  support::SocketAddress local = site_.device.info().address;
  if (rdma_resolve_addr(id_.get(), local.get(), remote_.get(), site_.address_lookup.timeout_ms) !=
      0) {
    fail(Ending::Unreachable, errno);
  }
}

void Connection::find_route() {
  if (rdma_resolve_route(id_.get(), site_.route_lookup.timeout_ms) != 0) {
    fail(Ending::Unreachable, errno);
  }
}

rdma_conn_param Connection::parameters(PrivateData data) const {
  const ibverbs::RetryPolicy& retries = site_.device.fabric().retries();
  return {.private_data = data.data(),
          .private_data_len = static_cast<std::uint8_t>(data.size()),
          .responder_resources = reads_in_,
          .initiator_depth = reads_out_,
          .flow_control = 1,
          .retry_count = retries.ack_retries,
          .rnr_retry_count = retries.not_ready_retries,
          .srq = pair_->native()->srq != nullptr,
          .qp_num = pair_->number()};
}

void Connection::send_request() {
  state_ = State::AwaitingReply;
  rdma_conn_param request = parameters(request_data_);
  if (must_lend_pair()) id_->qp = pair_->native();
  if (rdma_connect(id_.get(), &request) == 0) return;
  if (errno == ECONNREFUSED) {
    on_refused(-ECONNREFUSED, {});  // an iWARP driver may make its TCP connection inside the call
  } else {
    const bool no_path = errno == EHOSTUNREACH || errno == ENETUNREACH || errno == ETIMEDOUT;
    fail(no_path ? Ending::Unreachable : Ending::Refused, errno);
  }
}

// An older librdmacm moves only the pair that the id points to, as it accepts or takes the reply.
bool Connection::must_lend_pair() const {
  return kEstablish == nullptr && !site_.device.port().is_iwarp();
}

// Returns an errno value. Of what make_pair_ready chooses, only this timer can still be set.
int Connection::take_back_ready_pair() {
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_RTS;
  attributes.min_rnr_timer = site_.device.fabric().retries().not_ready_timer;
  return ibv_modify_qp(std::exchange(id_->qp, nullptr), &attributes,
                       IBV_QP_STATE | IBV_QP_MIN_RNR_TIMER);
}

// Returns an errno value. An iWARP driver moves the pair by itself.
int Connection::make_pair_ready() {
  if (site_.device.port().is_iwarp()) return 0;
  for (const ibv_qp_state state : {IBV_QPS_RTR, IBV_QPS_RTS}) {
    ibv_qp_attr attributes{};
    attributes.qp_state = state;
    int mask = 0;
    if (kInitPairAttributes(id_.get(), &attributes, &mask) != 0) return errno;
    attributes.max_dest_rd_atomic = reads_in_;
    attributes.max_rd_atomic = reads_out_;
    // With rdma_cm's value, a send that arrives before its receive would wait 655 ms.
    attributes.min_rnr_timer = site_.device.fabric().retries().not_ready_timer;
    attributes.timeout = site_.ack_timer.value_or(attributes.timeout);
    if (const int error = ibv_modify_qp(pair_->native(), &attributes, mask)) return error;
  }
  return 0;
}

void Connection::confirm(const rdma_conn_param& reply) {
  reads_out_ = std::min(reads_out_, reply.initiator_depth);
  if (const int error = make_pair_ready()) return fail(Ending::Refused, error);
  if (kEstablish(id_.get()) != 0) return fail(Ending::Refused, errno);
  establish(data_of(reply));
}

void Connection::accept(transport::QueuePair& pair, PrivateData reply,
                        transport::ConnectionObserver& observer) {
  pair_ = &ibverbs::QueuePair::from(pair);
  observer_ = &observer;
  if (state_ == State::Ended) return end(Ending::Refused, "the peer gave up before the accept");
  if (must_lend_pair()) {
    id_->qp = pair_->native();
  } else if (const int error = make_pair_ready()) {
    return fail(Ending::Refused, error);
  }
  rdma_conn_param answer = parameters(reply);
  if (rdma_accept(id_.get(), &answer) != 0) return fail(Ending::Refused, errno);
  if (must_lend_pair()) {
    if (const int error = take_back_ready_pair()) return fail(Ending::Refused, error);
  }
  state_ = State::AwaitingConfirmation;
}

void Connection::establish(PrivateData reply) {
  state_ = State::Established;
  request_data_ = {};
  observer_->on_established(reply);
}

void Connection::reject(PrivateData reply) {
  if (state_ == State::Ended) return;
  std::array<std::byte, kRejectTag.size() + kMaxRejectData> message{};
  std::ranges::copy(reply, std::ranges::copy(kRejectTag, message.begin()).out);
  rdma_reject(id_.get(), message.data(),
              static_cast<std::uint8_t>(kRejectTag.size() + reply.size()));
  state_ = State::Ended;
  id_.reset();
}

void Connection::on_refused(int status, PrivateData data) {
  const bool connecting = state_ == State::AwaitingReply;
  if (connecting && data.size() >= kRejectTag.size() &&
      std::ranges::equal(data.first(kRejectTag.size()), kRejectTag)) {
    return end(Ending::PeerRejected, "the peer's program rejected it",
               data.subspan(kRejectTag.size()));
  }
  site_.device.observer().count(DCNT_IA_CM_ERR_REJ_RX);
  if (!connecting) return end(Ending::Refused, "the peer gave up during the handshake");
  if (status == kInvalidServiceId || status == -ECONNREFUSED) return on_no_listener();
  if (status < 0) return fail(Ending::Refused, -status);
  end(Ending::Refused, Cause("the peer refused it with InfiniBand's reason {}", status));
}

void Connection::on_no_listener() {
  // librdmacm has failed the pair that it was lent, so there is no second try.
  if (must_lend_pair()) return end(Ending::Refused, kNoListener);
  if (ports_.privileged && remote_.port() == ports_.open) return start_again(*ports_.privileged);
  if (redials_ == kRedials) return end(Ending::Refused, kNoListener);
  id_.reset();
  state_ = State::AwaitingListener;
  redial_->start(std::chrono::milliseconds(1 << (2 * redials_++)));
}

void Connection::start_again(std::uint16_t port) {
  // An iWARP driver may report a listener's refusal like a closed port, and fail the pair for it.
  if (site_.device.port().is_iwarp() && pair_->has_failed()) {
    return end(Ending::Refused, Cause("{}, or its backlog is full", kNoListener));
  }
  try {
    start(port);
  } catch (const std::exception& error) {
    end(Ending::Refused, error.what());
  }
}

void Connection::on_disconnected(int status) {
  // The confirmation was lost or overtaken: only an established peer disconnects.
  if (state_ == State::AwaitingConfirmation) establish({});
  // The device's account of a failure, if it gives one, is the better.
  site_.device.take_async_events();
  if (site_.device.is_removed()) return fail(Ending::Broken, ENODEV);
  if (status != 0) return fail(Ending::Broken, -status);
  // On iWARP, every end of the stream leaves the pair in the error state.
  if (pair_ != nullptr && !site_.device.port().is_iwarp() && pair_->has_failed()) {
    return end(Ending::Broken,
               "the queue pair failed, as it does when the peer's access is refused");
  }
  end(Ending::Disconnected, "the peer disconnected");
}

void Connection::disconnect(bool failed) {
  observer_ = nullptr;
  redial_.reset();
  Id id = std::move(id_);
  const State state = std::exchange(state_, State::Ended);
  const bool in_handshake = state == State::AwaitingReply || state == State::AwaitingConfirmation;
  // The kernel cannot cancel an iWARP handshake, and would make this thread wait for its end.
  if (in_handshake && site_.device.port().is_iwarp()) {
    const bool held = site_.device.port().habits().holds_connecting_pair;
    return site_.channel.abandon(std::move(id), held ? pair_->shared() : nullptr);
  }
  if (state == State::AwaitingConfirmation) {
    // The peer already counts itself connected, and would take a rejection for a failure.
    rdma_notify(id.get(), IBV_EVENT_COMM_EST);
  } else if (state != State::Established) {
    return;
  }
  // The kernel closes the stream of an iWARP pair in order unless the pair is in the error state.
  if (failed && site_.device.port().is_iwarp()) return pair_->stop(false);
  if (rdma_disconnect(id.get()) == 0) site_.channel.linger(std::move(id));
}

void Connection::fail(Ending ending, int error) {
  if (error == ETIMEDOUT) site_.device.observer().count(DCNT_IA_CM_ERR_TIMEOUT);
  end(ending, Cause("{} while {}", std::strerror(error), stage()));
}

// Dropping the id answers a disconnect, and lets a device's removal proceed.
void Connection::end(Ending ending, std::string_view cause, PrivateData reply) {
  const bool was_established = std::exchange(state_, State::Ended) == State::Established;
  if (was_established && ending != Ending::Disconnected) ending = Ending::Broken;
  id_.reset();
  if (observer_ != nullptr) std::exchange(observer_, nullptr)->on_ended(ending, cause, reply);
}

}  // namespace dapl::rdmacm
