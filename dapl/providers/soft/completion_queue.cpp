#include "dapl/providers/soft/completion_queue.hpp"

#include <algorithm>
#include <bit>

namespace dapl::soft {

CompletionQueue::Reservation::Reservation(CompletionQueue& queue, std::size_t entries)
    : queue_(queue) {
  grow(entries);
}

void CompletionQueue::Reservation::grow(std::size_t entries) {
  if (entries <= entries_) return;
  queue_.reserve(entries - entries_);
  entries_ = entries;
}

void CompletionQueue::reserve(std::size_t entries) {
  // What is queued now may belong to queue pairs that are gone, and so to no reservation.
  const std::size_t needed = reserved_ + entries + size_;
  if (needed > capacity_) {
    const std::size_t capacity = std::bit_ceil(needed);
    auto grown = support::make_lone_array<transport::Completion>(capacity);
    for (std::size_t i = 0; i < size_; ++i) grown[i] = entries_[(first_ + i) & (capacity_ - 1)];
    entries_ = std::move(grown);
    capacity_ = capacity;
    first_ = 0;
  }
  reserved_ += entries;
}

std::size_t CompletionQueue::poll(transport::Completion* completions, std::size_t room) {
  return size_ == 0 ? drive_and_take(completions, room) : take(completions, room);
}

[[gnu::noinline]] std::size_t CompletionQueue::drive_and_take(transport::Completion* completions,
                                                              std::size_t room) {
  progress().drive();
  return size_ == 0 ? 0 : take(completions, room);
}

inline std::size_t CompletionQueue::take(transport::Completion* completions, std::size_t room) {
  if (size_ != 1 || room == 0) return take_several(completions, room);
  *completions = entries_[first_];
  first_ = size_ = 0;
  return 1;
}

[[gnu::noinline]] std::size_t CompletionQueue::take_several(transport::Completion* completions,
                                                            std::size_t room) {
  const std::size_t taken = std::min(size_, room);
  const std::size_t before_wrap = std::min(taken, capacity_ - first_);
  std::copy_n(&entries_[first_], before_wrap, completions);
  std::copy_n(&entries_[0], taken - before_wrap, completions + before_wrap);
  size_ -= taken;
  first_ = size_ == 0 ? 0 : (first_ + taken) & (capacity_ - 1);
  return taken;
}

void CompletionQueue::arm(bool solicited_only) {
  progress().hand_over();
  armed_ = std::max(armed_, solicited_only ? Armed::ForUrgent : Armed::ForAny);
}

int CompletionQueue::descriptor() {
  if (!doorbell_) doorbell_.emplace();
  return doorbell_->fd();
}

bool CompletionQueue::acknowledge() { return std::exchange(rung_, false) && doorbell_->clear(); }

void CompletionQueue::notify(bool urgent) {
  if (reader_ != nullptr) return progress().wake(*reader_);
  if (armed_ == Armed::ForUrgent && !urgent) return;
  armed_ = Armed::No;
  rung_ = true;
  doorbell_->ring();
}

}  // namespace dapl::soft
