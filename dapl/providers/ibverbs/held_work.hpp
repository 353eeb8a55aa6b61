// Requests that were posted to us and not yet to the device, oldest first.
#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <vector>

namespace dapl::ibverbs {

// How often the holder looks for the completion that it waits for.
inline constexpr std::chrono::milliseconds kHeldWorkLookInterval{1};

// `Held` has a member `work`.
template <typename Held>
class HeldWork {
 public:
  // Sets aside all the memory that holding takes. Its pages are touched only as they fill.
  HeldWork(std::size_t depth, std::size_t segments) : depth_(depth), segments_each_(segments) {
    held_.reserve(depth_);
    segments_.reserve(depth_ * segments_each_);
  }

  bool empty() const { return count_ == 0; }
  Held& oldest() { return held_[oldest_]; }

  Held& append(const ibv_send_wr& work) {
    const std::size_t place = (oldest_ + count_++) % depth_;
    if (place == held_.size()) {
      held_.emplace_back();
      segments_.resize(held_.size() * segments_each_);
    }
    Held& held = held_[place];
    held.work = work;
    // The memory may be gone by the release, and only the device can check that.
    held.work.send_flags &= ~unsigned{IBV_SEND_INLINE};
    held.work.sg_list = &segments_[place * segments_each_];
    std::copy_n(work.sg_list, work.num_sge, held.work.sg_list);
    return held;
  }

  void drop_oldest() {
    oldest() = {};
    oldest_ = --count_ == 0 ? 0 : (oldest_ + 1) % depth_;
  }

 private:
  std::size_t depth_;
  std::size_t segments_each_;
  std::vector<Held> held_;
  std::vector<ibv_sge> segments_;
  std::size_t oldest_ = 0;
  std::size_t count_ = 0;
};

}  // namespace dapl::ibverbs
