// How long a link waits for an answer before it nudges its peer.
//
// That is the median of its waits, times a margin. A needless nudge costs about a round trip, so
// the margin settles where one answer in a thousand is late. But for a while after a nudge was
// needed, the margin stays at its least.
#pragma once

#include <optional>

#include "support/event_loop.hpp"

namespace dapl::soft::iwarp {

class Patience {
 public:
  // For an answer to requests of so many bytes. Returns when to nudge.
  support::Clock::time_point begin_silence(support::Clock::time_point now, std::uint64_t bytes);
  // Something has arrived.
  void end_silence(support::Clock::time_point now);
  void note_nudge();
  // The peer says that a nudge found its program gone.
  void note_need();

 private:
  using Microseconds = std::chrono::duration<float, std::micro>;

  std::optional<support::Clock::time_point> silent_since_;
  Microseconds median_{16};
  float margin_ = 4;
  unsigned free_nudges_ = 0;  // that do not widen the margin
};

}  // namespace dapl::soft::iwarp
