#include "dapl/providers/ibverbs/read_gate.hpp"

#include <cerrno>

#include "dapl/providers/ibverbs/completion_queue.hpp"
#include "dapl/providers/ibverbs/device.hpp"
#include "support/thread.hpp"

namespace dapl::ibverbs {

ReadGate::ReadGate(const Device& device, transport::QueueObserver& observer, ibv_qp& pair,
                   CompletionQueue& queue, std::uint32_t depth, std::uint32_t segments)
    : device_(device),
      observer_(observer),
      pair_(pair),
      queue_(queue),
      held_(depth, segments),
      next_look_(observer.strand(), [this] { look(); }),
      sequencer_(depth) {}

bool ReadGate::must_wait(const ibv_send_wr& work) const {
  if ((work.send_flags & IBV_SEND_FENCE) != 0) return sequencer_.reads_under_way() != 0;
  return work.opcode == IBV_WR_RDMA_READ && sequencer_.reads_under_way() >= most_reads_;
}

int ReadGate::post(ibv_send_wr& work) {
  if (held_.empty() && !must_wait(work)) {
    const int error = sequencer_.post(pair_, work, false);
    if (error != ENOTCONN) return error;
    fail("the connection is closing");  // so the request is held, to be flushed
  }
  if (!next_look_.running()) next_look_.start(kHeldWorkLookInterval);
  held_.append(work);
  return 0;
}

void ReadGate::complete(std::uint64_t id, DAT_DTO_COMPLETION_STATUS status) {
  sequencer_.complete(id, static_cast<std::uint8_t>(status), queue_.spilled());
  release();
}

void ReadGate::release() {
  shut_ |= sequencer_.failed();
  for (; !shut_ && !held_.empty() && !must_wait(held_.oldest().work); held_.drop_oldest()) {
    const support::CancelState uncancellable(PTHREAD_CANCEL_DISABLE);  // the driver calls write()
    if (sequencer_.post(pair_, held_.oldest().work, true) != 0)
      return fail("the device refused a request");
  }
}

void ReadGate::fail(std::string_view cause) {
  shut_ = true;
  observer_.on_failed(cause);
}

void ReadGate::flush() {
  shut_ = true;
  queue_.spill();
  for (; !held_.empty(); held_.drop_oldest()) sequencer_.add_unposted(held_.oldest().work);
  sequencer_.flush(queue_.spilled());
}

void ReadGate::look() {
  queue_.spill();
  if (!shut_ && !held_.empty() && !device_.is_removed()) next_look_.start(kHeldWorkLookInterval);
}

}  // namespace dapl::ibverbs
