#include "dapl/providers/soft/datagram/resolver.hpp"

#include "dapl/providers/soft/datagram/pair.hpp"

namespace dapl::soft::datagram {
namespace {

// For so long after a datagram request, further calls are taken to be such requests too.
constexpr std::chrono::seconds kRush{2};

class SortingListener final : public transport::Listener, private transport::ListenerObserver {
 public:
  SortingListener(transport::Connector& ordinary, DAT_CONN_QUAL qualifier,
                  transport::ListenerObserver& observer, std::size_t& unanswered)
      : observer_(observer),
        unanswered_(unanswered),
        listener_(ordinary.listen(qualifier, *this)) {}

  bool listens() const { return listener_ != nullptr; }

 private:
  void on_request(transport::IncomingRequest& request) override {
    const std::optional<Card> card = Card::decode(request.data);
    if (!card) return observer_.on_request(request);
    if (card->purpose != Purpose::Resolve) return;  // it is for a hub that had this port before
    rush_ends_ = support::Clock::now() + kRush;
    if (unanswered_ >= few_handshakes() && measure_crowding() == Crowding::Overfull) {
      return request.connection->reject(Card::busy().bytes());
    }
    try {
      transport::IncomingRequest resolution{
          std::make_unique<Answer>(std::move(request.connection), *card, unanswered_),
          card->program_data(), true};
      observer_.on_request(resolution);
    } catch (const std::bad_alloc&) {
      support::log_warning("refusing a datagram request: out of memory");
    }
  }

  support::Clock::duration pause_after_call() const override {
    return support::Clock::now() < rush_ends_ ? pause_between_calls() : support::Clock::duration{};
  }

  transport::ListenerObserver& observer_;
  std::size_t& unanswered_;
  support::Clock::time_point rush_ends_;
  std::unique_ptr<transport::Listener> listener_;
};

}  // namespace

std::unique_ptr<transport::Listener> Resolver::listen(DAT_CONN_QUAL qualifier,
                                                      transport::ListenerObserver& observer) {
  auto listener = std::make_unique<SortingListener>(ordinary_, qualifier, observer, unanswered_);
  if (!listener->listens()) return nullptr;
  return listener;
}

std::unique_ptr<transport::Connection> Resolver::connect(transport::QueuePair& pair,
                                                         const transport::ConnectSpec& spec,
                                                         transport::ConnectionObserver& observer) {
  auto* datagram_pair = dynamic_cast<Pair*>(&pair);
  if (datagram_pair == nullptr) return ordinary_.connect(pair, spec, observer);
  auto call = std::make_unique<Call>(*datagram_pair, spec, observer);
  datagram_pair->hub().switchboard().place(*call);
  return call;
}

}  // namespace dapl::soft::datagram
