#include "dapl/providers/ibverbs/queue_pair.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "dapl/providers/ibverbs/bind_gate.hpp"
#include "dapl/providers/ibverbs/completion_queue.hpp"
#include "dapl/providers/ibverbs/device.hpp"
#include "dapl/providers/ibverbs/read_gate.hpp"
#include "dapl/providers/ibverbs/shared_queue.hpp"
#include "dapl/providers/ibverbs/work.hpp"
#include "support/thread.hpp"

namespace dapl::ibverbs {
namespace {

using transport::Opcode;
using transport::Request;

constexpr ibv_wr_opcode native_opcode(Opcode opcode) { return static_cast<ibv_wr_opcode>(opcode); }
static_assert(native_opcode(Opcode::Write) == IBV_WR_RDMA_WRITE &&
              native_opcode(Opcode::WriteWithImmediate) == IBV_WR_RDMA_WRITE_WITH_IMM &&
              native_opcode(Opcode::Send) == IBV_WR_SEND &&
              native_opcode(Opcode::Read) == IBV_WR_RDMA_READ &&
              native_opcode(Opcode::CompareSwap) == IBV_WR_ATOMIC_CMP_AND_SWP &&
              native_opcode(Opcode::FetchAdd) == IBV_WR_ATOMIC_FETCH_AND_ADD &&
              native_opcode(Opcode::Invalidate) == IBV_WR_LOCAL_INV &&
              native_opcode(Opcode::SendWithInvalidate) == IBV_WR_SEND_WITH_INV);

// A datagram marker goes to this number on the pair's own port, where nothing receives it.
constexpr std::uint32_t kNoQueuePair = 0xfffffe;

// A flush takes microseconds. This limit is for a device that has stopped working.
constexpr std::chrono::seconds kFlushLimit{5};
// The kernel may lack memory for a moment.
constexpr std::chrono::seconds kTransitionLimit{1};

// All that a send, a write or a read needs.
void set_plain_fields(ibv_send_wr& work, const Request& request) {
  work.wr_id = request.id;
  work.next = nullptr;
  work.sg_list = scatter_list(request.segments);
  work.num_sge = static_cast<int>(request.segment_count);
  work.opcode = native_opcode(request.opcode);
  work.send_flags = request.flags;
  work.imm_data = request.immediate;  // also invalidate_rkey
  work.wr.rdma.remote_addr = request.remote_address;
  work.wr.rdma.rkey = request.remote_key;
}

// Inline data is copied at the post, which is too early behind a fence. An empty message is never
// inline, since the limit may be 0.
void inline_if_short(ibv_send_wr& work, std::uint32_t length, std::uint32_t limit) {
  if (support::usually(length - 1 < limit) &&
      support::usually((work.send_flags & IBV_SEND_FENCE) == 0)) {
    work.send_flags += IBV_SEND_INLINE;
  }
}

}  // namespace

QueuePair::QueuePair(Device& device, const transport::QueuePairSpec& spec)
    : device_(device),
      observer_(*spec.observer),
      membership_(Domain::from(*spec.domain)),
      reads_in_(static_cast<std::uint8_t>(spec.reads_in)),
      reads_out_(static_cast<std::uint8_t>(spec.reads_out)),
      request_depth_(spec.request_depth),
      request_segments_(std::max(spec.request_segments, 1U)) {
  const Domain& domain = Domain::from(*spec.domain);
  auto* const shared_queue = static_cast<SharedQueue*>(spec.shared_queue);
  auto& receive_queue = static_cast<CompletionQueue&>(*spec.receive_queue);
  ibv_qp_init_attr wanted{};
  wanted.qp_context = this;
  wanted.qp_type = spec.datagram ? IBV_QPT_UD : IBV_QPT_RC;
  wanted.cap.max_send_wr = spec.request_depth + 1;  // a heartbeat, or the flush marker
  wanted.cap.max_send_sge = request_segments_;
  request_room_ =
      static_cast<CompletionQueue&>(*spec.request_queue).reserve(wanted.cap.max_send_wr);
  if (shared_queue != nullptr) {
    wanted.srq = shared_queue->native();
    receive_room_ = shared_queue->room_in(receive_queue);
    awaits_last_receive_ = !device.port().habits().omits_last_receive_event;
  } else {
    wanted.cap.max_recv_wr = std::max(spec.receive_depth, 1U);
    wanted.cap.max_recv_sge = std::max(spec.receive_segments, 1U);
    receive_room_ = receive_queue.reserve(wanted.cap.max_recv_wr);
  }
  wanted.send_cq = request_room_->ring().get();
  wanted.recv_cq = receive_room_->ring().get();

  const auto life = std::make_shared<char>();
  // Verbs cannot say how much a device takes inline, and a deep queue may take less.
  for (inline_limit_ = device.inline_limit();; inline_limit_ /= 2) {
    ibv_qp_init_attr attributes = wanted;
    attributes.cap.max_inline_data = inline_limit_;
    if (ibv_qp* const made = ibv_create_qp(domain.native(), &attributes)) {
      pair_ = share(made, life, domain.shared(), request_room_->ring(), receive_room_->ring(),
                    shared_queue != nullptr ? shared_queue->shared() : nullptr);
      break;
    }
    if (inline_limit_ == 0) throw_verbs_error(errno, "create a queue pair");
  }

  const Fabric& fabric = device.fabric();
  fabric.initialise(*pair_);
  if (spec.datagram) {
    ibv_ah_attr to_itself = fabric.path_to(fabric.lid(), fabric.gid());
    marker_path_.reset(
        created(ibv_create_ah(domain.native(), &to_itself), "create an address handle"));
  }
  if (device.port().habits().completes_reads_late) {
    read_gate_ = std::make_unique<ReadGate>(device, observer_, *pair_, request_room_->queue(),
                                            wanted.cap.max_send_wr, request_segments_);
    first_uncommon_ = Opcode::Write;
  }
  number_node_ = receive_queue.claim(number(), life);
  request_room_->queue().watch(number(), *this);
}

QueuePair::~QueuePair() {
  request_room_->queue().unwatch(number());
  pair_->qp_context = nullptr;
  // A helper thread or an abandoned handshake may still hold it. Only receives can be left.
  if (pair_.use_count() > 1 && pair_->srq == nullptr) {
    receive_room_->queue().disown(std::move(number_node_));
  }
}

// If the pair is stopped meanwhile, the device refuses the change.
std::unique_ptr<support::Errand> QueuePair::prepare_to_receive(ibv_qp_attr attributes, int mask,
                                                               support::Errand::Done done) {
  return device_.call_with_path(
      attributes.ah_attr,
      [pair = pair_, attributes, mask]() mutable {
        return error_of(ibv_modify_qp(pair.get(), &attributes, mask));
      },
      std::move(done));
}

std::unique_ptr<support::Errand> QueuePair::prepare_to_receive(const RemotePair& remote,
                                                               support::Errand::Done done) {
  const Fabric& fabric = device_.fabric();
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_RTR;
  attributes.ah_attr = fabric.path_to(remote.lid, remote.gid, remote.from_first_gid);
  attributes.path_mtu = remote.mtu;
  attributes.dest_qp_num = remote.number;
  attributes.rq_psn = remote.first_sequence_number;
  attributes.max_dest_rd_atomic = reads_in_;
  attributes.min_rnr_timer = fabric.retries().not_ready_timer;
  return prepare_to_receive(attributes,
                            IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                                IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
                            std::move(done));
}

int QueuePair::prepare_to_send(const RemotePair& remote) {
  const RetryPolicy& retries = device_.fabric().retries();
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_RTS;
  attributes.sq_psn = remote.first_sequence_number;
  attributes.timeout = retries.ack_timer;
  attributes.retry_cnt = retries.ack_retries;
  attributes.rnr_retry = retries.not_ready_retries;
  attributes.max_rd_atomic = std::min(reads_out_, remote.reads_in);
  return error_of(ibv_modify_qp(native(), &attributes,
                                IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                                    IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC));
}

void QueuePair::note_reads_allowed(std::uint8_t count) {
  if (read_gate_) read_gate_->allow_reads(count);
}

bool QueuePair::has_failed() const {
  if (device_.port().habits().omits_pair_state) return false;
  ibv_qp_attr attributes{};
  ibv_qp_init_attr unused{};
  return ibv_query_qp(native(), &attributes, IBV_QP_STATE, &unused) != 0 ||
         attributes.qp_state == IBV_QPS_ERR;
}

void QueuePair::send_heartbeat() {
  CompletionQueue& queue = request_room_->queue();
  if (awaits_heartbeat_) queue.spill();  // nobody else may be polling it
  if (awaits_heartbeat_ || (gate_ && gate_->is_holding())) return;
  awaits_heartbeat_ = post_marker(kHeartbeatTag, IBV_SEND_SIGNALED) == DAT_SUCCESS;
}

void QueuePair::on_heartbeat_ended(ibv_wc_status status) {
  awaits_heartbeat_ = false;
  if (status == IBV_WC_SUCCESS || stage_ != Stage::Working) return;
  observer_.on_failed(status == IBV_WC_WR_FLUSH_ERR ? "the queue pair failed"
                                                    : "the peer did not answer a heartbeat");
}

DAT_RETURN QueuePair::post_request(const Request& request) {
  if (request.opcode >= first_uncommon_) [[unlikely]] {
    return post_uncommon(request);
  }
  // Clearing all 128 bytes would cost more than the rest; drivers read what the opcode uses.
  ibv_send_wr work;
  set_plain_fields(work, request);
  inline_if_short(work, request.length, inline_limit_);
  ibv_send_wr* refused;
  return post_result(ibv_post_send(native(), &work, &refused));
}

DAT_RETURN QueuePair::post(ibv_send_wr& work) {
  if (gate_) {
    if (gate_->is_holding()) {
      gate_->hold(work);
      return DAT_SUCCESS;
    }
    first_uncommon_ = Opcode::Read;
  }
  // Software drivers ring their doorbell with write(), which is a cancellation point.
  const support::CancelState uncancellable(PTHREAD_CANCEL_DISABLE);
  if (work.num_sge == 0 && device_.port().habits().needs_a_segment) {
    work.sg_list = scatter_list(&kEmptySegment);
    work.num_sge = 1;
  }
  if (read_gate_) return post_result(read_gate_->post(work));
  ibv_send_wr* refused;
  return post_result(ibv_post_send(native(), &work, &refused));
}

[[gnu::noinline]] DAT_RETURN QueuePair::post_uncommon(const Request& request) {
  if (request.opcode == Opcode::Marker) return post_marker(request.id, request.flags);
  ibv_send_wr work{};
  set_plain_fields(work, request);
  switch (request.opcode) {
    case Opcode::Read:
    case Opcode::Invalidate: break;
    case Opcode::CompareSwap:
    case Opcode::FetchAdd:
      work.wr.atomic = {.remote_addr = request.remote_address,
                        .compare_add = request.operand,
                        .swap = request.opcode == Opcode::CompareSwap ? request.swap : 0,
                        .rkey = request.remote_key};
      break;
    case Opcode::SendDatagram:
      work.opcode = IBV_WR_SEND;
      work.wr.ud = {.ah = static_cast<ibv_ah*>(request.address_handle),
                    .remote_qpn = request.remote_queue_pair,
                    .remote_qkey = kDatagramKey};
      [[fallthrough]];
    default: inline_if_short(work, request.length, inline_limit_);
  }
  return post(work);
}

// A target checks neither key nor address of an empty write (IBA C9-88, RFC 5041 section 5.2).
DAT_RETURN QueuePair::post_marker(std::uint64_t id, unsigned flags) {
  ibv_send_wr work{};
  work.wr_id = id;
  work.send_flags = flags;
  work.opcode = IBV_WR_RDMA_WRITE;
  if (is_datagram()) {
    work.opcode = IBV_WR_SEND;
    work.wr.ud = {.ah = marker_path_.get(), .remote_qpn = kNoQueuePair, .remote_qkey = 0};
  }
  return post(work);
}

DAT_RETURN QueuePair::post_receive(transport::WorkId id, const transport::Segment* segments,
                                   std::uint32_t count) {
  ibv_recv_wr work = receive_work(id, segments, count, device_.port().habits());
  ibv_recv_wr* refused;
  return post_result(ibv_post_recv(native(), &work, &refused));
}

DAT_RETURN QueuePair::post_bind(const transport::Bind& bind, std::uint32_t& key) try {
  if (device_.port().habits().repeats_binds) {
    if (!gate_) {
      gate_ = std::make_unique<BindGate>(device_, observer_, *pair_, request_room_->queue(),
                                         request_depth_, request_segments_);
    }
    first_uncommon_ = Opcode::Write;
  }
  return static_cast<Window&>(*bind.window)
      .post_bind({*pair_, gate_.get(), request_depth_}, bind, key);
} catch (const std::bad_alloc&) {
  return post_failure(ENOMEM);
}

bool QueuePair::on_probe_ended(bool succeeded) { return gate_ && gate_->on_probe_ended(succeeded); }

void QueuePair::on_sequenced_ended(std::uint64_t id, DAT_DTO_COMPLETION_STATUS status) {
  if (read_gate_) read_gate_->complete(id, status);
}

// A failed datagram leaves its pair in SQE, where it receives but flushes every send.
void QueuePair::on_request_failed(ibv_wc_status status) {
  if (!is_datagram() || (status == IBV_WC_WR_FLUSH_ERR && !awaits_recovery_)) return;
  const support::CancelState uncancellable(PTHREAD_CANCEL_DISABLE);
  ibv_qp_attr attributes{};
  ibv_qp_init_attr unused{};
  awaits_recovery_ = ibv_query_qp(native(), &attributes, IBV_QP_STATE, &unused) != 0 ||
                     (attributes.qp_state == IBV_QPS_SQE && move_to(IBV_QPS_RTS) != 0);
}

// Returns an errno value.
int QueuePair::move_to(ibv_qp_state state) {
  ibv_qp_attr attributes{};
  attributes.qp_state = state;
  return error_of(ibv_modify_qp(native(), &attributes, IBV_QP_STATE));
}

void QueuePair::stop(bool requests_outstanding) {
  // Where no event says that a shared queue's receives are all back, the marker trails them.
  awaits_marker_ |= requests_outstanding || pair_->srq != nullptr;
  stage_ = Stage::Stopping;
  stopped_at_ = support::Clock::now();
  if (gate_) gate_->shut();
  try_to_stop();
}

bool QueuePair::has_stopped() {
  if (stage_ == Stage::Stopping) try_to_stop();
  if (stage_ == Stage::Flushing) look_at_flush();
  return stage_ == Stage::Stopped;
}

void QueuePair::try_to_stop() {
  // A reset discards the work, whose flush might overflow its ring, and the core flushes it
  // instead.
  const bool discards = request_room_->can_overflow() || receive_room_->can_overflow();
  const int error = move_to(discards ? IBV_QPS_RESET : IBV_QPS_ERR);
  if (error != 0 && error != EIO && error != ENODEV && !device_.is_removed()) {
    if (support::Clock::now() - stopped_at_ < kTransitionLimit) return;
    support::log_warning("{} cannot change the state of queue pair {}: {}",
                         device_.port().device_name(), number(), std::strerror(error));
  }
  stage_ = Stage::Stopped;
  if (read_gate_) read_gate_->flush();
  if (error != 0 || discards || device_.port().habits().flushes_only_on_transition) return;
  if (gate_) gate_->flush();
  if (awaits_marker_) stage_ = Stage::Flushing;
}

// The device flushes in the background. A marker posted last completes last.
void QueuePair::look_at_flush() {
  CompletionQueue& queue = request_room_->queue();
  if (awaits_heartbeat_) queue.spill();  // it has the marker's place
  if (marker_ == 0 && !awaits_heartbeat_) {
    marker_ = queue.next_flush_marker();
    if (post_marker(marker_, IBV_SEND_SIGNALED) != DAT_SUCCESS) {
      stage_ = Stage::Stopped;
      return;
    }
  }
  if (awaits_last_receive_) device_.take_async_events();
  queue.spill();
  if ((!awaits_marker_ && !awaits_last_receive_) || device_.is_removed()) {
    stage_ = Stage::Stopped;
  } else if (support::Clock::now() - stopped_at_ > kFlushLimit) {
    support::log_warning("{} did not flush queue pair {} within {} seconds",
                         device_.port().device_name(), number(), kFlushLimit.count());
    stage_ = Stage::Stopped;
  }
}

// An earlier pair with this number may have left one behind.
void QueuePair::on_flush_marker(std::uint64_t id) {
  if (id == marker_) awaits_marker_ = false;
}

}  // namespace dapl::ibverbs
