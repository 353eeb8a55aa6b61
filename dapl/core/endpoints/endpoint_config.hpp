// What an endpoint is made of, and the rules for it.
#pragma once

#include "dapl/core/objects/ia.hpp"

namespace dapl {

class Evd;
class Member;
class Pz;
class Srq;

// Any of the objects may be null.
struct EndpointConfig {
  Pz* pz = nullptr;
  Evd* receive_evd = nullptr;
  Evd* request_evd = nullptr;
  Evd* connect_evd = nullptr;
  Srq* srq = nullptr;
  DAT_EP_ATTR attributes{};

  // Each checks that the EVD takes the stream.
  void set_receive_evd(Ia& ia, DAT_EVD_HANDLE handle);
  void set_request_evd(Ia& ia, DAT_EVD_HANDLE handle);
  void set_connect_evd(Ia& ia, DAT_EVD_HANDLE handle);

  void use_default_attributes(const transport::DeviceInfo& device);
  // Takes the fields that dat_ep_modify's `mask` names.
  void modify(Ia& ia, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM& from);
  // Throws `invalid` for attributes that the device cannot meet, and tidies those that mean
  // nothing.
  void validate(const transport::DeviceInfo& device, DAT_RETURN invalid);

  bool datagram() const {
    return attributes.service_type == static_cast<DAT_SERVICE_TYPE>(DAT_IB_SERVICE_TYPE_UD);
  }
  std::uint32_t receive_depth() const;
  std::uint32_t request_depth() const;
  std::uint32_t receive_segments() const;
  std::uint32_t request_segments() const;
  // All but the observer, and the queues where it has no EVD at all.
  transport::QueuePairSpec queue_pair_spec(const transport::DeviceInfo& device) const;
  // Makes one group of what the endpoint feeds and draws on, and returns a member of it, or null.
  const Member* unite(Ia& ia) const;
};

}  // namespace dapl
