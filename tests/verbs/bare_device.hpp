// A device with no core above it, for the tests that use the layer directly.
#pragma once

#include <stdexcept>

#include "dapl/providers/ibverbs/device.hpp"

namespace rig {

struct DeafObserver final : dapl::transport::DeviceObserver {
  void on_queue_pair_failed(std::uint32_t, std::string_view) override {}
  void on_shared_queue_low(const dapl::transport::SharedReceiveQueue&) override {}
  void on_shared_queue_failed(const dapl::transport::SharedReceiveQueue&,
                              std::string_view) override {}
  void on_completion_queue_failed(const dapl::transport::CompletionQueue&,
                                  std::string_view) override {}
  void on_port_lost(std::string_view) override {}
  void on_port_restored() override {}
  void count(DAT_IA_COUNTERS) override {}
};

struct BareDevice final : dapl::ibverbs::Device {
  explicit BareDevice(const dapl::transport::DeviceContext& context)
      : Device(context, dapl::ibverbs::Port::from_parameters(context.parameters)) {}
  dapl::transport::Connector& connector() override { throw std::logic_error("no connector"); }
};

}  // namespace rig
