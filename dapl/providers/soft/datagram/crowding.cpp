#include "dapl/providers/soft/datagram/crowding.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <climits>
#include <system_error>

namespace dapl::soft::datagram {
namespace {

constexpr double kCrowded = 1.0 / 2;
constexpr double kOverfull = 5.0 / 8;
constexpr std::chrono::milliseconds kLongestPause{100};
constexpr rlim_t kSamples = 128;

rlim_t descriptor_limit() {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? std::min<rlim_t>(limit.rlim_cur, INT_MAX)
                                               : INT_MAX;
}

// From 0 to 1. The kernel fills the table from its start, so a sample errs only by the gaps.
double share_in_use() {
  const rlim_t limit = descriptor_limit();
  const rlim_t samples = std::clamp<rlim_t>(limit, 1, kSamples);
  unsigned open = 0;
  for (rlim_t each = 0; each < samples; ++each) {
    open += fcntl(static_cast<int>(each * limit / samples), F_GETFD) >= 0 ? 1U : 0U;
  }
  return open / static_cast<double>(samples);
}

}  // namespace

Crowding measure_crowding() {
  const double share = share_in_use();
  if (share < kCrowded) return Crowding::Roomy;
  return share < kOverfull ? Crowding::Crowded : Crowding::Overfull;
}

std::chrono::microseconds pause_between_calls() {
  const double excess = std::max(share_in_use() - kOverfull, 0.0) / (1 - kOverfull);
  return std::chrono::duration_cast<std::chrono::microseconds>(excess * excess * kLongestPause);
}

std::size_t count_excess_descriptors() {
  const double excess = std::max(share_in_use() - kCrowded, 0.0);
  return static_cast<std::size_t>(excess * static_cast<double>(descriptor_limit()));
}

std::size_t few_handshakes() { return std::clamp<rlim_t>(descriptor_limit() / 64, 2, 16); }

std::size_t fewest_carriers() { return descriptor_limit() / 32; }

bool is_lack_of_descriptors(const std::exception& error) {
  const auto* failed = dynamic_cast<const std::system_error*>(&error);
  return failed != nullptr &&
         (failed->code().value() == EMFILE || failed->code().value() == ENFILE);
}

}  // namespace dapl::soft::datagram
