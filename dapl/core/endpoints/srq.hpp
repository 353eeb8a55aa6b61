// A shared receive queue. Its endpoints finish in any order, so its slots are a free list.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "dapl/core/endpoints/endpoint.hpp"

namespace dapl {

class Srq final : public Object {
 public:
  static constexpr Kind kKind = Kind::Srq;

  Srq(Cell& cell, Pz& pz, const DAT_SRQ_ATTR& attributes);

  transport::SharedReceiveQueue& queue() const { return *queue_; }
  DAT_SRQ_PARAM query();
  void resize(DAT_COUNT depth);
  void set_low_watermark(DAT_COUNT mark);

  DAT_RETURN post_receive(DAT_COUNT count, const DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie);
  Ended complete(Slot& slot, const transport::Completion& completion);
  // An entry is occupied from its post until the program has its event.
  void on_event_taken() { occupied_ -= occupied_ > available_ ? 1 : 0; }

  void report_low();
  void report_failure();

 private:
  std::uint32_t valid_depth(DAT_COUNT depth, int position) const;
  void add_slots(std::uint32_t total);

  Use<Pz> pz_;
  std::uint32_t depth_;
  std::uint32_t segments_;
  std::uint32_t available_ = 0;
  std::uint32_t occupied_ = 0;
  std::uint32_t low_watermark_ = 0;
  // A mark given at creation waits until the queue has been filled to it.
  enum class Mark : std::uint8_t { Off, Filling, Armed } mark_ = Mark::Off;
  bool failed_ = false;
  std::deque<Slot> slots_;
  std::vector<Slot*> free_slots_;
  std::unique_ptr<transport::SharedReceiveQueue> queue_;
};

}  // namespace dapl
