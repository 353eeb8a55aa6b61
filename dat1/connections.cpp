// The calls that listen, connect and answer.
#include "dat1/libdat2.hpp"

DAT_RETURN dat_ep_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_CONN_QUAL qualifier,
                          DAT_TIMEOUT timeout, DAT_COUNT data_size, DAT_PVOID data, DAT_QOS qos,
                          DAT_CONNECT_FLAGS flags) {
  return CALL_V2(dat_ep_connect, ep, address, qualifier, timeout, data_size, data, qos, flags);
}

DAT_RETURN dat_ep_dup_connect(DAT_EP_HANDLE ep, DAT_EP_HANDLE connected_ep, DAT_TIMEOUT timeout,
                              DAT_COUNT data_size, DAT_PVOID data, DAT_QOS qos) {
  return CALL_V2(dat_ep_dup_connect, ep, connected_ep, timeout, data_size, data, qos);
}

DAT_RETURN dat_ep_disconnect(DAT_EP_HANDLE ep, DAT_CLOSE_FLAGS flags) {
  return CALL_V2(dat_ep_disconnect, ep, flags);
}

DAT_RETURN dat_psp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE evd,
                          DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* psp) {
  return CALL_V2(dat_psp_create, ia, qualifier, evd, flags, psp);
}

DAT_RETURN dat_psp_create_any(DAT_IA_HANDLE ia, DAT_CONN_QUAL* qualifier, DAT_EVD_HANDLE evd,
                              DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* psp) {
  return CALL_V2(dat_psp_create_any, ia, qualifier, evd, flags, psp);
}

DAT_RETURN dat_psp_query(DAT_PSP_HANDLE psp, DAT_PSP_PARAM_MASK mask, DAT_PSP_PARAM* param) {
  return CALL_V2(dat_psp_query, psp, mask, param);
}

DAT_RETURN dat_psp_free(DAT_PSP_HANDLE psp) { return CALL_V2(dat_psp_free, psp); }

DAT_RETURN dat_rsp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EP_HANDLE ep,
                          DAT_EVD_HANDLE evd, DAT_RSP_HANDLE* rsp) {
  return CALL_V2(dat_rsp_create, ia, qualifier, ep, evd, rsp);
}

DAT_RETURN dat_rsp_query(DAT_RSP_HANDLE rsp, DAT_RSP_PARAM_MASK mask, DAT_RSP_PARAM* param) {
  return CALL_V2(dat_rsp_query, rsp, mask, param);
}

DAT_RETURN dat_rsp_free(DAT_RSP_HANDLE rsp) { return CALL_V2(dat_rsp_free, rsp); }

DAT_RETURN dat_cr_query(DAT_CR_HANDLE cr, DAT_CR_PARAM_MASK mask, DAT_CR_PARAM* param) {
  return CALL_V2(dat_cr_query, cr, mask, param);
}

DAT_RETURN dat_cr_accept(DAT_CR_HANDLE cr, DAT_EP_HANDLE ep, DAT_COUNT data_size, DAT_PVOID data) {
  return CALL_V2(dat_cr_accept, cr, ep, data_size, data);
}

DAT_RETURN dat_cr_reject(DAT_CR_HANDLE cr) { return CALL_V2(dat_cr_reject, cr, 0, DAT_PVOID{}); }

DAT_RETURN dat_cr_handoff(DAT_CR_HANDLE cr, DAT_CONN_QUAL qualifier) {
  return CALL_V2(dat_cr_handoff, cr, qualifier);
}
