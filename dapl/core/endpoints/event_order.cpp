#include "dapl/core/endpoints/event_order.hpp"

#include <algorithm>

namespace dapl {
namespace {

constexpr auto kLongestHold = std::chrono::milliseconds(250);

auto host_of(const support::SocketAddress& address) {
  std::array<std::uint8_t, sizeof(in6_addr)> host{};
  std::ranges::copy(address.bytes(), host.begin());
  return host;
}

}  // namespace

EventOrder::Place::Place(EventOrder& order)
    : order_(order), patience_(order.loop_, [this] { order_.overtake_accepts(*this); }) {}

void EventOrder::Place::await_confirmation(const support::SocketAddress& peer) {
  key_ = {host_of(peer), order_.now()};
  is_end_ = false;
  order_.accepts_.insert(*this);
}

void EventOrder::Place::await_turn(const support::SocketAddress& peer, std::uint64_t time) {
  unlink();
  key_ = {host_of(peer), time};
  is_end_ = true;
  order_.ends_.insert(*this);
  time < order_.hurried_at_ ? order_.overtake_accepts(*this) : order_.release_ends(host_of(peer));
  if (is_linked()) patience_.start(kLongestHold);
}

void EventOrder::Place::leave_order() {
  if (!is_linked()) return;
  unlink();
  patience_.cancel();
  order_.release_ends(std::get<Host>(key_));
}

void EventOrder::hurry_ends() {
  hurried_at_ = now();
  while (!ends_.empty()) overtake_accepts(*ends_.begin());
}

EventOrder::Place* EventOrder::first_of(Places& places, const Host& host) {
  const auto first = places.lower_bound({host, 0});
  return first != places.end() && std::get<Host>(first->key_) == host ? &*first : nullptr;
}

EventOrder::Place* EventOrder::accept_before(const Place& end) {
  Place* const accept = first_of(accepts_, std::get<Host>(end.key_));
  return accept != nullptr && accept->key_ < end.key_ ? accept : nullptr;
}

void EventOrder::overtake_accepts(const Place& end) {
  while (Place* const accept = accept_before(end)) accept->unlink();
  release_ends(std::get<Host>(end.key_));
}

void EventOrder::release_ends(Host host) {
  while (Place* const oldest = first_of(ends_, host)) {
    if (accept_before(*oldest) != nullptr) return;
    oldest->unlink();
    oldest->patience_.cancel();
    oldest->on_turn_to_end();
  }
}

}  // namespace dapl
