// The rare cases of posting: other states, full queues, binds, markers and watermarks.
#include "dapl/core/endpoints/endpoint_post.hpp"

namespace dapl {

using transport::Opcode;

DAT_RETURN refuse_length(const char* what, std::uint32_t length, const char* relation,
                         std::uint32_t limit) {
  return refuse(failure(DAT_LENGTH_ERROR), "{} of {} bytes is longer than {} ({} bytes)", what,
                length, relation, limit);
}

DAT_RETURN Endpoint::admit_flags(DAT_COMPLETION_FLAGS flags, unsigned plain) const {
  const auto bits = static_cast<unsigned>(flags);
  if ((bits & ~kAllCompletionFlags) != 0) {
    return refuse(bad_argument(5), "a post has unknown completion flags {:#x}", bits);
  }
  // Programs add UNSIGNALLED to SUPPRESS on any endpoint, and there it changes nothing.
  if ((bits & ~plain) != 0 && (bits & DAT_COMPLETION_SUPPRESS_FLAG) == 0) {
    return refuse(bad_argument(5),
                  "a post is unsignalled, but its EP's completion flags do not allow that");
  }
  return DAT_SUCCESS;
}

DAT_RETURN Endpoint::make_room(const CookieRing& ring, Evd& evd) {
  if (ring.full()) evd.collect(Drain::ToLength);
  const bool room = stopped_ ? evd.has_room_for_work() : !ring.full();
  return room ? kSuccess : failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_TEP);
}

DAT_RETURN Endpoint::admit_request(Opcode opcode, DAT_COMPLETION_FLAGS flags) {
  if ((opcode == Opcode::SendDatagram) != datagram()) {
    return refuse(failure(DAT_INVALID_STATE, DAT_INVALID_STATE_EP_UNCONNECTED),
                  "datagrams go with an EP of DAT_IB_SERVICE_TYPE_UD, and nothing else does");
  }
  if (datagram() ? !started_
                 : !state_.is(DAT_EP_STATE_CONNECTED) && !state_.is(DAT_EP_STATE_DISCONNECTED)) {
    return refuse(state_.refusal(), "a request cannot be posted while its EP is {}", state_.name());
  }
  if (!request_evd_) {
    return refuse(failure(DAT_INVALID_STATE, DAT_INVALID_STATE_EP_EVD_REQUEST),
                  "a request cannot be posted to an EP with no request EVD");
  }
  if (const DAT_RETURN refused = admit_flags(flags, plain_request_flags_)) return refused;
  return make_room(requests_, *request_evd_.get());
}

DAT_RETURN Endpoint::admit_receive(DAT_COMPLETION_FLAGS flags) {
  if (srq_) {
    return refuse(failure(DAT_INVALID_STATE, DAT_INVALID_STATE_SRQ_IN_USE),
                  "an EP with an SRQ takes its receives from dat_srq_post_recv");
  }
  if (!pz_ || !receive_evd_) {
    return refuse(
        failure(DAT_INVALID_STATE, pz_ ? DAT_INVALID_STATE_EP_EVD_RECV : DAT_INVALID_STATE_EP_PZ),
        "a receive cannot be posted to an EP with no PZ or no receive EVD");
  }
  if (const DAT_RETURN refused = admit_flags(flags, plain_receive_flags_)) return refused;
  return make_room(receives_, *receive_evd_.get());
}

DAT_RETURN Endpoint::post_receive(const Post& post) {
  if (const DAT_RETURN refused = admit_receive(post.flags)) return refused;
  // SUPPRESS lets UNSIGNALLED in on any endpoint, but a receive still has its event.
  const unsigned flags = static_cast<unsigned>(post.flags) & plain_receive_flags_;
  Gathered local;
  if (const DAT_RETURN refused =
          pz_->gather(post.count, post.segments, receive_segments_, true, local))
    return refused;

  if (!stopped_ && (receives_.open() || datagram() || state_.allows(Stimulus::End))) {
    if (const DAT_RETURN refused =
            submit_receive(local.segments.data(), local.count, local.length, post.cookie, flags))
      return refused;
  } else {
    Slot& slot = receives_.prepare(post.cookie, DAT_DTO_RECEIVE, flags & Slot::kQuiet);
    if (stopped_) return flush_at_once(*receive_evd_.get(), slot);
    slot.held_segments = local.count;
    held_segments_.insert(held_segments_.end(), local.segments.begin(),
                          local.segments.begin() + local.count);
    receives_.commit();
    count(DCNT_EP_POST_RECV, local.length);
  }
  if (receives_.size() > std::min(soft_watermark_, hard_watermark_)) {
    receive_evd_->collect(Drain::Outstanding);
    check_watermarks(receives_.size());
  }
  return DAT_SUCCESS;
}

Slot& Endpoint::prepare_bind(const BindWork& work) {
  Slot& slot = requests_.prepare(work.cookie, DAT_DTO_BIND_MW,
                                 Slot::kBind | (work.flags & (Slot::kSuppressed | Slot::kQuiet)));
  slot.serial = work.serial;
  slot.rmr = work.rmr;
  return slot;
}

DAT_RETURN Endpoint::flush_bind(const BindWork& work) {
  return flush_at_once(*request_evd_.get(), prepare_bind(work));
}

// Always signalled: the RMR must learn when its old LMR is free.
DAT_RETURN Endpoint::post_bind(const BindWork& work, transport::Bind* bind, std::uint32_t& key) {
  Slot& slot = prepare_bind(work);
  if (bind == nullptr) return post_control(slot, Opcode::Marker, 0);
  bind->id = slot.id();
  bind->flags =
      kRequestFlags<false>[work.flags & DAT_COMPLETION_BARRIER_FENCE_FLAG] | transport::kSignalled;
  const DAT_RETURN refused = pair_->post_bind(*bind, key);
  if (refused == DAT_SUCCESS) requests_.commit_signalled();
  return refused;
}

DAT_RETURN Endpoint::post_invalidate(std::uint32_t key) {
  return post_control(requests_.prepare({}, DAT_DTO_LMR_INVALIDATE, Slot::kInternal),
                      Opcode::Invalidate, key);
}

DAT_RETURN Endpoint::post_control(Slot& slot, Opcode opcode, std::uint32_t key) {
  transport::Request request{};
  request.id = slot.id();
  request.opcode = opcode;
  request.flags = transport::kSignalled;
  request.immediate = key;
  const DAT_RETURN refused = pair_->post_request(request);
  if (refused == DAT_SUCCESS) requests_.commit_signalled();
  return refused;
}

void Endpoint::confirm_requests() {
  if (requests_.empty() || requests_.trailing_unsignalled() == 0 || datagram()) return;
  if (post_control(requests_.prepare({}, DAT_DTO_SEND, Slot::kInternal), Opcode::Marker, 0) !=
      DAT_SUCCESS) {
    note(Outcome::Broken);
  }
}

void Endpoint::set_watermarks(DAT_COUNT soft, DAT_COUNT hard) {
  require(soft >= 0 || soft == DAT_WATERMARK_INFINITE, bad_argument(2),
          "the soft watermark is negative");
  require(hard >= 0 || hard == DAT_WATERMARK_INFINITE, bad_argument(3),
          "the hard watermark is negative");
  catch_up();
  config_.attributes.srq_soft_hw = soft;
  soft_watermark_ = static_cast<std::uint32_t>(soft);
  hard_watermark_ = static_cast<std::uint32_t>(hard);
  check_watermarks(receives_.size());
  update_open_rings();
  update_sweeping();
  ia().settle();
}

void Endpoint::check_watermarks(std::uint32_t held) {
  if (held > soft_watermark_) {
    soft_watermark_ = kNoWatermark;
    update_open_rings();
    ia().post_async(DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR, handle(),
                    DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
  }
  if (held > hard_watermark_ && state_.is(DAT_EP_STATE_CONNECTED)) {
    on_ended(transport::Ending::Broken, "the EP holds more receives than its hard watermark", {});
  }
}

}  // namespace dapl
