// Ordering that ThreadSanitizer cannot see, because it passes through a raw system call or through
// memory that is mapped twice. In any other build this is no code and no data.
#pragma once

#include <cstdint>

#if defined(__SANITIZE_THREAD__)
#define OPENDAT_THREAD_SANITIZER
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define OPENDAT_THREAD_SANITIZER
#endif
#endif

#if defined(OPENDAT_THREAD_SANITIZER)
#include <sanitizer/tsan_interface.h>
#endif

namespace support {

#if defined(OPENDAT_THREAD_SANITIZER)
inline constexpr bool kThreadSanitizer = true;

// One direction of one link. Both of its ends make an Edge of the same name.
class Edge {
 public:
  explicit Edge(std::uint64_t name) : place_(&places_[name % kPlaces]) {}

  // Just before the store or the call that publishes.
  void release() const { __tsan_release(place_); }
  // Once what the other end published has been seen.
  void acquire() const { __tsan_acquire(place_); }

 private:
  static constexpr std::uint64_t kPlaces = 65521;  // a prime, so that all of a name counts
  static inline std::uint64_t places_[kPlaces];
  std::uint64_t* place_;
};
#else
inline constexpr bool kThreadSanitizer = false;

struct Edge {
  explicit Edge(std::uint64_t) {}
  void release() const {}
  void acquire() const {}
};
#endif

}  // namespace support
