#include "dapl/providers/soft/shared_queue.hpp"

#include "dapl/providers/soft/queue_pair.hpp"

namespace dapl::soft {
namespace {

void move_oldest(WorkRing<Receive>& from, WorkRing<Receive>& to) {
  const Receive& oldest = from.oldest();
  to.push(oldest.buffers.segments, oldest.buffers.count).id = oldest.id;
  from.pop();
}

}  // namespace

SharedQueue::SharedQueue(const transport::SharedQueueSpec& spec)
    : receives_(spec.depth, spec.segments), observer_(*spec.observer) {}

DAT_RETURN SharedQueue::post_receive(transport::WorkId id, const transport::Segment* segments,
                                     std::uint32_t count) {
  if (!receives_.has_room(count)) return failure(DAT_INSUFFICIENT_RESOURCES);
  receives_.push(segments, count).id = id;
  while (!waiters_.empty() && receives_.size() != 0) {
    QueuePair& pair = *waiters_.front().pair;
    waiters_.pop_front();
    pair.offer_receive();
  }
  return DAT_SUCCESS;
}

void SharedQueue::grow(std::uint32_t depth) {
  if (depth <= receives_.depth()) return;
  WorkRing<Receive> grown(depth, segments());
  for (const auto& [queue, reservation] : reservations_) {
    if (const auto held = reservation.lock()) held->grow(depth);
  }
  while (receives_.size() != 0) move_oldest(receives_, grown);
  receives_ = std::move(grown);
}

std::shared_ptr<CompletionQueue::Reservation> SharedQueue::reserve_in(CompletionQueue& queue) {
  if (auto held = reservations_[&queue].lock()) return held;
  std::erase_if(reservations_, [](const auto& entry) { return entry.second.expired(); });
  auto made = std::make_shared<CompletionQueue::Reservation>(queue, receives_.depth());
  reservations_[&queue] = made;
  return made;
}

void SharedQueue::take(WorkRing<Receive>& taken, Waiter& waiter) {
  if (receives_.size() == 0) {
    if (!waiter.is_linked()) waiters_.push_back(waiter);
    return;
  }
  move_oldest(receives_, taken);
  if (receives_.size() < limit_) {
    limit_ = 0;
    observer_.on_low();
  }
}

}  // namespace dapl::soft
