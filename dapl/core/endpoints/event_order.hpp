// Keeps a peer's disconnect behind the connections that it confirmed earlier. Programs count on
// that order, which one socket for each connection does not give.
#pragma once

#include <cstdint>

#include "dapl/core/objects/object.hpp"

namespace dapl {

class EventOrder {
 public:
  // An endpoint that waits for its peer to confirm, or to report that its peer has disconnected.
  // It must be removed before it is destroyed.
  class Member : public Hook<Member> {
   protected:
    ~Member() = default;

   private:
    friend EventOrder;
    virtual void on_turn_to_end() = 0;
    std::uint64_t serial_ = 0;
    support::Clock::time_point deadline_;
  };

  explicit EventOrder(support::EventLoop& loop);

  void add_accept(Member& member) { append(accepts_, member); }
  // Its turn comes once the accepts before it have left, or have taken too long.
  void add_end(Member& member);
  void remove(Member& member);
  // Before an event that the ends must not fall behind.
  void hurry_ends();

 private:
  using Members = HookedList<Member, Member>;

  void append(Members& members, Member& member);
  void overtake_accepts(const Member& end);
  bool must_wait(const Member& end) const;
  void release_ends();

  Members accepts_;
  Members ends_;
  std::uint64_t last_serial_ = 0;
  support::Timer patience_;
};

}  // namespace dapl
