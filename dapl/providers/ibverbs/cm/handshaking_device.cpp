#include "dapl/providers/ibverbs/cm/handshaking_device.hpp"

#include "dapl/providers/ibverbs/cm/handshake.hpp"

namespace dapl::ibverbs::cm {
namespace {

Port port_without_iwarp(std::string_view parameters) {
  Port port = Port::from_parameters(parameters);
  if (port.is_iwarp()) {
    throw Error(failure(DAT_PROVIDER_NOT_FOUND),
                "{} is an iWARP device, which connects only through rdma_cm: use an entry with "
                "libdaplofa.so.2 and its interface",
                port.device_name());
  }
  return port;
}

}  // namespace

HandshakingDevice::HandshakingDevice(const transport::DeviceContext& context)
    : Device(context, port_without_iwarp(context.parameters)) {
  info_.max_connect_data = info_.max_accept_data = info_.max_reject_data = kMaxData;
}

std::unique_ptr<transport::Listener> HandshakingDevice::listen(DAT_CONN_QUAL qualifier,
                                                               transport::ListenerObserver& core) {
  return open_listener(qualifier,
                       [this, &core](std::unique_ptr<HandshakeLine> line, const Message& request) {
                         Handshake::offer(*this, std::move(line), request, core);
                       });
}

std::unique_ptr<transport::Connection> HandshakingDevice::connect(
    transport::QueuePair& pair, const transport::ConnectSpec& spec,
    transport::ConnectionObserver& core) {
  return Handshake::start(*this, open_line(spec), pair, spec.data, core);
}

}  // namespace dapl::ibverbs::cm
