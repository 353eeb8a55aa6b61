#include "dapl/providers/ibverbs/sequencer.hpp"

#include <algorithm>
#include <cerrno>

#include "dapl/providers/ibverbs/work.hpp"

namespace dapl::ibverbs {

// A held request may be released to a pair that has just failed, and flushes nothing more.
std::uint64_t Sequencer::prepare(const ibv_send_wr& work, bool was_held) {
  const bool is_read = work.opcode == IBV_WR_RDMA_READ;
  const bool signalled = (work.send_flags & IBV_SEND_SIGNALED) != 0;
  at(next_) = {.id = work.wr_id,
               .is_read = is_read,
               .signalled = signalled,
               .awaited = is_read || signalled || was_held,
               .completed = false,
               .status = DAT_DTO_SUCCESS};
  return next_ * kIdStep | kSequencedTag;
}

void Sequencer::count_next() { reads_under_way_ += at(next_++).is_read ? 1 : 0; }

int Sequencer::post(ibv_qp& pair, ibv_send_wr work, bool was_held) {
  work.wr_id = prepare(work, was_held);
  work.send_flags &= ~unsigned{IBV_SEND_FENCE};
  if (at(next_).awaited) work.send_flags |= IBV_SEND_SIGNALED;
  if (at(next_).is_read) work.send_flags = IBV_SEND_SIGNALED;  // and never inline
  ibv_send_wr* refused;
  const int error = ibv_post_send(&pair, &work, &refused);
  if (error == 0) count_next();
  return error == -1 ? errno : error;  // as siw reports a refused doorbell
}

void Sequencer::add_unposted(const ibv_send_wr& work) {
  prepare(work, true);
  count_next();
}

void Sequencer::flush(std::vector<transport::Completion>& due) {
  for (std::uint64_t number = oldest_; number < next_; ++number) {
    if (at(number).awaited) complete(number * kIdStep, DAT_DTO_ERR_FLUSHED, due);
  }
}

void Sequencer::complete(std::uint64_t id, std::uint8_t status,
                         std::vector<transport::Completion>& due) {
  const std::uint64_t number = id / kIdStep;
  if (number < oldest_ || number >= next_) return;  // a flush may repeat a read's failure
  if (Posted& request = at(number); !request.completed) {
    request.completed = true;
    request.status = status;
    reads_under_way_ -= request.is_read ? 1 : 0;
    saw_failure_ |= status != DAT_DTO_SUCCESS;
  }
  latest_completed_ = std::max(latest_completed_, number);

  for (; oldest_ <= latest_completed_; ++oldest_) {
    const Posted& request = at(oldest_);
    if (!request.completed && request.awaited) return;
    transport::Completion completion{};
    completion.id = request.id;
    completion.status = reported_failure_ ? std::uint8_t{DAT_DTO_ERR_FLUSHED} : request.status;
    reported_failure_ = completion.status != DAT_DTO_SUCCESS;
    if (request.signalled || reported_failure_) due.push_back(completion);
  }
}

}  // namespace dapl::ibverbs
