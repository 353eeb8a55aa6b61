#include "dapl/providers/soft/shm/bell.hpp"

#include <algorithm>

namespace dapl::soft::shm {

Bell::Bell(Group& group, BellMemory& memory)
    : Source(kLongPatience), GroupMember(group), memory_(memory), waker_(group, *this) {
  memory_.armed.store(1);
  progress().glance_at(*this);
}

std::uint16_t Bell::add(Source& connection) {
  auto place = std::ranges::find(connections_, nullptr);
  if (place == connections_.end()) place = connections_.insert(place, nullptr);
  *place = &connection;
  ++count_;
  return static_cast<std::uint16_t>(place - connections_.begin());
}

void Bell::remove(std::uint16_t bit) {
  connections_[bit] = nullptr;
  --count_;
}

bool Bell::poll() {
  if (memory_.ready.any()) return wake_ready_connections();
  if (take_knock()) [[unlikely]] {
    progress().note_hint(*this);
  }
  return false;
}

[[gnu::noinline]] bool Bell::wake_ready_connections() {
  memory_.ready.take_each(connections_.size(), [this](std::size_t bit) {
    if (connections_[bit] != nullptr) progress().wake(*connections_[bit]);
  });
  return true;
}

void Bell::arm() {
  memory_.armed.store(1, std::memory_order_relaxed);
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

bool ring_bell(BellMemory& bell, std::uint16_t bit) {
  bell.ready.set(bit % kBitsPerBell);
  return bell.armed.load() != 0 && bell.armed.exchange(0) != 0;
}

}  // namespace dapl::soft::shm
