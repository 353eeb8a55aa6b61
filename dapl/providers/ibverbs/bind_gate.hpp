// Holds a bind, and all that follows it, until the requests before it have completed.
//
// Soft-RoCE carries out a bind at once, and again whenever it resends an earlier request. The
// second time fails and stops the queue pair for good. A fence is no help: it waits only for reads.
// So an empty write, the probe, takes the bind's place in the queue, and the bind follows when that
// completes.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <memory>

#include "dapl/providers/ibverbs/held_work.hpp"
#include "dapl/transport/transport.hpp"

namespace dapl::ibverbs {

class CompletionQueue;
class Device;

class BindGate {
 public:
  BindGate(const Device& device, transport::QueueObserver& observer, ibv_qp& pair,
           CompletionQueue& queue, std::uint32_t depth, std::uint32_t segments);

  bool is_holding() const { return !held_.empty(); }
  // `work` may be of either type of window. Its region must live as long as the window, or until
  // the bind completes. Returns an errno value.
  int hold_bind(const ibv_send_wr& work, const std::shared_ptr<ibv_mw>& window);
  // Only while is_holding().
  void hold(const ibv_send_wr& work) { held_.append(work); }

  // Takes the completion with kProbeTag. Returns false if the bind will never be posted, so that
  // this completion must stand for it.
  bool on_probe_ended(bool succeeded);
  // Has a pair in the error state flush what is held.
  void flush();
  // Posts nothing more of its own accord.
  void shut();

 private:
  struct Held {
    ibv_send_wr work;
    std::weak_ptr<ibv_mw> window;
    std::uint32_t previous_key;
  };

  int post(ibv_send_wr work);
  int post_empty_write(std::uint64_t id, unsigned flags);
  int post_probe(std::uint64_t bind_id);
  int post_bind(const Held& bind);
  int release();
  void look();

  const Device& device_;
  transport::QueueObserver& observer_;
  ibv_qp& pair_;
  CompletionQueue& queue_;
  HeldWork<Held> held_;
  bool probing_ = false;  // for the oldest, which is then a bind
  // The program need not poll for its requests to go out.
  support::Timer next_look_;
};

}  // namespace dapl::ibverbs
