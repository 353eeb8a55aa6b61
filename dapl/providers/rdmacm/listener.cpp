#include "dapl/providers/rdmacm/listener.hpp"

#include <vector>

#include "dapl/providers/rdmacm/ports.hpp"

namespace dapl::rdmacm {
namespace {

// The kernel lowers it to net.rdma_ucm.max_backlog. The program's own backlog is the core's matter.
constexpr int kKernelBacklog = 65536;

class Listener final : public transport::Listener, private EventHandler {
 public:
  Listener(const Site& site, transport::ListenerObserver& observer)
      : site_(site), observer_(observer) {}

  // Returns an errno value.
  int add_port(std::uint16_t port) {
    Id id = site_.create_id(*this);
    support::SocketAddress address = site_.device.info().address.with_port(port);
    if (rdma_bind_addr(id.get(), address.get()) != 0 ||
        rdma_listen(id.get(), kKernelBacklog) != 0) {
      return errno;
    }
    ids_.push_back(std::move(id));
    return 0;
  }

 private:
  void on_event(const rdma_cm_event& event) override {
    if (event.event != RDMA_CM_EVENT_CONNECT_REQUEST) return;
    const rdma_conn_param& details = event.param.conn;
    transport::IncomingRequest request{
        .connection = std::make_unique<Connection>(site_, site_.channel.adopt(event.id), details),
        .data = data_of(details),
        .datagram = false};
    observer_.on_request(request);
  }

  const Site& site_;
  transport::ListenerObserver& observer_;
  std::vector<Id> ids_;
};

}  // namespace

std::unique_ptr<transport::Listener> listen(const Site& site, DAT_CONN_QUAL qualifier,
                                            transport::ListenerObserver& observer) {
  const Ports ports = ports_of(qualifier);
  auto listener = std::make_unique<Listener>(site, observer);
  int error = listener->add_port(ports.open);
  if (error == 0 && ports.privileged) {
    error = listener->add_port(*ports.privileged);
    if (error == EACCES) error = 0;
  }
  // The second means that a listener on the wildcard address has the port.
  if (error == EADDRINUSE || error == EADDRNOTAVAIL) return nullptr;
  ibverbs::check(error, support::text("listen on {}", site.device.info().address.host()));
  return listener;
}

}  // namespace dapl::rdmacm
