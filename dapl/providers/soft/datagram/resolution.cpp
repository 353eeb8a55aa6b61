#include "dapl/providers/soft/datagram/resolution.hpp"

#include "dapl/providers/soft/datagram/pair.hpp"

namespace dapl::soft::datagram {
namespace {

Card card_of(Pair& pair, Purpose purpose, transport::PrivateData data) {
  Card card = pair.hub().switchboard().make_card(purpose);
  card.queue_pair = pair.number();
  card.set_program_data(data);
  return card;
}

}  // namespace

void Resolution::ride(Carrier& carrier) {
  carrier_ = &carrier;
  carrier.resolution = this;
}

Carrier* Resolution::dismount() {
  if (carrier_ != nullptr) carrier_->resolution = nullptr;
  return std::exchange(carrier_, nullptr);
}

// Once it has been accepted, the peer may be sending on the carrier.
void Resolution::abandon() {
  Carrier* carrier = dismount();
  if (carrier != nullptr && carrier->peer == nullptr) {
    carrier->end(transport::Ending::Refused, "the program gave up");
  }
}

void Resolution::succeed(const std::shared_ptr<Peer>& peer) {
  const Carrier& carrier = *dismount();
  peer_ = peer;
  peer_pair_ = carrier.card().queue_pair;
  observer_->on_established(carrier.dialled() ? carrier.card().program_data()
                                              : transport::PrivateData{});
}

void Resolution::fail(transport::Ending ending, std::string_view cause,
                      transport::PrivateData reply) {
  dismount();
  observer_->on_ended(ending, cause, reply);
}

std::unique_ptr<transport::AddressHandle> Resolution::create_address_handle() {
  auto handle = std::make_unique<transport::AddressHandle>();
  handle->native = std::make_shared<Address>(Address{peer_});
  handle->queue_pair = peer_pair_;
  return handle;
}

Call::Call(Pair& pair, const transport::ConnectSpec& spec, transport::ConnectionObserver& observer)
    : card_(card_of(pair, Purpose::Resolve, spec.data)), spec_(spec) {
  spec_.data = card_.bytes();
  report_to(observer);
}

std::string_view Call::stage() const {
  if (carrier() != nullptr) return carrier()->connection()->stage();
  return "waiting behind other requests, or for descriptors here or at the peer (see ulimit -n)";
}

Call* Call::call_again() {
  dismount();
  retries.put_off();
  return this;
}

Answer::Answer(std::unique_ptr<transport::Connection> connection, const Card& request,
               std::size_t& unanswered)
    : connection_(std::move(connection)),
      request_(request),
      remote_(connection_->remote_address()),
      local_port_(connection_->local_port()),
      unanswered_(unanswered) {
  ++unanswered_;
}

void Answer::accept(transport::QueuePair& pair, transport::PrivateData reply,
                    transport::ConnectionObserver& observer) {
  auto& own = static_cast<Pair&>(pair);
  ride(own.hub().switchboard().accept(connection_, request_, card_of(own, Purpose::Accept, reply)));
  report_to(observer);
  --unanswered_;
}

}  // namespace dapl::soft::datagram
