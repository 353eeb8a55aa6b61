// Return codes: libdat2's as DAT 1.2 numbers them, and this library's own.
#pragma once

#include "dat1/interfaces.hpp"

namespace dat1 {

constexpr DAT_RETURN failure(DAT_RETURN_TYPE type, DAT_RETURN_SUBTYPE subtype = DAT_NO_SUBTYPE) {
  return DAT_CLASS_ERROR | static_cast<DAT_RETURN>(type) | static_cast<DAT_RETURN>(subtype);
}

// `position` counts from 1.
constexpr DAT_RETURN bad_argument(int position) {
  return failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG1) + static_cast<DAT_RETURN>(position - 1);
}

DAT_RETURN failure_from_v2(DAT_RETURN code);

inline DAT_RETURN code_from_v2(DAT_RETURN code) {
  // An empty queue is the usual answer to a poll.
  return code == DAT_SUCCESS || code == DAT_QUEUE_EMPTY ? code : failure_from_v2(code);
}

// For a call whose 2.0 form has one more argument, at `position`.
DAT_RETURN without_argument(int position, DAT_RETURN code);

// Gives `code`. The cause is logged as libdat2 would log it, by DAT_DBG_TYPE and DAT_DBG_DEST.
[[gnu::cold]] DAT_RETURN refuse(DAT_RETURN code, const char* cause);

// Has this library's log follow those settings.
void configure_logging();

}  // namespace dat1
