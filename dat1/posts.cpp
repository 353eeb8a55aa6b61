// The calls that post work.
#include "dat1/segments.hpp"

using namespace dat1;

namespace {

// Gives `post` the segments as 2.0 has them. libdat2 judges a negative count and a NULL vector.
template <typename Post>
[[gnu::always_inline]] inline DAT_RETURN with_segments(DAT_COUNT count,
                                                       const DAT_LMR_TRIPLET* segments, Post post) {
  if (count > kMaxSegments) [[unlikely]] {
    return refuse(bad_argument(2), "a post has more segments than max_iov_segments_per_dto");
  }
  v2::DAT_LMR_TRIPLET translated[kMaxSegments];
  for (DAT_COUNT index = 0; segments != nullptr && index < count; ++index) {
    if (segments[index].segment_length > kMaxLength) [[unlikely]] {
      return refuse(failure(DAT_LENGTH_ERROR), "a posted segment must be shorter than 4 GiB");
    }
    translated[index] = to_v2(segments[index]);
  }
  return post(unless_null(segments, translated[0]));
}

v2::DAT_RMR_TRIPLET remote_to_v2(const DAT_RMR_TRIPLET* remote) {
  if (remote == nullptr) return {};
  return {.virtual_address = remote->target_address,
          .segment_length =
              static_cast<v2::DAT_SEG_LENGTH>(std::min(remote->segment_length, kMaxLength)),
          .rmr_context = remote->rmr_context};
}

}  // namespace

DAT_RETURN dat_ep_post_recv(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
  return with_segments(count, segments, [&](v2::DAT_LMR_TRIPLET* local) {
    return CALL_V2(dat_ep_post_recv, ep, count, local, cookie, to_v2(flags));
  });
}

DAT_RETURN dat_srq_post_recv(DAT_SRQ_HANDLE srq, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                             DAT_DTO_COOKIE cookie) {
  return with_segments(count, segments, [&](v2::DAT_LMR_TRIPLET* local) {
    return CALL_V2(dat_srq_post_recv, srq, count, local, cookie);
  });
}

DAT_RETURN dat_ep_post_send(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
  return with_segments(count, segments, [&](v2::DAT_LMR_TRIPLET* local) {
    return CALL_V2(dat_ep_post_send, ep, count, local, cookie, to_v2(flags));
  });
}

// The remote length only bounds a write, and no write reaches 4 GiB, so it may be any larger.
DAT_RETURN dat_ep_post_rdma_write(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                  DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                  DAT_COMPLETION_FLAGS flags) {
  const v2::DAT_RMR_TRIPLET target = remote_to_v2(remote);
  return with_segments(count, segments, [&](v2::DAT_LMR_TRIPLET* local) {
    return CALL_V2(dat_ep_post_rdma_write, ep, count, local, cookie, unless_null(remote, target),
                   to_v2(flags));
  });
}

DAT_RETURN dat_ep_post_rdma_read(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                 DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                 DAT_COMPLETION_FLAGS flags) {
  if (remote != nullptr && remote->segment_length > kMaxLength) [[unlikely]] {
    return refuse(failure(DAT_LENGTH_ERROR), "a read must be shorter than 4 GiB");
  }
  const v2::DAT_RMR_TRIPLET source = remote_to_v2(remote);
  return with_segments(count, segments, [&](v2::DAT_LMR_TRIPLET* local) {
    return CALL_V2(dat_ep_post_rdma_read, ep, count, local, cookie, unless_null(remote, source),
                   to_v2(flags));
  });
}
