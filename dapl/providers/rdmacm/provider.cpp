// libdaplofa: the verbs data path, connected through rdma_cm.
#include <unistd.h>

#include "dapl/providers/ibverbs/device.hpp"
#include "dapl/providers/rdmacm/connection.hpp"
#include "dapl/providers/rdmacm/interface.hpp"
#include "dapl/providers/rdmacm/listener.hpp"

namespace dapl::rdmacm {
namespace {

ibverbs::Port port_of(const rdma_cm_id& id) {
  return {ibv_get_device_name(id.verbs->device), id.port_num};
}

ibverbs::InterfaceIdentity identity_of(const rdma_cm_id& id) {
  const rdma_ib_addr& address = id.route.addr.addr.ibaddr;
  return {.gid = address.sgid, .partition_key = be16toh(address.pkey)};
}

// It serves InfiniBand, but librdmacm asks it about RoCE too.
bool may_have_ibacm(const ibverbs::Port& port) {
  if (!port.is_ethernet()) return true;
  return !port.is_iwarp() &&
         (access("/run/ibacm.sock", F_OK) == 0 || access("/run/ibacm.port", F_OK) == 0);
}

Site site_of(ibverbs::Device& device, EventChannel& channel, const support::Settings& settings) {
  const auto number = [&](support::SettingName name) {
    return static_cast<int>(settings.number(name));
  };
  Site site{
      .device = device,
      .channel = channel,
      .address_lookup = {number("DAPL_CM_ARP_TIMEOUT_MS"), number("DAPL_CM_ARP_RETRY_COUNT")},
      .route_lookup = {number("DAPL_CM_ROUTE_TIMEOUT_MS"), number("DAPL_CM_ROUTE_RETRY_COUNT")},
      .type_of_service = static_cast<std::uint8_t>(number("DAPL_CM_TOS")),
      .ack_timer = std::nullopt,
      .may_have_ibacm = may_have_ibacm(device.port())};
  if (settings.is_set("DAPL_ACK_TIMER") || settings.is_held("DAPL_ACK_TIMER")) {
    site.ack_timer = device.fabric().retries().ack_timer;
  }
  return site;
}

class Device final : public ibverbs::Device, private transport::Connector, private EventHandler {
 public:
  Device(const transport::DeviceContext& context, std::unique_ptr<EventChannel>& channel,
         Interface& interface)
      : ibverbs::Device(context, port_of(*interface.anchor), identity_of(*interface.anchor)),
        channel_(std::move(channel)),
        anchor_(std::move(interface.anchor)),
        site_(site_of(*this, *channel_, context.settings)) {
    EventChannel::set_handler(*anchor_, this);
    info_.address = interface.address;
    info_.max_datagram_length = 0;
    info_.max_connect_data = kMaxConnectData;
    info_.max_accept_data = kMaxAcceptData;
    info_.max_reject_data = kMaxRejectData;
  }

  ~Device() override {
    if (!is_removed()) return;
    // The kernel may be waiting for librdmacm's own context, which that closes when it next lists
    // the devices and nothing uses this one.
    anchor_.reset();
    channel_.reset();
    support::reserve_standard_descriptors();
    if (ibv_context** const devices = rdma_get_devices(nullptr)) rdma_free_devices(devices);
  }

  transport::Connector& connector() override { return *this; }

 private:
  std::unique_ptr<transport::Listener> listen(DAT_CONN_QUAL qualifier,
                                              transport::ListenerObserver& observer) override {
    return rdmacm::listen(site_, qualifier, observer);
  }

  std::unique_ptr<transport::Connection> connect(transport::QueuePair& pair,
                                                 const transport::ConnectSpec& spec,
                                                 transport::ConnectionObserver& observer) override {
    return std::make_unique<Connection>(site_, ibverbs::QueuePair::from(pair), spec, observer);
  }

  // Not every driver tells its verbs contexts of a removal.
  void on_event(const rdma_cm_event& event) override {
    if (event.event == RDMA_CM_EVENT_DEVICE_REMOVAL) report_removal();
  }

  std::unique_ptr<EventChannel> channel_;
  Id anchor_;
  Site site_;
};

std::unique_ptr<transport::Device> open_device(const transport::DeviceContext& context) {
  auto channel = std::make_unique<EventChannel>(context.loop);
  Interface interface = find_interface(*channel, context.parameters);
  return std::make_unique<Device>(context, channel, interface);
}

}  // namespace
}  // namespace dapl::rdmacm

const dapl::transport::ProviderDescription& dapl::transport::exported_provider() {
  static constexpr ProviderDescription kCma{"CMA", declared_settings::kCma, rdmacm::open_device};
  return kCma;
}
