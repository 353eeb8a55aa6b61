#include "dapl/providers/rdmacm/channel.hpp"

#include <sys/epoll.h>

#include <array>
#include <cstring>
#include <thread>

#include "dapl/providers/ibverbs/handles.hpp"
#include "dapl/transport/error.hpp"
#include "support/inheritance.hpp"
#include "support/thread.hpp"

namespace dapl::rdmacm {
namespace {

constexpr int kEventBurst = 64;

rdma_event_channel* open_channel() {
  rdma_event_channel* const channel = rdma_create_event_channel();
  if (channel != nullptr) return channel;
  if (errno != ENODEV && errno != ENOENT) ibverbs::throw_verbs_error(errno, "open rdma_cm");
  throw Error(failure(DAT_INVALID_ADDRESS),
              "this host has no RDMA device, or the module rdma_ucm is not loaded (the IA soft-net "
              "needs neither)");
}

}  // namespace

class Channel::Lingering final : public EventHandler {
 public:
  Lingering(std::list<Lingering>& list, Id id, std::shared_ptr<ibv_qp> pair)
      : list_(list), pair_(std::move(pair)), id_(std::move(id)) {
    set_handler(*id_, this);
  }

  void on_event(const rdma_cm_event& event) override {
    if (event.event == RDMA_CM_EVENT_ESTABLISHED && rdma_disconnect(id_.get()) == 0) return;
    list_.erase(place);
  }

  std::list<Lingering>::iterator place;

 private:
  std::list<Lingering>& list_;
  std::shared_ptr<ibv_qp> pair_;
  Id id_;
};

Channel::Channel(support::EventLoop& loop)
    : channel_(open_channel()),
      watch_(std::in_place, loop, channel_->fd, EPOLLIN, [this](std::uint32_t) { take_events(); }) {
  ibverbs::make_nonblocking(channel_->fd);
  support::withhold(channel_->fd);
}

Channel::~Channel() {
  watch_.reset();
  lingering_.clear();
  if (abandoned_.empty()) return;
  struct Remains {
    decltype(channel_) channel;
    std::list<Lingering> handshakes;
  };
  try {
    const support::BlockedSignals inherited_by_the_thread;
    std::thread([](Remains /*destroyed_here*/) {},
                Remains{std::move(channel_), std::move(abandoned_)})
        .detach();
  } catch (const std::exception&) {
    // This thread has done the waiting.
  }
}

void Channel::Close::operator()(rdma_event_channel* channel) const {
  support::stop_withholding(channel->fd);
  rdma_destroy_event_channel(channel);
}

Id Channel::create_id(EventHandler* handler, rdma_port_space space) {
  rdma_cm_id* id = nullptr;
  ibverbs::check(rdma_create_id(channel_.get(), &id, handler, space), "create an rdma_cm id");
  return Id(id);
}

void Channel::linger(Id id) { keep(lingering_, std::move(id), nullptr); }

void Channel::abandon(Id id, std::shared_ptr<ibv_qp> pair) {
  keep(abandoned_, std::move(id), std::move(pair));
}

void Channel::keep(std::list<Lingering>& list, Id id, std::shared_ptr<ibv_qp> pair) {
  try {
    Lingering& entry = list.emplace_front(list, std::move(id), std::move(pair));
    entry.place = list.begin();
  } catch (const std::bad_alloc&) {
    // Destroying the id ends it too, but without resends, and on iWARP it may wait for the peer.
  }
}

void Channel::take_events() {
  rdma_cm_event* original = nullptr;
  for (int taken = 0; taken < kEventBurst; ++taken) {
    if (rdma_get_cm_event(channel_.get(), &original) != 0) return;
    // Destroying an id waits until its events are acknowledged, and that frees them.
    rdma_cm_event event = *original;
    std::array<std::byte, UINT8_MAX> data;
    rdma_conn_param& details = event.param.conn;
    if (details.private_data == nullptr) details.private_data_len = 0;
    if (details.private_data_len > 0) {
      std::memcpy(data.data(), details.private_data, details.private_data_len);
    }
    details.private_data = data.data();
    rdma_ack_cm_event(original);

    const rdma_cm_id* const subject = event.listen_id != nullptr ? event.listen_id : event.id;
    if (auto* const handler = static_cast<EventHandler*>(subject->context))
      handler->on_event(event);
  }
}

}  // namespace dapl::rdmacm
