#include "dapl/core/endpoints/event_order.hpp"

namespace dapl {
namespace {

constexpr auto kLongestHold = std::chrono::milliseconds(250);

}  // namespace

EventOrder::EventOrder(support::EventLoop& loop)
    : patience_(loop, [this] { overtake_accepts(ends_.front()); }) {}

void EventOrder::append(Members& members, Member& member) {
  member.unlink();
  member.serial_ = ++last_serial_;
  members.push_back(member);
}

void EventOrder::add_end(Member& member) {
  append(ends_, member);
  member.deadline_ = support::Clock::now() + kLongestHold;
  release_ends();
}

void EventOrder::remove(Member& member) {
  member.unlink();
  release_ends();
}

void EventOrder::hurry_ends() {
  if (!ends_.empty()) overtake_accepts(ends_.back());
}

void EventOrder::overtake_accepts(const Member& end) {
  while (must_wait(end)) accepts_.pop_front();
  release_ends();
}

bool EventOrder::must_wait(const Member& end) const {
  return !accepts_.empty() && accepts_.front().serial_ < end.serial_;
}

void EventOrder::release_ends() {
  while (!ends_.empty()) {
    Member& oldest = ends_.front();
    if (must_wait(oldest)) return patience_.start(oldest.deadline_ - support::Clock::now());
    oldest.unlink();
    oldest.on_turn_to_end();
  }
  patience_.cancel();
}

}  // namespace dapl
