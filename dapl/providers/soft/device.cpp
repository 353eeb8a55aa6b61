// The software device: what libdaplosoft.so.2 gives the core.
#include <system_error>

#include "dapl/providers/soft/address.hpp"
#include "dapl/providers/soft/connector.hpp"
#include "dapl/providers/soft/datagram/pair.hpp"
#include "dapl/providers/soft/datagram/resolver.hpp"
#include "dapl/providers/soft/queue_pair.hpp"
#include "dapl/providers/soft/tls/credentials.hpp"

namespace dapl::soft {
namespace {

constexpr std::uint32_t kMaxQueuePairs = 65536;

std::string gid_of(const support::SocketAddress& address) {
  std::array<std::uint16_t, 8> groups{};
  std::memcpy(groups.data(), datagram::gid_of(address).data(), sizeof groups);
  std::string gid;
  for (const std::uint16_t group : groups) gid += support::text(":{:04x}", ntohs(group));
  return gid.substr(1);
}

transport::DeviceInfo describe_device(const support::SocketAddress& address) {
  transport::DeviceInfo info;
  info.name = "soft";
  info.vendor = "opendat";
  info.address = address;
  const std::string gid = gid_of(address);
  info.port_attributes = {{"DAT_IB_NODE_GUID", gid.substr(gid.size() / 2 + 1)},
                          {"DAT_IB_GID", gid},
                          {"DAT_IB_TRANSPORT_MTU", support::text("{}", datagram::kMaxPayload)},
                          {"DAT_IB_PORT_STATUS", "ACTIVE"},
                          {"DAT_IB_PORT_NUMBER", "1"}};
  info.max_domains = 65536;
  // A window takes two keys, and a third while a bind is posted.
  info.max_regions = KeyTable::kMaxKeys / 2;
  info.max_windows = KeyTable::kMaxKeys / 8;
  info.max_region_length = std::uint64_t{1} << 47;
  info.max_completion_queues = 2 * kMaxQueuePairs;
  info.max_queue_pairs = kMaxQueuePairs;
  info.max_queue_depth = 65536;
  info.max_segments = info.max_read_segments = transport::kMaxSegments;
  info.max_reads_in = info.max_reads_out = 128;
  info.max_message_length = 1U << 31;
  info.max_datagram_length = datagram::kMaxPayload;
  info.has_datagram_hub = true;
  info.max_shared_queues = 65536;
  info.max_shared_queue_depth = 1U << 20;
  info.max_shared_queue_segments = transport::kMaxSegments;
  info.max_connect_data = info.max_accept_data = info.max_reject_data = kPrivateDataLimit;
  info.atomics = info.immediate_data = true;
  info.domain_windows = info.endpoint_windows = info.zero_based = true;
  return info;
}

// Returns how many calls earn one, or 0 if there are none.
std::uint32_t prepare_for_loans(const support::Settings& settings) {
  const auto calls = static_cast<std::uint32_t>(settings.number("DAPL_SOFT_LOCK_LOAN"));
  return calls != 0 && support::Lock::prepare_for_loans() ? calls : 0;
}

class Device final : public transport::Device {
 public:
  Device(const transport::DeviceContext& context, const AdapterAddress& adapter)
      : info_(describe_device(adapter.address)),
        credentials_(tls::load_credentials(context.settings)),
        calls_for_a_loan_(prepare_for_loans(context.settings)),
        memory_(context.loop.lock()),
        groups_(memory_.keys, std::chrono::microseconds(context.settings.number("DAPL_SPIN_US"))),
        connector_({context.loop, context.settings, context.observer, groups_, info_.address,
                    credentials_.get()},
                   memory_, adapter.stands_for_host),
        resolver_(connector_) {
    if (credentials_) info_.port_attributes.emplace_back("DAT_SOFT_SHARED_KEY", "TRUE");
    if (context.settings.number("DAPL_SOFT_MULTIPATH") != 0) {
      info_.port_attributes.emplace_back("DAT_SOFT_MULTIPATH", "TRUE");
    }
    if (context.settings.number("DAPL_SOFT_SHARE_PAGES") != 0) share_pages(context.loop);
  }

  ~Device() override {
    if (memory_.shared_pages) memory_.shared_pages->close();
  }

  const transport::DeviceInfo& info() const override { return info_; }
  transport::Connector& connector() override { return resolver_; }

  std::unique_ptr<transport::ProtectionDomain> create_domain() override {
    return std::make_unique<Domain>(memory_);
  }
  std::unique_ptr<transport::Group> create_group(const support::Strand& strand) override {
    const support::Joined joined(strand.lock());
    strand.lock().allow_loans(calls_for_a_loan_);
    return std::make_unique<Group>(groups_, strand);
  }
  std::unique_ptr<transport::CompletionQueue> create_completion_queue(
      transport::Group* group, transport::QueueObserver& /*observer*/) override {
    return std::make_unique<CompletionQueue>(static_cast<Group&>(*group));
  }
  std::unique_ptr<transport::SharedReceiveQueue> create_shared_queue(
      const transport::SharedQueueSpec& spec) override {
    return std::make_unique<SharedQueue>(spec);
  }
  std::unique_ptr<transport::QueuePair> create_queue_pair(
      const transport::QueuePairSpec& spec) override {
    if (spec.datagram) return std::make_unique<datagram::Pair>(*hub_, spec, ++last_pair_);
    return std::make_unique<QueuePair>(spec, ++last_pair_);
  }
  std::unique_ptr<transport::DatagramHub> create_datagram_hub(
      transport::Group* group, transport::QueueObserver& observer) override {
    auto hub = std::make_unique<datagram::Hub>(static_cast<Group&>(*group), observer, memory_,
                                               connector_, info_.address);
    hub_ = hub.get();
    return hub;
  }

 private:
  // Peers find the pages through the key table.
  void share_pages(support::EventLoop& loop) {
    try {
      if (memory_.keys.published()) memory_.shared_pages.emplace(memory_, groups_, loop);
    } catch (const std::system_error& error) {
      support::log_trace("no pages are shared: {}", error.what());
    }
  }

  transport::DeviceInfo info_;
  std::unique_ptr<tls::Credentials> credentials_;
  std::uint32_t calls_for_a_loan_;
  Memory memory_;
  Groups groups_;
  Connector connector_;
  datagram::Resolver resolver_;
  datagram::Hub* hub_ = nullptr;  // the core's
  std::uint32_t last_pair_ = 0;
};

std::unique_ptr<transport::Device> open_device(const transport::DeviceContext& context) {
  return std::make_unique<Device>(context, find_address(context.parameters, context.settings));
}

}  // namespace
}  // namespace dapl::soft

const dapl::transport::ProviderDescription& dapl::transport::exported_provider() {
  static constexpr ProviderDescription kSoft{"SOFT", declared_settings::kSoft, soft::open_device};
  return kSoft;
}
