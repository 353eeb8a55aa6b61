#include "dapl/core/memory/region_cache.hpp"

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

std::shared_ptr<RegionCache> RegionCache::of(Group& group, Pz& pz) {
  std::weak_ptr<RegionCache>& known = group.region_caches[&pz];
  std::shared_ptr<RegionCache> cache = known.lock();
  if (!cache) known = cache = std::make_shared<RegionCache>(pz);
  return cache;
}

// A region that is in a list still has the key that names its shard.
RegionCache::~RegionCache() {
  for (Region& region : recent_) {
    if (region.length == 0) continue;
    const std::lock_guard guard(pz_->ia().keys().local(region.key).mutex);
    region.unlink();
  }
}

// The complement belongs in another place, so it matches no post.
void RegionCache::forget(Lmr& lmr) {
  lmr.cached.clear_and_dispose([](support::ListHook* hook) {
    std::atomic<std::uint32_t>& key = static_cast<Region*>(hook)->key;
    key.store(~key.load(std::memory_order_relaxed), std::memory_order_relaxed);
  });
}

DAT_RETURN RegionCache::gather(DAT_COUNT count, const DAT_LMR_TRIPLET* triplets,
                               std::uint32_t max_count, bool writes, Gathered& local) {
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
  const std::uint32_t max_length = pz_->ia().info().max_message_length;
  if (length > max_length && !writes) {
    return refuse(failure(DAT_LENGTH_ERROR),
                  "a post of {} bytes is longer than this IA's limit of {}", length, max_length);
  }
  return DAT_SUCCESS;
}

DAT_RETURN RegionCache::check_and_translate(transport::Segment& segment, bool writes) {
  const std::uint32_t key = segment.lmr_context;
  Keys::Shard& shard = pz_->ia().keys().local(key);
  const std::lock_guard keeps_the_lmr(shard.mutex);
  Lmr* const found = shard.find(key);
  if (found == nullptr) {
    return refuse(
        failure(DAT_PRIVILEGES_VIOLATION, writes ? DAT_PRIVILEGES_WRITE : DAT_PRIVILEGES_READ),
        "a posted segment has lmr_context {:#x}, which is no live LMR", key);
  }
  Lmr& lmr = *found;
  if (&lmr.pz() != pz_.get()) {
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
    Region& region = recent_[place_of(key)];
    region.unlink();
    lmr.cached.push_back(region);
    region.key.store(key, std::memory_order_relaxed);
    region.writable = writable;
    region.address = lmr.start();
    region.length = lmr.length();
  }
  return DAT_SUCCESS;
}

}  // namespace dapl
