// The calls on the registry and on an IA, and those that take any handle.
#include <cstring>

#include "dat1/segments.hpp"

using namespace dat1;

namespace {

void copy_ia_attributes(const v2::DAT_IA_ATTR& from, DAT_IA_ATTR& to) {
  std::memset(&to, 0, sizeof to);
  std::memcpy(to.adapter_name, from.adapter_name, sizeof to.adapter_name);
  std::memcpy(to.vendor_name, from.vendor_name, sizeof to.vendor_name);
  to.hardware_version_major = from.hardware_version_major;
  to.hardware_version_minor = from.hardware_version_minor;
  to.firmware_version_major = from.firmware_version_major;
  to.firmware_version_minor = from.firmware_version_minor;
  to.ia_address_ptr = from.ia_address_ptr;
  to.max_eps = from.max_eps;
  to.max_dto_per_ep = from.max_dto_per_ep;
  to.max_rdma_read_per_ep_in = from.max_rdma_read_per_ep_in;
  to.max_rdma_read_per_ep_out = from.max_rdma_read_per_ep_out;
  to.max_evds = from.max_evds;
  to.max_evd_qlen = from.max_evd_qlen;
  to.max_iov_segments_per_dto = std::min(from.max_iov_segments_per_dto, kMaxSegments);
  to.max_lmrs = from.max_lmrs;
  to.max_lmr_block_size = from.max_lmr_block_size;
  to.max_lmr_virtual_address = from.max_lmr_virtual_address;
  to.max_pzs = from.max_pzs;
  to.max_message_size = from.max_message_size;
  to.max_rdma_size = from.max_rdma_size;
  to.max_rmrs = from.max_rmrs;
  to.max_rmr_target_address = from.max_rmr_target_address;
  to.max_srqs = from.max_srqs;
  to.max_ep_per_srq = from.max_ep_per_srq;
  to.max_recv_per_srq = from.max_recv_per_srq;
  to.max_iov_segments_per_rdma_read = std::min(from.max_iov_segments_per_rdma_read, kMaxSegments);
  to.max_iov_segments_per_rdma_write = std::min(from.max_iov_segments_per_rdma_write, kMaxSegments);
  to.max_rdma_read_in = from.max_rdma_read_in;
  to.max_rdma_read_out = from.max_rdma_read_out;
  copy_alike(to.max_rdma_read_per_ep_in_guaranteed, from.max_rdma_read_per_ep_in_guaranteed);
  copy_alike(to.max_rdma_read_per_ep_out_guaranteed, from.max_rdma_read_per_ep_out_guaranteed);
  to.num_transport_attr = from.num_transport_attr;
  copy_alike(to.transport_attr, from.transport_attr);
  to.num_vendor_attr = from.num_vendor_attr;
  copy_alike(to.vendor_attr, from.vendor_attr);
}

// The extensions, which 1.2 cannot call, come last among the named attributes.
DAT_COUNT count_before_extensions(const v2::DAT_PROVIDER_ATTR& provider) {
  DAT_COUNT count = 0;
  while (count < provider.num_provider_specific_attr &&
         std::strcmp(provider.provider_specific_attr[count].name, "DAT_EXTENSION_INTERFACE") != 0) {
    ++count;
  }
  return count;
}

// The two begin alike, up to the fields that 2.0 added.
void copy_provider_attributes(const v2::DAT_PROVIDER_ATTR& from, DAT_PROVIDER_ATTR& to) {
  constexpr std::size_t kCommon = offsetof(DAT_PROVIDER_ATTR, num_provider_specific_attr);
  static_assert(kCommon == offsetof(v2::DAT_PROVIDER_ATTR, rdma_read_lmr_rmr_context_exposure));
  std::memset(static_cast<void*>(&to), 0, sizeof to);
  std::memcpy(static_cast<void*>(&to), &from, kCommon);
  to.dapl_version_major = DAT_VERSION_MAJOR;
  to.dapl_version_minor = DAT_VERSION_MINOR;
  to.completion_flags_supported = from_v2(from.completion_flags_supported);
  to.num_provider_specific_attr = count_before_extensions(from);
  copy_alike(to.provider_specific_attr, from.provider_specific_attr);
}

// OpenFabrics' 2.0 providers import the registry's calls without a version, so they may get these.
bool has_table_of_v2(const DAT_PROVIDER_INFO* info) {
  return info == nullptr || info->dapl_version_major >= 2;
}

DAT_RETURN refuse_provider() {
  return refuse(failure(DAT_MODEL_NOT_SUPPORTED), "only a provider of DAT 2.0 can register");
}

}  // namespace

DAT_RETURN dat_registry_list_providers(DAT_COUNT capacity, DAT_COUNT* count,
                                       DAT_PROVIDER_INFO* list[]) {
  if (count != nullptr) *count = 0;  // also without libdat2
  return CALL_V2(dats_dat1_list_providers, capacity, count, list);
}

DAT_RETURN dat_registry_add_provider(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info) {
  if (!has_table_of_v2(info)) return refuse_provider();
  return CALL_V2(dat_registry_add_provider, reinterpret_cast<const v2::DAT_PROVIDER*>(provider),
                 info);
}

DAT_RETURN dat_registry_remove_provider(const DAT_PROVIDER* provider,
                                        const DAT_PROVIDER_INFO* info) {
  if (!has_table_of_v2(info)) return refuse_provider();
  return CALL_V2(dat_registry_remove_provider, reinterpret_cast<const v2::DAT_PROVIDER*>(provider),
                 info);
}

DAT_RETURN dats_get_ia_handle(DAT_IA_HANDLE handle, DAT_IA_HANDLE* other) {
  return CALL_V2(dats_get_ia_handle, handle, other);
}

DAT_RETURN dat_ia_openv(DAT_NAME_PTR name, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd,
                        DAT_IA_HANDLE* ia, DAT_UINT32 major, DAT_UINT32 minor,
                        DAT_BOOLEAN thread_safe) {
  return CALL_V2(dats_dat1_ia_openv, name, async_length, async_evd, ia, major, minor, thread_safe);
}

DAT_RETURN dat_ia_query(DAT_IA_HANDLE ia, DAT_EVD_HANDLE* async_evd, DAT_IA_ATTR_MASK ia_mask,
                        DAT_IA_ATTR* ia_attr, DAT_PROVIDER_ATTR_MASK provider_mask,
                        DAT_PROVIDER_ATTR* provider_attr) {
  v2::DAT_IA_ATTR adapter{};
  v2::DAT_PROVIDER_ATTR provider{};
  const DAT_RETURN code =
      CALL_V2(dat_ia_query, ia, async_evd, ia_mask != 0 ? v2::kAllIaFields : 0,
              unless_null(ia_attr, adapter), v2::kAllProviderFields,
              provider_mask != 0 ? unless_null(provider_attr, provider) : &provider);
  if (code != DAT_SUCCESS) return code;
  // The RMRs of 1.2 serve a whole PZ.
  if (provider.rmr_scope_supported == v2::DAT_RMR_SCOPE_EP) adapter.max_rmrs = 0;
  if (ia_mask != 0 && ia_attr != nullptr) copy_ia_attributes(adapter, *ia_attr);
  if (provider_mask != 0 && provider_attr != nullptr) {
    copy_provider_attributes(provider, *provider_attr);
  }
  return DAT_SUCCESS;
}

DAT_RETURN dat_ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) {
  return CALL_V2(dat_ia_close, ia, flags);
}

DAT_RETURN dat_get_handle_type(DAT_HANDLE handle, DAT_HANDLE_TYPE* type) {
  v2::DAT_HANDLE_TYPE found{};
  const DAT_RETURN code = CALL_V2(dat_get_handle_type, handle, unless_null(type, found));
  if (code != DAT_SUCCESS || type == nullptr) return code;
  if (found > v2::DAT_HANDLE_TYPE_SRQ) {
    return refuse(failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1),
                  "dat_get_handle_type: the handle is of a type that only DAT 2.0 has");
  }
  copy_alike(*type, found);
  return DAT_SUCCESS;
}

DAT_RETURN dat_set_consumer_context(DAT_HANDLE handle, DAT_CONTEXT context) {
  return CALL_V2(dat_set_consumer_context, handle, context);
}

DAT_RETURN dat_get_consumer_context(DAT_HANDLE handle, DAT_CONTEXT* context) {
  return CALL_V2(dat_get_consumer_context, handle, context);
}
