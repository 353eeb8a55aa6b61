// Shows the cases the queue pairs that an IA makes for itself.
#pragma once

#include <infiniband/verbs.h>

namespace cm_cases {

inline ibv_qp* newest_datagram_pair = nullptr;
inline ibv_qp* newest_reliable_pair = nullptr;

}  // namespace cm_cases
