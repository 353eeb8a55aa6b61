#include "dapl/providers/soft/datagram/peer.hpp"

namespace dapl::soft::datagram {

void Peer::enqueue(Parcel& parcel) {
  parcel.peer = this;
  queue_.push_back(parcel);
  ++held_;
}

// It changes carriers only with nothing in flight, which keeps the order.
Carrier* Peer::transmit() {
  const auto is_open = [](const Carrier& each) { return each.phase() == Carrier::Phase::Open; };
  if (sending_ == nullptr || !is_open(*sending_)) [[unlikely]] {
    const auto open = std::find_if(carriers.begin(), carriers.end(), is_open);
    if (!in_flight_.empty() || open == carriers.end()) return nullptr;
    sending_ = &*open;
  }
  while (!queue_.empty() && in_flight_count_ < kWindow && is_open(*sending_)) {
    Parcel& parcel = queue_.front();
    queue_.pop_front();
    in_flight_.push_back(parcel);
    ++in_flight_count_;
    sending_->send(parcel, parcels_);
  }
  return sending_;
}

void Peer::on_arrived(Parcel& parcel) {
  parcels_.give_back(parcel);
  --held_;
  --in_flight_count_;
  note_life();
  if (in_flight_.empty() && sending_->phase() == Carrier::Phase::Retiring) sending_->note_change();
}

void Peer::forget(Carrier& carrier, bool send_again) {
  carrier.TaggedHook<OfPeerTag>::unlink();
  if (&carrier != sending_) return;
  sending_ = nullptr;
  in_flight_count_ = 0;
  send_again ? queue_.splice(queue_.begin(), in_flight_) : drop(in_flight_);
}

void Peer::drop_backlog() {
  for (; held_ > kWindow; --held_) parcels_.give_back(queue_.back());
}

void Peer::drop(support::List<Parcel>& parcels) {
  for (; !parcels.empty(); --held_) parcels_.give_back(parcels.front());
}

}  // namespace dapl::soft::datagram
