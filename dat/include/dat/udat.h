/* The DAT 1.2 API, as inline calls to DAT 2.0. Link with -ldat or -ldat2.
 *
 * This rebuilds 1.2 source; it does not run 1.2 binaries. Only what differs from 2.0 is here: each
 * such type or call is defined as dat1_..., and a macro then gives it the 1.2 name. */
#ifndef DAT1_UDAT_H
#define DAT1_UDAT_H

#include <dat2/udat.h>

/* The most segments in one post. */
#define DAT1_MAX_SEGMENTS 64

#define DAT1_FAILURE(type, subtype) (DAT_CLASS_ERROR | (DAT_RETURN)(type) | (DAT_RETURN)(subtype))
#define DAT1_MAX_LENGTH 0xFFFFFFFFU

typedef struct dat1_lmr_triplet {
  DAT_LMR_CONTEXT lmr_context;
  DAT_UINT32 pad;
  DAT_VADDR virtual_address;
  DAT_VLEN segment_length;
} DAT1_LMR_TRIPLET;

typedef struct dat1_rmr_triplet {
  DAT_RMR_CONTEXT rmr_context;
  DAT_UINT32 pad;
  DAT_VADDR target_address;
  DAT_VLEN segment_length;
} DAT1_RMR_TRIPLET;

typedef struct dat1_rmr_param {
  DAT_IA_HANDLE ia_handle;
  DAT_PZ_HANDLE pz_handle;
  DAT1_LMR_TRIPLET lmr_triplet;
  DAT_MEM_PRIV_FLAGS mem_priv;
  DAT_RMR_CONTEXT rmr_context;
} DAT1_RMR_PARAM;

typedef struct dat1_cno_param {
  DAT_IA_HANDLE ia_handle;
  DAT_OS_WAIT_PROXY_AGENT agent;
} DAT1_CNO_PARAM;

/* Translating segments. */

static __inline__ DAT_RETURN dat1_local(DAT_COUNT count, const DAT1_LMR_TRIPLET* from,
                                        DAT_LMR_TRIPLET* to) {
  DAT_COUNT index;
  if (count > DAT1_MAX_SEGMENTS) return DAT1_FAILURE(DAT_INVALID_PARAMETER, DAT_INVALID_ARG2);
  if (count > 0 && !from) return DAT1_FAILURE(DAT_INVALID_PARAMETER, DAT_INVALID_ARG3);
  for (index = 0; index < count; ++index) {
    if (from[index].segment_length > DAT1_MAX_LENGTH)
      return DAT1_FAILURE(DAT_LENGTH_ERROR, DAT_NO_SUBTYPE);
    to[index].virtual_address = from[index].virtual_address;
    to[index].segment_length = (DAT_SEG_LENGTH)from[index].segment_length;
    to[index].lmr_context = from[index].lmr_context;
  }
  return DAT_SUCCESS;
}

/* A remote length only bounds the transfer, so a longer one than 2.0 can state is cut. */
static __inline__ const DAT_RMR_TRIPLET* dat1_remote(const DAT1_RMR_TRIPLET* from,
                                                     DAT_RMR_TRIPLET* to) {
  if (!from) return NULL;
  to->virtual_address = from->target_address;
  to->segment_length = from->segment_length > DAT1_MAX_LENGTH
                           ? DAT1_MAX_LENGTH
                           : (DAT_SEG_LENGTH)from->segment_length;
  to->rmr_context = from->rmr_context;
  return to;
}

/* Posting. */

static __inline__ DAT_RETURN dat1_ep_post_send(DAT_EP_HANDLE ep, DAT_COUNT count,
                                               DAT1_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                               DAT_COMPLETION_FLAGS flags) {
  DAT_LMR_TRIPLET local[DAT1_MAX_SEGMENTS];
  const DAT_RETURN code = dat1_local(count, segments, local);
  return code ? code : dat_ep_post_send(ep, count, local, cookie, flags);
}

static __inline__ DAT_RETURN dat1_ep_post_recv(DAT_EP_HANDLE ep, DAT_COUNT count,
                                               DAT1_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                               DAT_COMPLETION_FLAGS flags) {
  DAT_LMR_TRIPLET local[DAT1_MAX_SEGMENTS];
  const DAT_RETURN code = dat1_local(count, segments, local);
  return code ? code : dat_ep_post_recv(ep, count, local, cookie, flags);
}

static __inline__ DAT_RETURN dat1_srq_post_recv(DAT_SRQ_HANDLE srq, DAT_COUNT count,
                                                DAT1_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie) {
  DAT_LMR_TRIPLET local[DAT1_MAX_SEGMENTS];
  const DAT_RETURN code = dat1_local(count, segments, local);
  return code ? code : dat_srq_post_recv(srq, count, local, cookie);
}

static __inline__ DAT_RETURN dat1_ep_post_rdma_write(DAT_EP_HANDLE ep, DAT_COUNT count,
                                                     DAT1_LMR_TRIPLET* segments,
                                                     DAT_DTO_COOKIE cookie,
                                                     const DAT1_RMR_TRIPLET* target,
                                                     DAT_COMPLETION_FLAGS flags) {
  DAT_LMR_TRIPLET local[DAT1_MAX_SEGMENTS];
  DAT_RMR_TRIPLET remote;
  const DAT_RETURN code = dat1_local(count, segments, local);
  return code ? code
              : dat_ep_post_rdma_write(ep, count, local, cookie, dat1_remote(target, &remote),
                                       flags);
}

static __inline__ DAT_RETURN dat1_ep_post_rdma_read(DAT_EP_HANDLE ep, DAT_COUNT count,
                                                    DAT1_LMR_TRIPLET* segments,
                                                    DAT_DTO_COOKIE cookie,
                                                    const DAT1_RMR_TRIPLET* source,
                                                    DAT_COMPLETION_FLAGS flags) {
  DAT_LMR_TRIPLET local[DAT1_MAX_SEGMENTS];
  DAT_RMR_TRIPLET remote;
  const DAT_RETURN code = dat1_local(count, segments, local);
  return code
             ? code
             : dat_ep_post_rdma_read(ep, count, local, cookie, dat1_remote(source, &remote), flags);
}

/* Memory. */

static __inline__ DAT_RETURN dat1_lmr_create(DAT_IA_HANDLE ia, DAT_MEM_TYPE type,
                                             DAT_REGION_DESCRIPTION region, DAT_VLEN length,
                                             DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
                                             DAT_LMR_HANDLE* lmr, DAT_LMR_CONTEXT* lmr_context,
                                             DAT_RMR_CONTEXT* rmr_context,
                                             DAT_VLEN* registered_length,
                                             DAT_VADDR* registered_address) {
  return dat_lmr_create(ia, type, region, length, pz, privileges, DAT_VA_TYPE_VA, lmr, lmr_context,
                        rmr_context, registered_length, registered_address);
}

static __inline__ DAT_RETURN dat1_sync_each(__typeof__(dat_lmr_sync_rdma_read)* synchronise,
                                            DAT_IA_HANDLE ia, const DAT1_LMR_TRIPLET* segments,
                                            DAT_VLEN count) {
  DAT_RETURN code = DAT_SUCCESS;
  for (; count > 0; --count, ++segments) {
    DAT_LMR_TRIPLET local;
    code = dat1_local(1, segments, &local);
    if (!code) code = synchronise(ia, &local, 1);
    if (code) break;
  }
  return code;
}

static __inline__ DAT_RETURN dat1_lmr_sync_rdma_read(DAT_IA_HANDLE ia,
                                                     const DAT1_LMR_TRIPLET* segments,
                                                     DAT_VLEN count) {
  return dat1_sync_each(dat_lmr_sync_rdma_read, ia, segments, count);
}

static __inline__ DAT_RETURN dat1_lmr_sync_rdma_write(DAT_IA_HANDLE ia,
                                                      const DAT1_LMR_TRIPLET* segments,
                                                      DAT_VLEN count) {
  return dat1_sync_each(dat_lmr_sync_rdma_write, ia, segments, count);
}

/* With no LMR handle, our providers find the region by its context. */
static __inline__ DAT_RETURN dat1_rmr_bind(DAT_RMR_HANDLE rmr, const DAT1_LMR_TRIPLET* range,
                                           DAT_MEM_PRIV_FLAGS privileges, DAT_EP_HANDLE ep,
                                           DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                                           DAT_RMR_CONTEXT* rmr_context) {
  DAT_LMR_TRIPLET local;
  const DAT_RETURN code = dat1_local(1, range, &local);
  return code ? code
              : dat_rmr_bind(rmr, DAT_HANDLE_NULL, &local, privileges, DAT_VA_TYPE_VA, ep, cookie,
                             flags, rmr_context);
}

static __inline__ DAT_RETURN dat1_rmr_query(DAT_RMR_HANDLE rmr, DAT_RMR_PARAM_MASK mask,
                                            DAT1_RMR_PARAM* param) {
  DAT_RMR_PARAM found;
  const DAT_RETURN code = dat_rmr_query(rmr, mask, param ? &found : NULL);
  if (code || !param) return code;
  param->ia_handle = found.ia_handle;
  param->pz_handle = found.pz_handle;
  param->lmr_triplet.lmr_context = found.lmr_triplet.lmr_context;
  param->lmr_triplet.pad = 0;
  param->lmr_triplet.virtual_address = found.lmr_triplet.virtual_address;
  param->lmr_triplet.segment_length = found.lmr_triplet.segment_length;
  param->mem_priv = found.mem_priv;
  param->rmr_context = found.rmr_context;
  return DAT_SUCCESS;
}

/* The rest. */

static __inline__ DAT_RETURN dat1_ia_openv(DAT_NAME_PTR name, DAT_COUNT async_length,
                                           DAT_EVD_HANDLE* async_evd, DAT_IA_HANDLE* ia,
                                           DAT_UINT32 major, DAT_UINT32 minor,
                                           DAT_BOOLEAN thread_safe) {
  return dat_ia_openv(name, async_length, async_evd, ia, major == 1 ? 2 : major,
                      major == 1 ? 0 : minor, thread_safe);
}

static __inline__ DAT_RETURN dat1_cr_reject(DAT_CR_HANDLE cr) { return dat_cr_reject(cr, 0, NULL); }

static __inline__ DAT_RETURN dat1_cno_query(DAT_CNO_HANDLE cno, DAT_CNO_PARAM_MASK mask,
                                            DAT1_CNO_PARAM* param) {
  DAT_CNO_PARAM found;
  const DAT_RETURN code = dat_cno_query(cno, mask, param ? &found : NULL);
  if (code || !param) return code;
  param->ia_handle = found.ia_handle;
  param->agent =
      found.proxy_type == DAT_PROXY_TYPE_AGENT ? found.proxy.agent : DAT_OS_WAIT_PROXY_AGENT_NULL;
  return DAT_SUCCESS;
}

#undef DAT_VERSION_MAJOR
#undef DAT_VERSION_MINOR
#define DAT_VERSION_MAJOR 1
#define DAT_VERSION_MINOR 2

#define DAT_CNO_FIELD_AGENT DAT_CNO_FIELD_PROXY

#define DAT_CNO_PARAM DAT1_CNO_PARAM
#define DAT_LMR_TRIPLET DAT1_LMR_TRIPLET
#define DAT_RMR_PARAM DAT1_RMR_PARAM
#define DAT_RMR_TRIPLET DAT1_RMR_TRIPLET
#define dat_cno_param dat1_cno_param
#define dat_lmr_triplet dat1_lmr_triplet
#define dat_rmr_param dat1_rmr_param
#define dat_rmr_triplet dat1_rmr_triplet

#define dat_cno_query dat1_cno_query
#define dat_cr_reject dat1_cr_reject
#define dat_ep_post_rdma_read dat1_ep_post_rdma_read
#define dat_ep_post_rdma_write dat1_ep_post_rdma_write
#define dat_ep_post_recv dat1_ep_post_recv
#define dat_ep_post_send dat1_ep_post_send
#define dat_ia_openv dat1_ia_openv
#define dat_lmr_create dat1_lmr_create
#define dat_lmr_sync_rdma_read dat1_lmr_sync_rdma_read
#define dat_lmr_sync_rdma_write dat1_lmr_sync_rdma_write
#define dat_rmr_bind dat1_rmr_bind
#define dat_rmr_query dat1_rmr_query
#define dat_srq_post_recv dat1_srq_post_recv

#endif
