#include "dapl/core/endpoints/datagram_group.hpp"

#include "dapl/core/objects/backoff.hpp"

namespace dapl {

DatagramGroup* DatagramGroup::of(Ia& ia) {
  if (!ia.datagram_group && ia.info().has_datagram_hub) {
    ia.datagram_group = std::make_unique<DatagramGroup>(ia);
  }
  return ia.datagram_group.get();
}

DatagramGroup::DatagramGroup(Ia& ia) : Cell{}, Member(*this, ia.loop(), ia.settler()) {
  const support::Joined joined(lock());
  hub_ = ia.device().create_datagram_hub(group().transport_part(ia.device()), *this);
}

DatagramGroup::~DatagramGroup() {
  const support::Joined joined(lock());
  hub_.reset();
}

void DatagramGroup::await_departures() {
  const auto is_sending = [this] {
    const support::Joined joined(lock());
    return hub_->is_sending();
  };
  const auto deadline = support::Clock::now() + transport::DatagramHub::kLongestDeparture;
  for (Backoff backoff; is_sending() && support::Clock::now() < deadline;) {
    const support::Unlocked released(strand().loop().lock());
    backoff.sleep();
  }
}

}  // namespace dapl
