#include "dapl/providers/ibverbs/sequencer.hpp"

#include <algorithm>

#include "dapl/providers/ibverbs/work.hpp"

namespace dapl::ibverbs {

int Sequencer::post(ibv_qp& pair, ibv_send_wr& work) {
  const bool is_read = work.opcode == IBV_WR_RDMA_READ;
  at(next_) = {.id = work.wr_id,
               .is_read = is_read,
               .signalled = (work.send_flags & IBV_SEND_SIGNALED) != 0,
               .completed = false,
               .status = DAT_DTO_SUCCESS};
  work.wr_id = next_ * kIdStep | kSequencedTag;
  // Only its own completion shows that a read is over. siw refuses to fence one, and need not: the
  // peer answers reads in order.
  if (is_read) work.send_flags = IBV_SEND_SIGNALED;
  ibv_send_wr* refused;
  const int error = ibv_post_send(&pair, &work, &refused);
  if (error == 0) ++next_;
  return error;
}

void Sequencer::complete(std::uint64_t id, std::uint8_t status,
                         std::vector<transport::Completion>& due) {
  const std::uint64_t number = id / kIdStep;
  if (number < oldest_ || number >= next_) return;  // a flush may repeat a read's failure
  if (Posted& request = at(number); !request.completed) {
    request.completed = true;
    request.status = status;
  }
  latest_completed_ = std::max(latest_completed_, number);

  for (; oldest_ <= latest_completed_; ++oldest_) {
    const Posted& request = at(oldest_);
    if (!request.completed && (request.is_read || request.signalled)) return;
    transport::Completion completion{};
    completion.id = request.id;
    completion.status = failed_ ? std::uint8_t{DAT_DTO_ERR_FLUSHED} : request.status;
    failed_ = completion.status != DAT_DTO_SUCCESS;
    if (request.signalled || failed_) due.push_back(completion);
  }
}

}  // namespace dapl::ibverbs
