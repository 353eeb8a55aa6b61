#include "dapl/core/event_order.hpp"

namespace dapl {
namespace {

constexpr auto kLongestHold = std::chrono::milliseconds(250);

}  // namespace

EventOrder::EventOrder(support::EventLoop& loop)
    : patience_(loop, [this] {
        accepts_.clear();
        release_ends();
      }) {}

void EventOrder::append(Members& members, Member& member) {
  member.unlink();
  member.serial_ = ++last_serial_;
  members.push_back(member);
}

void EventOrder::add_end(Member& member) {
  append(ends_, member);
  release_ends();
  if (!ends_.empty() && !patience_.running()) patience_.start(kLongestHold);
}

void EventOrder::remove(Member& member) {
  member.unlink();
  release_ends();
}

void EventOrder::release_ends() {
  while (!ends_.empty()) {
    Member& oldest = ends_.front();
    if (!accepts_.empty() && accepts_.front().serial_ < oldest.serial_) return;
    oldest.unlink();
    oldest.on_turn_to_end();
  }
  patience_.cancel();
}

}  // namespace dapl
