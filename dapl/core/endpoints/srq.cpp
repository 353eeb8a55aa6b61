#include "dapl/core/endpoints/srq.hpp"

#include "dapl/core/calls/calls.hpp"

namespace dapl {

Srq::Srq(Cell& cell, Pz& pz, const DAT_SRQ_ATTR& attributes)
    : Object(cell),
      pz_(&pz),
      depth_(valid_depth(attributes.max_recv_dtos, 3)),
      segments_(static_cast<std::uint32_t>(std::max(attributes.max_recv_iov, 1))),
      low_watermark_(static_cast<std::uint32_t>(attributes.low_watermark)) {
  const std::uint32_t max_segments = ia().info().max_shared_queue_segments;
  if (attributes.max_recv_iov < 0 || segments_ > max_segments) {
    throw Error(bad_argument(3), "max_recv_iov must be from 0 to {} on this IA, not {}",
                max_segments, attributes.max_recv_iov);
  }
  require(low_watermark_ <= depth_, bad_argument(3),
          "the low watermark must be from 0 to max_recv_dtos");
  if (low_watermark_ != DAT_SRQ_LW_DEFAULT) mark_ = Mark::Filling;
  add_slots(depth_);
  queue_ = ia().device().create_shared_queue(
      {.domain = &pz.domain(), .depth = depth_, .segments = segments_});
}

std::uint32_t Srq::valid_depth(DAT_COUNT depth, int position) const {
  const std::uint32_t limit = ia().info().max_shared_queue_depth;
  if (depth < 1 || static_cast<std::uint32_t>(depth) > limit) {
    throw Error(bad_argument(position), "an SRQ's size must be from 1 to {} on this IA, not {}",
                limit, depth);
  }
  return static_cast<std::uint32_t>(depth);
}

void Srq::add_slots(std::uint32_t total) {
  free_slots_.reserve(total);
  while (slots_.size() < total) {
    Slot& slot = slots_.emplace_back();
    slot.srq = this;
    slot.operation = DAT_DTO_RECEIVE;
    slot.flags = Slot::kShared;
    free_slots_.push_back(&slot);
  }
}

DAT_SRQ_PARAM Srq::query() {
  ia().catch_up();
  return {.ia_handle = ia().public_handle(),
          .srq_state = failed_ ? DAT_SRQ_STATE_ERROR : DAT_SRQ_STATE_OPERATIONAL,
          .pz_handle = pz_.handle(),
          .max_recv_dtos = static_cast<DAT_COUNT>(depth_),
          .max_recv_iov = static_cast<DAT_COUNT>(segments_),
          .low_watermark = static_cast<DAT_COUNT>(low_watermark_),
          .available_dto_count = static_cast<DAT_COUNT>(available_),
          .outstanding_dto_count = static_cast<DAT_COUNT>(occupied_)};
}

void Srq::resize(DAT_COUNT depth) {
  const std::uint32_t wanted = valid_depth(depth, 2);
  if (wanted < occupied_ || wanted <= low_watermark_) {
    throw Error(failure(DAT_INVALID_STATE),
                "a size of {} is too small for {} outstanding receives and a low watermark of {}",
                wanted, occupied_, low_watermark_);
  }
  if (wanted > depth_) {
    add_slots(wanted);
    queue_->grow(wanted);
  }
  depth_ = wanted;
}

void Srq::set_low_watermark(DAT_COUNT mark) {
  require(static_cast<std::uint32_t>(mark) <= depth_, bad_argument(2),
          "the low watermark must be from 0 to the SRQ's size");
  ia().catch_up();
  const auto wanted = static_cast<std::uint32_t>(mark);
  queue_->arm_limit(available_ >= wanted ? wanted : 0);
  low_watermark_ = wanted;
  mark_ = wanted != DAT_SRQ_LW_DEFAULT ? Mark::Armed : Mark::Off;
  if (available_ < wanted) report_low();
}

DAT_RETURN Srq::post_receive(DAT_COUNT count, const DAT_LMR_TRIPLET* segments,
                             DAT_DTO_COOKIE cookie) {
  Gathered local;
  if (const DAT_RETURN refused = pz_->gather(count, segments, segments_, true, local))
    return refused;
  if (failed_) return failure(DAT_INVALID_STATE, DAT_INVALID_STATE_SRQ_ERROR);
  if (occupied_ >= depth_) return failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_SRQ);
  Slot& slot = *free_slots_.back();
  slot.cookie = cookie;
  if (const DAT_RETURN refused =
          queue_->post_receive(slot.id(), local.segments.data(), local.count))
    return refused;
  free_slots_.pop_back();
  ++available_;
  ++occupied_;
  if (mark_ == Mark::Filling && available_ >= low_watermark_) [[unlikely]] {
    mark_ = Mark::Armed;
    guarded("dat_srq_post_recv", [&] { queue_->arm_limit(low_watermark_); });
  }
  return DAT_SUCCESS;
}

Ended Srq::complete(Slot& slot, const transport::Completion& completion) {
  free_slots_.push_back(&slot);
  --available_;
  if (available_ < low_watermark_) report_low();
  const auto taker = ia().index.queue_pairs.find(completion.queue_pair);
  if (taker != ia().index.queue_pairs.end())
    return taker->second->complete_shared(slot, completion, handle());
  on_event_taken();
  return Ended::Quietly;
}

// Once for each setting, whether the device or a completion shows it first.
void Srq::report_low() {
  if (mark_ != Mark::Armed) return;
  mark_ = Mark::Off;
  ia().post_async(DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR, handle(), DAT_SRQ_LOW_WATERMARK_EVENT);
}

void Srq::report_failure() {
  failed_ = true;
  ia().post_async(DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR, handle(), DAT_SRQ_TRANSFER_TO_ERROR);
}

}  // namespace dapl
