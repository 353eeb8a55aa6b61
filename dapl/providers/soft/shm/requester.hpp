// Carries out a queue pair's requests: through the slots, or directly where it can.
#pragma once

#include "dapl/providers/soft/shm/wire.hpp"

namespace dapl::soft::shm {

class Requester {
 public:
  explicit Requester(Wire& wire) : wire_(wire) {}

  bool complete_at_once(const transport::Request& request);
  void on_posted();
  // Does one burst, and returns whether there was anything to do.
  bool poll() { return (wire_.pair->started() != 0 || wire_.pair->waiting() != 0) && attend(); }

  // The peer has ended: completes what it consumed. `status`, if not 0, is the next one's error.
  void settle(DAT_DTO_COMPLETION_STATUS status);

  // Whether the peer has consumed all slots, and so all of the payload stream.
  bool drained() {
    if (consumed_ != head_) refresh();
    return consumed_ == head_;
  }

 private:
  // Work::mark is the position after a request's last slot, and this bit if it needs no answer.
  static constexpr std::uint64_t kNeedsNoAnswer = std::uint64_t{1} << 32;

  bool send_at_once(const transport::Request& request);
  bool write_at_once(const transport::Request& request);
  bool write_afresh(const transport::Request& request);
  bool transmit();
  bool attend();
  void note_burst() const {
    if (burst_ > kBytesPerFind) wire_.pair->progress().note_bytes(burst_);
  }
  bool reap();
  void reap_all();
  Step collect_response(const Work& work);
  bool run_errand();
  bool is_being_sent(const Piece& piece);

  Step advance(Work& work);
  Step advance_send(Work& work);
  Step advance_one_sided(Work& work);
  Step advance_directly(Work& work);
  Step await_drain();
  Step emit_fragment(Work& work, SlotKind kind, std::uint32_t limit, std::uint8_t last_flags);
  Step emit_fetch(Work& work);

  void refresh();
  bool acknowledged(std::uint32_t end);
  bool has_credit();
  Slot* free_slot();
  std::uint32_t payload_room();
  void publish(Slot& slot, SlotKind kind, std::uint8_t flags);

  Wire& wire_;
  std::uint32_t head_ = 0;
  std::uint32_t consumed_ = 0;  // the peer's counters, as last seen
  std::uint32_t payload_head_ = 0;
  std::uint32_t payload_consumed_ = 0;
  std::uint32_t credits_used_ = 0;
  std::uint32_t receives_at_last_send_ = 0;
  bool last_notifies_ = false;

  // Of the next request.
  std::uint32_t offset_ = 0;
  bool pulled_ = false;
  bool credited_ = false;
  bool by_slots_ = false;

  std::uint32_t responses_read_ = 0;
  std::uint32_t fetched_ = 0;  // of the oldest request
  std::uint64_t burst_ = 0;    // what this turn has done, counted in bytes
  bool backlog_ = false;       // the last turn left work for a poll, so a post starts none
};

}  // namespace dapl::soft::shm
