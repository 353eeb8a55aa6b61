// How libdat2's own calls fail.
#pragma once

#include <dat2/udat.h>

#include <string_view>

namespace dat {

constexpr DAT_RETURN failure(DAT_RETURN_TYPE type, DAT_RETURN_SUBTYPE subtype = DAT_NO_SUBTYPE) {
  return DAT_CLASS_ERROR | static_cast<DAT_RETURN>(type) | static_cast<DAT_RETURN>(subtype);
}

// No entry, or no provider for it. Programs test for this code when they probe.
inline constexpr DAT_RETURN kNotFound = failure(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);

// `origin` is the entry's "FILE:LINE", or empty.
void log_failed_open(std::string_view origin, std::string_view cause);

// Meanwhile this thread's failed opens are only traced, since its caller has more to say.
class ExpectedFailure {
 public:
  explicit ExpectedFailure(bool is_expected);
  ~ExpectedFailure();
  ExpectedFailure(const ExpectedFailure&) = delete;
  ExpectedFailure& operator=(const ExpectedFailure&) = delete;

 private:
  bool outer_;
};

}  // namespace dat
