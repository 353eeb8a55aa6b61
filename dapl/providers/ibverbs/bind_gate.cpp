#include "dapl/providers/ibverbs/bind_gate.hpp"

#include "dapl/providers/ibverbs/completion_queue.hpp"
#include "dapl/providers/ibverbs/device.hpp"
#include "dapl/providers/ibverbs/work.hpp"
#include "support/thread.hpp"

namespace dapl::ibverbs {

BindGate::BindGate(const Device& device, transport::QueueObserver& observer, ibv_qp& pair,
                   CompletionQueue& queue, std::uint32_t depth, std::uint32_t segments)
    : device_(device),
      observer_(observer),
      pair_(pair),
      queue_(queue),
      held_(depth, segments),
      next_look_(observer.strand(), [this] { look(); }) {}

int BindGate::hold_bind(const ibv_send_wr& work, const std::shared_ptr<ibv_mw>& window) {
  if (!is_holding()) {
    if (const int error = post_probe(work.wr_id)) return error;
  }
  Held& bind = held_.append(work);
  bind.window = window;
  bind.previous_key = window->rkey;
  return 0;
}

int BindGate::post(ibv_send_wr work) {
  const support::CancelState uncancellable(PTHREAD_CANCEL_DISABLE);  // the driver calls write()
  ibv_send_wr* refused;
  return ibv_post_send(&pair_, &work, &refused);
}

int BindGate::post_empty_write(std::uint64_t id, unsigned flags) {
  ibv_send_wr work{};
  work.wr_id = id;
  work.opcode = IBV_WR_RDMA_WRITE;
  work.send_flags = flags;
  return post(work);
}

int BindGate::post_probe(std::uint64_t bind_id) {
  if (const int error = post_empty_write(bind_id | kProbeTag, IBV_SEND_SIGNALED)) return error;
  probing_ = true;
  next_look_.start(kHeldWorkLookInterval);
  return 0;
}

int BindGate::post_bind(const Held& bind) {
  const std::shared_ptr<ibv_mw> window = bind.window.lock();
  if (!window) return post_empty_write(bind.work.wr_id, bind.work.send_flags);
  // The driver names a window by its key, which later binds have moved on.
  ibv_mw as_it_was = *window;
  as_it_was.rkey = bind.previous_key;
  ibv_send_wr work = bind.work;
  work.bind_mw.mw = &as_it_was;
  return post(work);
}

bool BindGate::on_probe_ended(bool succeeded) {
  if (!probing_) return false;
  if (!succeeded) {
    shut();
    return false;
  }
  probing_ = false;
  next_look_.cancel();
  if (release() != 0) {
    observer_.on_failed("the device refused a request");
  }
  return true;
}

// Up to the next bind that has more than binds before it.
int BindGate::release() {
  for (bool only_binds = true; is_holding(); held_.drop_oldest()) {
    const Held& next = held_.oldest();
    const bool is_bind = next.work.opcode == IBV_WR_BIND_MW;
    if (is_bind && !only_binds) return post_probe(next.work.wr_id);
    only_binds = is_bind && !next.window.expired();
    if (const int error = is_bind ? post_bind(next) : post(next.work)) return error;
  }
  return 0;
}

void BindGate::shut() {
  next_look_.cancel();
  if (std::exchange(probing_, false)) held_.drop_oldest();
}

void BindGate::flush() {
  for (; is_holding(); held_.drop_oldest()) {
    post_empty_write(held_.oldest().work.wr_id, IBV_SEND_SIGNALED);
  }
}

void BindGate::look() {
  queue_.spill();
  if (probing_ && !device_.is_removed()) next_look_.start(kHeldWorkLookInterval);
}

}  // namespace dapl::ibverbs
