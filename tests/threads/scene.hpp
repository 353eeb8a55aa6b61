// An IA with two bystanders, on which a case does something slow.
#pragma once

#include <functional>

#include "tests/catch.hpp"
#include "tests/conformance/fixture/skip.hpp"
#include "tests/threads/bystander.hpp"

namespace threads {

// One bystander has EVDs of its own. The other shares those of `side`, and so of `side.ep`: it
// takes that endpoint's completions, and the case takes its connection events.
struct Scene {
  Scene() { await_round_trips(1); }

  void await_round_trips(std::uint64_t count, Where where = Where());
  // Runs `slow`. True if no bystander stood still for half of that time, or if it was over too soon
  // to tell that from a turn of the scheduler. Else it prints who stood still.
  bool stays_lively(const char* what, const std::function<void()>& slow);
  // Each post of `side.ep`, with the cookies from 0 up to `count`, must complete once.
  void expect_completions(std::uint64_t count, Where where = Where());

  Side side;
  Listener listener = side.listen(side.arrivals);
  Bystander apart{side, listener, side.make_evd(DAT_EVD_DTO_FLAG), side.make_evd(DAT_EVD_DTO_FLAG)};
  Bystander sharing{side, listener, side.receives, side.requests};
};

// A call that holds others up does so at every try. A busy machine does not.
bool holds_in_some_try(const std::function<bool()>& attempt);

}  // namespace threads
