// Standard iWARP over the kernel's TCP: MPA (RFC 5044, 6581), DDP (RFC 5041), RDMAP (RFC 5040), and
// atomics and immediate data (RFC 7306).
#include "dapl/providers/soft/iwarp/connection.hpp"
#include "dapl/providers/soft/iwarp/listener.hpp"

namespace dapl::soft::iwarp {
namespace {

class TcpFabric final : public Fabric {
 public:
  explicit TcpFabric(const FabricContext& context) : context_(context) {}

  std::unique_ptr<transport::Listener> listen(std::uint16_t port,
                                              transport::ListenerObserver& observer) override {
    return TcpListener::open(context_, port, observer);
  }

  std::unique_ptr<transport::Connection> connect(QueuePair& pair,
                                                 const support::SocketAddress& remote,
                                                 transport::PrivateData data,
                                                 DialObserver& observer) override {
    return std::make_unique<TcpConnection>(context_, pair, remote, data, observer);
  }

 private:
  Context context_;
};

}  // namespace

std::unique_ptr<Fabric> open_fabric(const FabricContext& context) {
  return std::make_unique<TcpFabric>(context);
}

}  // namespace dapl::soft::iwarp
