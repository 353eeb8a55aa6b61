// How the core's work is spelt in verbs.
#pragma once

#include <infiniband/verbs.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "dapl/providers/ibverbs/port.hpp"
#include "dapl/transport/error.hpp"
#include "dapl/transport/work.hpp"

namespace dapl::ibverbs {

// The low bits of a work request's id. A failed completion does not say which queue it is from.
inline constexpr std::uint64_t kReceiveTag = 0x1;
inline constexpr std::uint64_t kFlushMarkerTag = 0x2;
inline constexpr std::uint64_t kHeartbeatTag = 0x3;
inline constexpr std::uint64_t kSequencedTag = 0x4;
inline constexpr std::uint64_t kProbeTag = 0x6;
inline constexpr std::uint64_t kTagBits = 0x7;
inline constexpr std::uint64_t kIdStep = kTagBits + 1;

static_assert(sizeof(transport::Segment) == sizeof(ibv_sge) &&
              offsetof(transport::Segment, segment_length) == offsetof(ibv_sge, length) &&
              offsetof(transport::Segment, lmr_context) == offsetof(ibv_sge, lkey));
static_assert(transport::kFence == IBV_SEND_FENCE && transport::kSignalled == IBV_SEND_SIGNALED &&
              transport::kSolicited == IBV_SEND_SOLICITED);
static_assert(transport::kLocalWrite == IBV_ACCESS_LOCAL_WRITE &&
              transport::kRemoteWrite == IBV_ACCESS_REMOTE_WRITE &&
              transport::kRemoteRead == IBV_ACCESS_REMOTE_READ &&
              transport::kRemoteAtomic == IBV_ACCESS_REMOTE_ATOMIC);

// Drivers only read the list.
inline ibv_sge* scatter_list(const transport::Segment* segments) {
  return reinterpret_cast<ibv_sge*>(const_cast<transport::Segment*>(segments));
}

inline constexpr transport::Segment kEmptySegment{};

inline ibv_recv_wr receive_work(transport::WorkId id, const transport::Segment* segments,
                                std::uint32_t count, const Habits& habits) {
  if (count == 0 && habits.needs_a_segment) [[unlikely]] {
    segments = &kEmptySegment;
    count = 1;
  }
  return {.wr_id = id | kReceiveTag,
          .next = nullptr,
          .sg_list = scatter_list(segments),
          .num_sge = static_cast<int>(count)};
}

// Some drivers negate the errno value.
[[gnu::cold, gnu::noinline]] inline DAT_RETURN post_failure(int error) {
  return failure(error == ENOMEM || error == -ENOMEM ? DAT_INSUFFICIENT_RESOURCES
                                                     : DAT_INTERNAL_ERROR);
}

inline DAT_RETURN post_result(int error) {
  return error == 0 ? DAT_RETURN{DAT_SUCCESS} : post_failure(error);
}

}  // namespace dapl::ibverbs
