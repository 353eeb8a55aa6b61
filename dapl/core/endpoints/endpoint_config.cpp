#include "dapl/core/endpoints/endpoint_config.hpp"

#include <algorithm>

#include "dapl/core/endpoints/datagram_group.hpp"
#include "dapl/core/endpoints/srq.hpp"
#include "dapl/core/events/evd.hpp"
#include "dapl/core/memory/pz.hpp"

namespace dapl {
namespace {

constexpr std::uint32_t kDefaultDepth = 16;
constexpr std::uint32_t kDefaultSegments = 4;
constexpr std::uint32_t kDefaultReads = 4;
constexpr std::uint32_t kDefaultLength = 1U << 31;

DAT_COUNT capped(std::uint32_t wanted, std::uint32_t limit) {
  return static_cast<DAT_COUNT>(std::min(wanted, limit));
}

std::uint32_t at_least_one(DAT_COUNT count) {
  return static_cast<std::uint32_t>(std::max(count, 1));
}

Evd* evd_for(Ia& ia, DAT_EVD_HANDLE handle, unsigned streams, DAT_RETURN_SUBTYPE subtype,
             const char* otherwise) {
  Evd* evd = ia.objects().get_optional<Evd>(handle, subtype);
  require(evd == nullptr || evd->takes(streams), failure(DAT_INVALID_HANDLE, subtype), otherwise);
  return evd;
}

void require_count(const char* name, DAT_COUNT value, std::uint32_t limit, DAT_RETURN invalid) {
  if (static_cast<std::uint32_t>(value) > limit) {
    throw Error(invalid, "{} must be from 0 to {} on this IA, not {}", name, limit, value);
  }
}

void require_depth(const char* name, DAT_COUNT depth, const Evd* evd, std::uint32_t limit,
                   DAT_RETURN invalid) {
  require_count(name, depth, limit, invalid);
  if ((depth == 0) != (evd == nullptr)) {
    throw Error(invalid, "{} is {}, but it must be 0 exactly when that queue has no EVD", name,
                depth);
  }
}

// A queue that gains or loses its EVD keeps a depth that suits it.
void follow_evd(DAT_COUNT& depth, const Evd* evd) {
  if (evd == nullptr) {
    depth = 0;
  } else if (depth == 0) {
    depth = kDefaultDepth;
  }
}

}  // namespace

void EndpointConfig::set_receive_evd(Ia& ia, DAT_EVD_HANDLE handle) {
  receive_evd = evd_for(ia, handle, DAT_EVD_DTO_FLAG, DAT_INVALID_HANDLE_EVD_RECV,
                        "the receive EVD lacks DAT_EVD_DTO_FLAG");
}

void EndpointConfig::set_request_evd(Ia& ia, DAT_EVD_HANDLE handle) {
  request_evd = evd_for(ia, handle, DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG,
                        DAT_INVALID_HANDLE_EVD_REQUEST, "the request EVD lacks DAT_EVD_DTO_FLAG");
}

void EndpointConfig::set_connect_evd(Ia& ia, DAT_EVD_HANDLE handle) {
  connect_evd = evd_for(ia, handle, DAT_EVD_CONNECTION_FLAG, DAT_INVALID_HANDLE_EVD_CONN,
                        "the connect EVD lacks DAT_EVD_CONNECTION_FLAG");
}

void EndpointConfig::use_default_attributes(const transport::DeviceInfo& device) {
  attributes = {};
  attributes.max_message_size = std::min(kDefaultLength, device.max_message_length);
  attributes.max_rdma_size = attributes.max_message_size;
  attributes.recv_completion_flags = DAT_COMPLETION_EVD_THRESHOLD_FLAG;
  attributes.request_completion_flags = DAT_COMPLETION_EVD_THRESHOLD_FLAG;
  follow_evd(attributes.max_recv_dtos, receive_evd);
  follow_evd(attributes.max_request_dtos, request_evd);
  attributes.max_recv_iov = capped(kDefaultSegments, device.max_segments);
  attributes.max_request_iov = attributes.max_recv_iov;
  attributes.max_rdma_read_in = capped(kDefaultReads, device.max_reads_in);
  attributes.max_rdma_read_out = capped(kDefaultReads, device.max_reads_out);
}

void EndpointConfig::modify(Ia& ia, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM& from) {
  if ((mask & DAT_EP_FIELD_PZ_HANDLE) != 0)
    pz = ia.objects().get_optional<Pz>(from.pz_handle, DAT_INVALID_HANDLE_PZ);
  if ((mask & DAT_EP_FIELD_RECV_EVD_HANDLE) != 0) {
    set_receive_evd(ia, from.recv_evd_handle);
    follow_evd(attributes.max_recv_dtos, receive_evd);
  }
  if ((mask & DAT_EP_FIELD_REQUEST_EVD_HANDLE) != 0) {
    set_request_evd(ia, from.request_evd_handle);
    follow_evd(attributes.max_request_dtos, request_evd);
  }
  if ((mask & DAT_EP_FIELD_CONNECT_EVD_HANDLE) != 0) set_connect_evd(ia, from.connect_evd_handle);

  const auto take = [&](DAT_EP_PARAM_MASK field, auto member) {
    if ((mask & field) != 0) attributes.*member = from.ep_attr.*member;
  };
  take(DAT_EP_FIELD_EP_ATTR_SERVICE_TYPE, &DAT_EP_ATTR::service_type);
  take(DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE, &DAT_EP_ATTR::max_message_size);
  take(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_SIZE, &DAT_EP_ATTR::max_rdma_size);
  take(DAT_EP_FIELD_EP_ATTR_QOS, &DAT_EP_ATTR::qos);
  take(DAT_EP_FIELD_EP_ATTR_RECV_COMPLETION_FLAGS, &DAT_EP_ATTR::recv_completion_flags);
  take(DAT_EP_FIELD_EP_ATTR_REQUEST_COMPLETION_FLAGS, &DAT_EP_ATTR::request_completion_flags);
  take(DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &DAT_EP_ATTR::max_recv_dtos);
  take(DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_DTOS, &DAT_EP_ATTR::max_request_dtos);
  take(DAT_EP_FIELD_EP_ATTR_MAX_RECV_IOV, &DAT_EP_ATTR::max_recv_iov);
  take(DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_IOV, &DAT_EP_ATTR::max_request_iov);
  take(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IN, &DAT_EP_ATTR::max_rdma_read_in);
  take(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_OUT, &DAT_EP_ATTR::max_rdma_read_out);
  take(DAT_EP_FIELD_EP_ATTR_SRQ_SOFT_HW, &DAT_EP_ATTR::srq_soft_hw);
  take(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IOV, &DAT_EP_ATTR::max_rdma_read_iov);
  take(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_WRITE_IOV, &DAT_EP_ATTR::max_rdma_write_iov);
}

// The message and RDMA sizes are not checked here or enforced later: real programs set them to 0,
// or exceed them. A post is measured against the device's limit.
void EndpointConfig::validate(const transport::DeviceInfo& device, DAT_RETURN invalid) {
  if (datagram()) {
    require(device.max_datagram_length != 0, failure(DAT_MODEL_NOT_SUPPORTED),
            "this provider has no datagram endpoints; scm, ucm and soft do");
    if (attributes.max_message_size > device.max_datagram_length) {
      throw Error(invalid,
                  "max_message_size is {}, but a datagram holds at most the path MTU of {}",
                  attributes.max_message_size, device.max_datagram_length);
    }
  } else {
    require(attributes.service_type == DAT_SERVICE_TYPE_RC, invalid, "unknown service_type");
  }
  const auto receive_flags = static_cast<unsigned>(attributes.recv_completion_flags);
  const auto request_flags = static_cast<unsigned>(attributes.request_completion_flags);
  require(((receive_flags | request_flags) & ~kAllCompletionFlags) == 0, invalid,
          "unknown completion flags");
  require((receive_flags & DAT_COMPLETION_SUPPRESS_FLAG) == 0, invalid,
          "a receive's completion cannot be suppressed");

  const std::uint32_t max_depth = device.max_queue_depth - transport::kSpareRequests;
  if (srq == nullptr) {
    require_depth("max_recv_dtos", attributes.max_recv_dtos, receive_evd, max_depth, invalid);
    require_count("max_recv_iov", attributes.max_recv_iov, device.max_segments, invalid);
  } else {
    require(receive_evd != nullptr, failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EVD_RECV),
            "an EP with an SRQ needs a receive EVD");
  }
  require_depth("max_request_dtos", attributes.max_request_dtos, request_evd, max_depth, invalid);
  require_count("max_request_iov", attributes.max_request_iov, device.max_segments, invalid);
  require_count("max_rdma_read_in", attributes.max_rdma_read_in, device.max_reads_in, invalid);
  require_count("max_rdma_read_out", attributes.max_rdma_read_out, device.max_reads_out, invalid);

  // Programs from before DAT 2.0 leave these unset.
  attributes.max_rdma_read_iov =
      std::clamp(attributes.max_rdma_read_iov, 0, static_cast<int>(device.max_read_segments));
  attributes.max_rdma_write_iov =
      std::clamp(attributes.max_rdma_write_iov, 0, static_cast<int>(device.max_segments));
  attributes.ep_transport_specific_count = attributes.ep_provider_specific_count = 0;
  attributes.ep_transport_specific = attributes.ep_provider_specific = nullptr;
}

std::uint32_t EndpointConfig::receive_depth() const {
  return srq != nullptr ? 0 : static_cast<std::uint32_t>(attributes.max_recv_dtos);
}

std::uint32_t EndpointConfig::request_depth() const {
  return static_cast<std::uint32_t>(attributes.max_request_dtos);
}

std::uint32_t EndpointConfig::receive_segments() const {
  return srq != nullptr ? 1 : at_least_one(attributes.max_recv_iov);
}

std::uint32_t EndpointConfig::request_segments() const {
  return at_least_one(std::max(
      {attributes.max_request_iov, attributes.max_rdma_read_iov, attributes.max_rdma_write_iov}));
}

const Member* EndpointConfig::unite(Ia& ia) const {
  Member* const hub = datagram() ? DatagramGroup::of(ia) : nullptr;
  Member* first = nullptr;
  for (Member* member : std::initializer_list<Member*>{receive_evd, request_evd, srq, hub}) {
    if (first == nullptr) first = member;
    if (member != nullptr) first->merge_with(*member, ia.device());
  }
  return first;
}

// A side with no EVD has no work, so any queue will do for it.
transport::QueuePairSpec EndpointConfig::queue_pair_spec(
    const transport::DeviceInfo& device) const {
  const auto queue_of = [](const Evd* evd, const Evd* other) {
    if (evd == nullptr) evd = other;
    return evd != nullptr ? evd->queue() : nullptr;
  };
  return {.observer = nullptr,
          .domain = &pz->domain(),
          .request_queue = queue_of(request_evd, receive_evd),
          .receive_queue = queue_of(receive_evd, request_evd),
          .shared_queue = srq != nullptr ? &srq->queue() : nullptr,
          .datagram = datagram(),
          .request_depth = request_depth() + transport::kSpareRequests,
          .receive_depth = receive_depth(),
          .request_segments = request_segments(),
          .receive_segments = receive_segments(),
          .reads_in = std::min(at_least_one(attributes.max_rdma_read_in), device.max_reads_in),
          .reads_out = std::min(at_least_one(attributes.max_rdma_read_out), device.max_reads_out)};
}

}  // namespace dapl
