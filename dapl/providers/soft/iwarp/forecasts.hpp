// What a program will post next, judged by what it did before. A packet costs about the same
// whatever it holds, so a link keeps bytes back for a post that is sure to come.
#pragma once

#include <array>

#include "dapl/providers/soft/iwarp/writer.hpp"
#include "dapl/providers/soft/queue_pair.hpp"

namespace dapl::soft::iwarp {

// A run is the posts of a link with no other work of that link between them. Each `pause` is the
// time since the link last did anything.
class RunForecast {
 public:
  // Whether another post follows at once.
  enum class Next : std::uint8_t {
    Unknown,
    Likely,  // this is a stream of short requests
    Sure,    // it has after this kind of request, at this place in a run
  };

  // `rest` is the time since the last post on any link of the group.
  Next note_post(const Work& work, support::Clock::duration pause, support::Clock::duration rest);
  // If so, note_post() would say Likely, and need not be called.
  bool is_gathering(const Work& work) const { return gathering_ && is_short(work); }
  // Whether a pause would tell it anything: at a post, and at the end of a run.
  bool in_run() const { return posts_ != 0; }
  bool holding() const { return holding_; }
  bool gathering() const { return gathering_; }
  // The link has kept bytes back because the next post is sure.
  void note_hold() { holding_ = true; }
  void end_run(support::Clock::duration pause);

 private:
  static constexpr unsigned kShortestStreak = 2;

  struct Habit {
    std::uint64_t kind = 0;
    unsigned streak = 0;  // times in a row that another post followed at once
  };

  static bool is_short(const Work& work) {
    return work.fetches() || work.buffers.length <= Writer::kShortPayload;
  }

  std::array<Habit, 16> habits_{};
  Habit* latest_ = nullptr;
  unsigned posts_ = 0;  // of this run, until it is a stream
  bool gathering_ = false;
  bool holding_ = false;
  unsigned convincing_streak_ = kShortestStreak;
  std::uint8_t followers_ = 0;  // it wraps around
};

// Whether a program will answer what has just arrived.
class ReplyForecast {
 public:
  enum class Reply : std::uint8_t {
    Unlikely,
    Likely,  // it answered the last message
    Sure,    // and hardly ever has an acknowledgement waited for it in vain
  };

  Reply note_arrival();
  void note_post() { replied_ = true; }
  // A sure reply did not come. It may be one that needs the acknowledgement to arrive first.
  void note_miss();

 private:
  bool replied_ = false;
  std::uint16_t distrust_ = 0;
  std::uint16_t replies_to_doubt_ = 0;
};

}  // namespace dapl::soft::iwarp
