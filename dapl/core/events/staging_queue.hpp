// The events that an EVD holds for its program.
#pragma once

#include <dat2/udat.h>

#include <cstdint>
#include <memory>

namespace dapl {

struct StagedEvent {
  DAT_EVENT event;
  DAT_SRQ_HANDLE srq;  // whose entry stays occupied until the program takes the event
};

class StagingQueue {
 public:
  explicit StagingQueue(std::uint32_t capacity);
  ~StagingQueue();

  std::uint32_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  // Keeps the events, which must fit.
  void set_capacity(std::uint32_t capacity);
  // Grows when full. Fails only if memory has run out.
  bool push(const StagedEvent& staged);
  StagedEvent pop();

 private:
  class Ring;
  std::uint32_t size_ = 0;
  std::unique_ptr<Ring> ring_;
};

}  // namespace dapl
