// The rdma_cm event channel of one IA, and the ids that report to it.
#pragma once

#include <rdma/rdma_cma.h>

#include <list>
#include <memory>
#include <optional>

#include "support/event_loop.hpp"

namespace dapl::rdmacm {

struct DestroyId {
  void operator()(rdma_cm_id* id) const { rdma_destroy_id(id); }
};
using Id = std::unique_ptr<rdma_cm_id, DestroyId>;

class EventHandler {
 public:
  // The event is a copy, so the handler may destroy its id. A connection request goes to the
  // listener's handler, which then owns the new id.
  virtual void on_event(const rdma_cm_event& event) = 0;

 protected:
  ~EventHandler() = default;
};

class Channel {
 public:
  // Throws if the host has no RDMA device.
  explicit Channel(support::EventLoop& loop);
  ~Channel();
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  // Without a handler, its events are dropped.
  Id create_id(EventHandler* handler, rdma_port_space space = RDMA_PS_TCP);
  static void set_handler(rdma_cm_id& id, EventHandler* handler) { id.context = handler; }

  // Keeps an id that awaits the peer until that answers or the kernel gives up, then ends it.
  void linger(Id id);
  // Likewise for an iWARP handshake, whose id cannot be destroyed before then without waiting.
  // `pair`, if any, is kept as long. Those that outlast the channel get a thread to wait for them.
  void abandon(Id id, std::shared_ptr<ibv_qp> pair);

 private:
  class Lingering;

  struct Close {
    void operator()(rdma_event_channel* channel) const;
  };

  static void keep(std::list<Lingering>& list, Id id, std::shared_ptr<ibv_qp> pair);
  void take_events();

  std::unique_ptr<rdma_event_channel, Close> channel_;
  std::list<Lingering> lingering_;
  std::list<Lingering> abandoned_;
  std::optional<support::Watch> watch_;
};

}  // namespace dapl::rdmacm
