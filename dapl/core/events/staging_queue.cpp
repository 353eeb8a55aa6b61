#include "dapl/core/events/staging_queue.hpp"

#include <algorithm>
#include <boost/lockfree/spsc_queue.hpp>

namespace dapl {
namespace {

// One failed completion brings a few events with it, even to an EVD of length 1.
constexpr std::uint32_t kLeastCapacity = 8;

}  // namespace

// The group's lock admits one producer and one consumer at a time, so the wait-free ring is enough.
// Unlike the node-based queue, it costs no atomic exchange, and no memory before it is used.
class StagingQueue::Ring : public boost::lockfree::spsc_queue<StagedEvent> {
 public:
  explicit Ring(std::uint32_t capacity) : spsc_queue(std::max(capacity, kLeastCapacity)) {}
};

StagingQueue::StagingQueue(std::uint32_t capacity) : ring_(std::make_unique<Ring>(capacity)) {}

StagingQueue::~StagingQueue() = default;

void StagingQueue::set_capacity(std::uint32_t capacity) {
  auto replacement = std::make_unique<Ring>(capacity);
  ring_->consume_all([&](const StagedEvent& staged) { replacement->push(staged); });
  ring_ = std::move(replacement);
}

bool StagingQueue::push(const StagedEvent& staged) {
  if (!ring_->push(staged)) [[unlikely]] {
    try {
      set_capacity(2 * size_);
    } catch (const std::bad_alloc&) {
      return false;
    }
    ring_->push(staged);
  }
  ++size_;
  return true;
}

StagedEvent StagingQueue::pop() {
  const StagedEvent oldest = ring_->front();
  ring_->pop();
  --size_;
  return oldest;
}

}  // namespace dapl
