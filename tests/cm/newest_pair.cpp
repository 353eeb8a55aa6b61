#include "tests/cm/newest_pair.hpp"

#include <dlfcn.h>

// Stands in front of libibverbs.
extern "C" [[gnu::visibility("default")]] ibv_qp* ibv_create_qp(ibv_pd* pd,
                                                                ibv_qp_init_attr* qp_init_attr) {
  using namespace cm_cases;
  static const auto real =
      reinterpret_cast<decltype(&ibv_create_qp)>(dlsym(RTLD_NEXT, "ibv_create_qp"));
  ibv_qp* const pair = real(pd, qp_init_attr);
  (qp_init_attr->qp_type == IBV_QPT_UD ? newest_datagram_pair : newest_reliable_pair) = pair;
  return pair;
}
