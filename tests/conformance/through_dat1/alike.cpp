// The calls of 2.0 whose arguments 1.2 takes as they are.
#include <boost/preprocessor/repetition/enum.hpp>
#include <boost/preprocessor/repetition/enum_params.hpp>
#include <tuple>

#include "tests/conformance/through_dat1/libdat.hpp"

namespace {

template <int kIndex, typename... Parameters>
std::tuple_element_t<kIndex, std::tuple<Parameters...>> parameter_of(DAT_RETURN (*)(Parameters...));

}  // namespace

#define PARAMETER(z, index, name) decltype(parameter_of<index>(name)) argument##index
#define ALIKE(name, count)                                       \
  DAT_RETURN name(BOOST_PP_ENUM(count, PARAMETER, name)) {       \
    return CALL_V1(name, BOOST_PP_ENUM_PARAMS(count, argument)); \
  }

ALIKE(dat_cno_create, 3)
ALIKE(dat_cno_free, 1)
ALIKE(dat_cno_modify_agent, 2)
ALIKE(dat_cno_wait, 3)
ALIKE(dat_cr_accept, 4)
ALIKE(dat_cr_handoff, 2)
ALIKE(dat_cr_query, 3)
ALIKE(dat_ep_connect, 8)
ALIKE(dat_ep_disconnect, 2)
ALIKE(dat_ep_dup_connect, 6)
ALIKE(dat_ep_free, 1)
ALIKE(dat_ep_get_status, 4)
ALIKE(dat_ep_recv_query, 3)
ALIKE(dat_ep_reset, 1)
ALIKE(dat_ep_set_watermark, 3)
ALIKE(dat_evd_clear_unwaitable, 1)
ALIKE(dat_evd_create, 5)
ALIKE(dat_evd_disable, 1)
ALIKE(dat_evd_enable, 1)
ALIKE(dat_evd_free, 1)
ALIKE(dat_evd_modify_cno, 2)
ALIKE(dat_evd_query, 3)
ALIKE(dat_evd_resize, 2)
ALIKE(dat_evd_set_unwaitable, 1)
ALIKE(dat_get_consumer_context, 2)
ALIKE(dat_get_handle_type, 2)
ALIKE(dat_ia_close, 2)
ALIKE(dat_lmr_free, 1)
ALIKE(dat_psp_create, 5)
ALIKE(dat_psp_create_any, 5)
ALIKE(dat_psp_free, 1)
ALIKE(dat_psp_query, 3)
ALIKE(dat_pz_create, 2)
ALIKE(dat_pz_free, 1)
ALIKE(dat_pz_query, 3)
ALIKE(dat_registry_list_providers, 3)
ALIKE(dat_rmr_create, 2)
ALIKE(dat_rmr_free, 1)
ALIKE(dat_rsp_create, 5)
ALIKE(dat_rsp_free, 1)
ALIKE(dat_rsp_query, 3)
ALIKE(dat_set_consumer_context, 2)
ALIKE(dat_srq_create, 4)
ALIKE(dat_srq_free, 1)
ALIKE(dat_srq_resize, 2)
ALIKE(dat_srq_set_lw, 2)
