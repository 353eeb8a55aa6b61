// One port of an opened verbs device.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "dapl/providers/ibverbs/handles.hpp"

namespace dapl::ibverbs {

// Where a driver departs from what the verbs specification promises.
struct Habits {
  bool short_receive_is_operation_error = false;
  // Entering the error state flushes everything before it returns, and nothing afterwards.
  bool flushes_only_on_transition = false;
  bool omits_last_receive_event = false;
  // A window gives access to the whole of its region.
  bool ignores_window_bounds = false;
  // Resending a request repeats the binds behind it, which then fail.
  bool repeats_binds = false;
  // A receive's flags say "with invalidate" in the kernel's code, which here is IBV_WC_IP_CSUM_OK.
  bool misplaces_invalidate_flag = false;
  bool understates_message_length = false;
  // Seven resends of an unacknowledged packet mean no limit, so a dead peer goes unnoticed.
  bool resends_for_ever = false;
  // An empty transfer still needs a segment, of no bytes.
  bool needs_a_segment = false;
  bool completes_reads_late = false;
  // Deregistering a region does not wait for a packet that is being copied into it.
  bool places_after_deregistration = false;
  // A queue armed for solicited receives is never notified.
  bool misses_solicited_receives = false;
  // A query leaves the state unset, so it is whatever the kernel's heap held.
  bool omits_pair_state = false;
  // A queue fails if the kernel happens to map it at one offset, which the library takes for none.
  bool refuses_one_offset = false;
  // No thread can map or unmap memory while a region's pages are being faulted in and pinned.
  bool pins_in_one_go = false;
};

// It has a verbs context of its own, so no other user of the device takes its async events.
class Port {
 public:
  // Throws DAT_PROVIDER_NOT_FOUND, naming the devices that exist, if there is no such device.
  Port(std::string_view device, unsigned number);
  // From ia_params such as "mlx5_0 1".
  static Port from_parameters(std::string_view parameters);

  ibv_context* context() const { return context_.get(); }
  const std::shared_ptr<ibv_context>& shared_context() const { return context_; }
  std::uint8_t number() const { return number_; }
  const char* device_name() const { return ibv_get_device_name(context_->device); }
  // Such as "mlx5_0 port 1", for messages.
  std::string name() const;

  const ibv_device_attr& limits() const { return limits_; }
  const Habits& habits() const { return habits_; }
  // As of the last refresh().
  const ibv_port_attr& attributes() const { return attributes_; }
  void refresh();

  // Such as "ACTIVE" or "DOWN".
  const char* state() const;
  bool is_active() const { return attributes_.state == IBV_PORT_ACTIVE; }
  bool is_iwarp() const { return context_->device->transport_type == IBV_TRANSPORT_IWARP; }
  bool is_ethernet() const { return attributes_.link_layer == IBV_LINK_LAYER_ETHERNET; }

 private:
  std::shared_ptr<ibv_context> context_;
  Owned<ibv_cq> offset_cover_;
  std::uint8_t number_ = 0;
  ibv_device_attr limits_{};
  ibv_port_attr attributes_{};
  Habits habits_;
};

}  // namespace dapl::ibverbs
