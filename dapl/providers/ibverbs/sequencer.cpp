#include "dapl/providers/ibverbs/sequencer.hpp"

#include <algorithm>

#include "dapl/providers/ibverbs/work.hpp"

namespace dapl::ibverbs {

std::uint64_t Sequencer::prepare(const ibv_send_wr& work) {
  at(next_) = {.id = work.wr_id,
               .is_read = work.opcode == IBV_WR_RDMA_READ,
               .signalled = (work.send_flags & IBV_SEND_SIGNALED) != 0,
               .completed = false,
               .status = DAT_DTO_SUCCESS};
  return next_ * kIdStep | kSequencedTag;
}

void Sequencer::count_next() { reads_under_way_ += at(next_++).is_read ? 1 : 0; }

int Sequencer::post(ibv_qp& pair, ibv_send_wr work) {
  work.wr_id = prepare(work);
  work.send_flags &= ~unsigned{IBV_SEND_FENCE};
  // Only its own completion shows that a read is over.
  if (work.opcode == IBV_WR_RDMA_READ) work.send_flags = IBV_SEND_SIGNALED;
  ibv_send_wr* refused;
  const int error = ibv_post_send(&pair, &work, &refused);
  if (error == 0) count_next();
  return error;
}

void Sequencer::flush(const ibv_send_wr& work, std::vector<transport::Completion>& due) {
  const std::uint64_t id = prepare(work);
  count_next();
  complete(id, DAT_DTO_ERR_FLUSHED, due);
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
    if (!request.completed && (request.is_read || request.signalled)) return;
    transport::Completion completion{};
    completion.id = request.id;
    completion.status = reported_failure_ ? std::uint8_t{DAT_DTO_ERR_FLUSHED} : request.status;
    reported_failure_ = completion.status != DAT_DTO_SUCCESS;
    if (request.signalled || reported_failure_) due.push_back(completion);
  }
}

}  // namespace dapl::ibverbs
