// The calls on PZs, LMRs and RMRs. A query fills every field, whatever its mask.
#include <span>

#include "dat1/segments.hpp"

using namespace dat1;

namespace {

v2::DAT_MEM_PRIV_FLAGS privileges_to_v2(DAT_MEM_PRIV_FLAGS privileges) {
  return flags_to_v2<v2::DAT_MEM_PRIV_FLAGS>(privileges, DAT_MEM_PRIV_ALL_FLAG);
}

DAT_MEM_PRIV_FLAGS privileges_from_v2(v2::DAT_MEM_PRIV_FLAGS privileges) {
  return static_cast<DAT_MEM_PRIV_FLAGS>(privileges & v2::DAT_MEM_PRIV_ALL_FLAG);
}

// Gives `synchronise` one segment at a time, and a long one in pieces.
template <typename Synchronise>
DAT_RETURN in_pieces(const DAT_LMR_TRIPLET* segments, DAT_VLEN count, Synchronise synchronise) {
  if (segments == nullptr || count == 0) return synchronise(nullptr, count);
  for (DAT_LMR_TRIPLET rest : std::span(segments, count)) {
    do {
      DAT_LMR_TRIPLET first = rest;
      first.segment_length = std::min(rest.segment_length, kMaxLength);
      const v2::DAT_LMR_TRIPLET piece = to_v2(first);
      if (const DAT_RETURN refused = synchronise(&piece, 1)) return refused;
      rest.virtual_address += first.segment_length;
      rest.segment_length -= first.segment_length;
    } while (rest.segment_length != 0);
  }
  return DAT_SUCCESS;
}

}  // namespace

DAT_RETURN dat_pz_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE* pz) {
  return CALL_V2(dat_pz_create, ia, pz);
}

DAT_RETURN dat_pz_query(DAT_PZ_HANDLE pz, DAT_PZ_PARAM_MASK mask, DAT_PZ_PARAM* param) {
  return CALL_V2(dat_pz_query, pz, mask, param);
}

DAT_RETURN dat_pz_free(DAT_PZ_HANDLE pz) { return CALL_V2(dat_pz_free, pz); }

DAT_RETURN dat_lmr_create(DAT_IA_HANDLE ia, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION region,
                          DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
                          DAT_LMR_HANDLE* lmr, DAT_LMR_CONTEXT* lmr_context,
                          DAT_RMR_CONTEXT* rmr_context, DAT_VLEN* registered_length,
                          DAT_VADDR* registered_address) {
  constexpr int kVaTypePosition = 7;
  return without_argument(
      kVaTypePosition, CALL_V2(dat_lmr_create, ia, type, region, length, pz,
                               privileges_to_v2(privileges), v2::DAT_VA_TYPE_VA, lmr, lmr_context,
                               rmr_context, registered_length, registered_address));
}

DAT_RETURN dat_lmr_query(DAT_LMR_HANDLE lmr, DAT_LMR_PARAM_MASK /*mask*/, DAT_LMR_PARAM* param) {
  v2::DAT_LMR_PARAM found{};
  const DAT_RETURN code =
      CALL_V2(dat_lmr_query, lmr, v2::DAT_LMR_FIELD_ALL, unless_null(param, found));
  if (code != DAT_SUCCESS || param == nullptr) return code;
  param->ia_handle = found.ia_handle;
  copy_alike(param->mem_type, found.mem_type);
  copy_alike(param->region_desc, found.region_desc);
  param->length = found.length;
  param->pz_handle = found.pz_handle;
  param->mem_priv = privileges_from_v2(found.mem_priv);
  param->lmr_context = found.lmr_context;
  param->rmr_context = found.rmr_context;
  param->registered_size = found.registered_size;
  param->registered_address = found.registered_address;
  return DAT_SUCCESS;
}

DAT_RETURN dat_lmr_free(DAT_LMR_HANDLE lmr) { return CALL_V2(dat_lmr_free, lmr); }

DAT_RETURN dat_lmr_sync_rdma_read(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments,
                                  DAT_VLEN count) {
  return in_pieces(segments, count, [&](const v2::DAT_LMR_TRIPLET* pieces, DAT_VLEN number) {
    return CALL_V2(dat_lmr_sync_rdma_read, ia, pieces, number);
  });
}

DAT_RETURN dat_lmr_sync_rdma_write(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments,
                                   DAT_VLEN count) {
  return in_pieces(segments, count, [&](const v2::DAT_LMR_TRIPLET* pieces, DAT_VLEN number) {
    return CALL_V2(dat_lmr_sync_rdma_write, ia, pieces, number);
  });
}

DAT_RETURN dat_rmr_create(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE* rmr) {
  return CALL_V2(dat_rmr_create, pz, rmr);
}

// Given no LMR handle, our providers find the LMR by the range's context.
DAT_RETURN dat_rmr_bind(DAT_RMR_HANDLE rmr, const DAT_LMR_TRIPLET* range,
                        DAT_MEM_PRIV_FLAGS privileges, DAT_EP_HANDLE ep, DAT_RMR_COOKIE cookie,
                        DAT_COMPLETION_FLAGS flags, DAT_RMR_CONTEXT* rmr_context) {
  constexpr int kLmrPosition = 2;
  constexpr int kVaTypePosition = 5;
  if (range != nullptr && range->segment_length > kMaxLength) {
    return refuse(bad_argument(2), "dat_rmr_bind: the range must be shorter than 4 GiB");
  }
  const v2::DAT_LMR_TRIPLET window = range != nullptr ? to_v2(*range) : v2::DAT_LMR_TRIPLET{};
  const DAT_RETURN code = CALL_V2(dat_rmr_bind, rmr, DAT_HANDLE_NULL, unless_null(range, window),
                                  privileges_to_v2(privileges), v2::DAT_VA_TYPE_VA, ep, cookie,
                                  to_v2(flags), rmr_context);
  if (code == failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_LMR)) {
    return refuse(bad_argument(2), "dat_rmr_bind: the range's lmr_context is no live LMR");
  }
  if (code == bad_argument(kVaTypePosition)) return bad_argument(6);  // as a post numbers its flags
  return without_argument(kLmrPosition, without_argument(kVaTypePosition, code));
}

DAT_RETURN dat_rmr_query(DAT_RMR_HANDLE rmr, DAT_RMR_PARAM_MASK /*mask*/, DAT_RMR_PARAM* param) {
  v2::DAT_RMR_PARAM found{};
  const DAT_RETURN code =
      CALL_V2(dat_rmr_query, rmr, v2::DAT_RMR_FIELD_ALL, unless_null(param, found));
  if (code != DAT_SUCCESS || param == nullptr) return code;
  *param = {.ia_handle = found.ia_handle,
            .pz_handle = found.pz_handle,
            .lmr_triplet = {.lmr_context = found.lmr_triplet.lmr_context,
                            .pad = 0,
                            .virtual_address = found.lmr_triplet.virtual_address,
                            .segment_length = found.lmr_triplet.segment_length},
            .mem_priv = privileges_from_v2(found.mem_priv),
            .rmr_context = found.rmr_context};
  return DAT_SUCCESS;
}

DAT_RETURN dat_rmr_free(DAT_RMR_HANDLE rmr) { return CALL_V2(dat_rmr_free, rmr); }
