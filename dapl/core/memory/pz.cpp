#include "dapl/core/memory/pz.hpp"

#include <algorithm>
#include <span>

#include "dapl/core/memory/lmr.hpp"

namespace dapl {

void Gathered::truncate(std::uint32_t wanted) {
  std::uint32_t kept = 0;
  for (std::uint32_t left = wanted; left != 0; ++kept) {
    segments[kept].segment_length = std::min(segments[kept].segment_length, left);
    left -= segments[kept].segment_length;
  }
  count = kept;
  length = wanted;
}

Pz::Pz(Cell& cell) : Object(cell), domain_(ia().device().create_domain()) {}

DAT_RETURN Pz::gather(DAT_COUNT count, const DAT_LMR_TRIPLET* triplets, std::uint32_t max_count,
                      bool writes, Gathered& local) {
  if (static_cast<std::uint32_t>(count) > max_count) {
    return refuse(bad_argument(2), "a post has {} segments, but its queue was created for {}",
                  count, max_count);
  }
  if (count != 0 && triplets == nullptr) {
    return refuse(bad_argument(3), "a post has {} segments, but its vector is NULL", count);
  }
  std::uint64_t length = 0;
  local.count = 0;
  for (transport::Segment segment : std::span(triplets, static_cast<std::size_t>(count))) {
    if (segment.segment_length == 0) continue;
    if (!recently_allowed(segment, writes)) {
      if (const DAT_RETURN refused = check_and_translate(segment, writes)) return refused;
    }
    local.segments[local.count++] = segment;
    length += segment.segment_length;
  }
  local.length = static_cast<std::uint32_t>(std::min<std::uint64_t>(length, UINT32_MAX));
  // A buffer to be filled may be longer than any message.
  const std::uint32_t max_length = ia().info().max_message_length;
  if (length > max_length && !writes) {
    return refuse(failure(DAT_LENGTH_ERROR),
                  "a post of {} bytes is longer than this IA's limit of {}", length, max_length);
  }
  return DAT_SUCCESS;
}

DAT_RETURN Pz::check_and_translate(transport::Segment& segment, bool writes) {
  const std::uint32_t key = segment.lmr_context;
  const auto found = ia().index.local_keys.find(key);
  if (found == ia().index.local_keys.end()) {
    return refuse(
        failure(DAT_PRIVILEGES_VIOLATION, writes ? DAT_PRIVILEGES_WRITE : DAT_PRIVILEGES_READ),
        "a posted segment has lmr_context {:#x}, which is no live LMR", key);
  }
  const Lmr& lmr = *found->second;
  if (&lmr.pz() != this) {
    return refuse(
        failure(DAT_PROTECTION_VIOLATION, writes ? DAT_PROTECTION_WRITE : DAT_PROTECTION_READ),
        "a posted segment's LMR {:#x} is in another PZ than the queue", key);
  }
  if (!lmr.contains(segment.virtual_address, segment.segment_length)) {
    return refuse(bad_argument(3),
                  "a posted segment ({} bytes at {:#x}) is outside its LMR ({} bytes at {:#x})",
                  segment.segment_length, segment.virtual_address, lmr.length(), lmr.start());
  }
  const bool writable = lmr.allows(DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
  if (writes && !writable) {
    return refuse(failure(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_WRITE),
                  "a post writes to LMR {:#x}, which lacks DAT_MEM_PRIV_LOCAL_WRITE_FLAG", key);
  }
  if (lmr.zero_based()) {
    segment.virtual_address = lmr.virtual_address_of(segment.virtual_address);
  } else {
    recent_[place_of(key)] = {
        .key = key, .writable = writable, .address = lmr.start(), .length = lmr.length()};
  }
  return DAT_SUCCESS;
}

}  // namespace dapl
