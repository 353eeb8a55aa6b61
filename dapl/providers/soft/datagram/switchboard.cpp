#include "dapl/providers/soft/datagram/switchboard.hpp"

#include "dapl/providers/soft/datagram/hub.hpp"
#include "support/random.hpp"

namespace dapl::soft::datagram {
namespace {

using transport::Ending;
using Phase = Carrier::Phase;

// However high ulimit -n is, since each takes memory and mappings too.
constexpr std::size_t kMostCarriers = 4096;
// A new carrier has this long to serve its purpose, before it may have to make way.
constexpr std::chrono::milliseconds kGrace{100};
// A redial that takes longer goes to a peer that is stopped or out of reach.
constexpr std::chrono::seconds kSlowestRedial{1};
constexpr unsigned kMostFailedDials = 3;
// The newest carrier makes way, so that a round of more peers than fit finds the others still
// open. One time in so many it is the one longest unused, so that those follow the program.
constexpr std::uint32_t kEvictionsPerRenewal = 32;
constexpr std::size_t kMostEvictionsAtOnce = 64;
constexpr std::size_t kMostDescriptorsOfCarrier = 4;
constexpr std::chrono::milliseconds kRetryInterval{4};
constexpr std::size_t kFewestPeersToSweep = 32;

bool can_make_way(const Carrier& carrier, support::Clock::time_point now) {
  if (carrier.resolution != nullptr) return false;
  if (carrier.phase() == Phase::Opening) return now - carrier.birth > kSlowestRedial;
  return carrier.phase() == Phase::Open && (carrier.last_use != 0 || now - carrier.birth > kGrace);
}

void give_up(Carrier& opening) {
  opening.made_way = opening.peer->was_slow = true;
  opening.end(Ending::Unreachable, "the peer does not answer");
}

// A peer's word for its address counts only if it is on this host, where a connection may not come
// from its IA's address.
support::SocketAddress listener_of(const Card& card, const support::SocketAddress& seen_at,
                                   const support::SocketAddress& own) {
  const support::SocketAddress told = address_of(card.address);
  const bool is_local = is_loopback(seen_at) || (is_loopback(told) && seen_at.same_host(own));
  return (is_local ? told : seen_at).with_port(card.port);
}

}  // namespace

Switchboard::Switchboard(Hub& hub, transport::Connector& connector,
                         const support::SocketAddress& address)
    : hub_(hub),
      connector_(connector),
      address_(address),
      id_(support::random_number()),
      ticket_(support::random_number()),
      changes_{{}, {hub.strand().loop(), [this] { tidy(); }}},
      retry_(hub.strand().loop(), [this] { tidy(); }),
      trim_(hub.strand().loop(), [this] { trim(); }) {}

void Switchboard::close() {
  listener_.reset();
  while (!carriers_.empty()) remove(carriers_.begin()->second);
  for (const auto& [id, peer] : peers_) peer->drop_queue();
}

void Switchboard::serve(Peer& peer) {
  if (peer.TaggedHook<UnservedTag>::is_linked()) return;
  unserved_.push_back(peer);
  changes_.task.schedule();
}

// Peers

const std::shared_ptr<Peer>& Switchboard::learn_of(const Card& card,
                                                   const support::SocketAddress& seen_at) {
  auto found = peers_.find(card.hub);
  if (found == peers_.end()) {
    if (peers_.size() >= 2 * peers_at_last_sweep_ + kFewestPeersToSweep) forget_unused_peers();
    hub_.provide_for(peers_.size() + 1, carriers_.size());
    found = peers_.emplace(card.hub, std::make_shared<Peer>(card.hub, hub_.parcels())).first;
  }
  if (card.purpose != Purpose::Redial) {
    found->second->listener = listener_of(card, seen_at, address_);
    found->second->ticket = card.ticket;
  }
  return found->second;
}

void Switchboard::forget_unused_peers() {
  std::erase_if(peers_, [](const auto& entry) {
    const Peer& peer = *entry.second;
    return entry.second.use_count() == 1 && peer.sends == 0 && peer.held() == 0 &&
           peer.carriers.empty();
  });
  peers_at_last_sweep_ = peers_.size();
}

// Carriers

Carrier& Switchboard::make_carrier() {
  hub_.provide_for(peers_.size(), carriers_.size() + 1);
  while (carriers_.contains(++last_carrier_)) {
  }
  return carriers_.try_emplace(last_carrier_, hub_.carrier_spec(), last_carrier_, changes_)
      .first->second;
}

// A peer that disconnects has told which sends it took.
void Switchboard::remove(Carrier& carrier) {
  carrier.close();
  hub_.catch_up();
  if (carrier.peer != nullptr) {
    carrier.peer->forget(carrier, carrier.ending() == Ending::Disconnected);
  }
  carriers_.erase(carrier.number());
}

void Switchboard::tidy() {
  const support::Joined joined(hub_.strand().lock());
  while (!changes_.carriers.empty()) {
    Carrier& carrier = changes_.carriers.front();
    changes_.carriers.pop_front();
    review(carrier);
  }
  dial_unserved_peers();
  dial_waiting_calls();
  hub_.advance_waiters();
  if (!unserved_.empty() || !waiting_calls_.empty()) retry_.start(kRetryInterval);
}

void Switchboard::review(Carrier& carrier) {
  heard_answer_ |= carrier.phase() == Phase::Established || carrier.found_peer_busy();
  if (carrier.phase() == Phase::Established ||
      (carrier.was_established() && carrier.resolution != nullptr)) {
    put_to_use(carrier);
  }
  const Peer* peer = carrier.peer;
  const bool has_retired =
      carrier.phase() == Phase::Retiring && (!peer->is_in_flight_on(carrier) || peer->stalled());
  if (has_retired || carrier.phase() == Phase::Ended) finish(carrier);
}

// Two hubs need one carrier. If both closed spares, they might choose differently and keep none.
void Switchboard::put_to_use(Carrier& carrier) {
  if (carrier.resolution != nullptr) {
    try {
      const std::shared_ptr<Peer>& peer = learn_of(carrier.card(), carrier.remote());
      if (carrier.peer == nullptr) peer->carriers.push_front(carrier);
      carrier.peer = peer.get();
      hub_.note_use(carrier);
      carrier.resolution->succeed(peer);
    } catch (const std::exception& error) {
      carrier.resolution->fail(Ending::Refused, error.what(), {});
      return carrier.end(Ending::Refused, error.what());
    }
  }
  if (carrier.phase() != Phase::Established) return;
  Peer& peer = *carrier.peer;
  peer.note_life();
  peer.failed_dials = 0;
  peer.was_slow = false;
  peer.retries = {};
  if (peer.hub == id_) return carrier.retire();
  for (Carrier& spare : peer.carriers) {
    if (id_ < peer.hub && spare.phase() == Phase::Open) spare.retire();
  }
  carrier.open();
  if (peer.held() != 0) hub_.transmit(peer);
}

void Switchboard::finish(Carrier& carrier) {
  Peer* const peer = carrier.peer;
  if (Resolution* resolution = carrier.resolution) {
    if (Call* call = carrier.found_peer_busy() ? resolution->call_again() : nullptr) {
      waiting_calls_.push_back(*call);
    } else {
      resolution->fail(carrier.ending(), carrier.cause(),
                       carrier.ending() == Ending::PeerRejected ? carrier.card().program_data()
                                                                : transport::PrivateData{});
    }
  } else if (peer != nullptr && carrier.dialled() && !carrier.was_established()) {
    peer->retries.put_off();
    if (carrier.found_peer_busy()) {
      peer->note_life();
    } else if (!carrier.made_way) {
      on_dial_failed(*peer, carrier.cause());
    }
  }
  remove(carrier);
  if (peer != nullptr && peer->held() != 0) hub_.transmit(*peer);
}

void Switchboard::on_dial_failed(Peer& peer, std::string_view cause) {
  if (++peer.failed_dials < kMostFailedDials) return;
  support::log_cause("dropping datagrams for {}, port {}: {}", peer.listener.digits().data(),
                     peer.listener.port(), cause);
  peer.stall();
  peer.drop_queue();
}

// Room

Crowding Switchboard::crowding() {
  const Crowding found = std::max(
      measure_crowding(), carriers_.size() < kMostCarriers ? Crowding::Roomy : Crowding::Crowded);
  if (found != Crowding::Roomy && !trim_.running()) trim_.start(2 * kGrace);
  return found;
}

// A rush of calls leaves more carriers than there is room for, since new ones cannot make way.
void Switchboard::trim() {
  const support::Joined joined(hub_.strand().lock());
  const std::size_t surplus =
      std::max(count_excess_descriptors() / kMostDescriptorsOfCarrier,
               carriers_.size() - std::min(carriers_.size(), kMostCarriers));
  // Calls that nobody answers give their turn to those that wait.
  const support::Clock::time_point now = support::Clock::now();
  for (auto& [number, carrier] : carriers_) {
    if (!unserved_.empty() && carrier.phase() == Phase::Opening && can_make_way(carrier, now)) {
      give_up(carrier);
    }
  }
  std::size_t evicted = 0;
  while (evicted < std::min(surplus, kMostEvictionsAtOnce) && evict()) ++evicted;
  if (evicted != 0) trim_.start(kGrace);
}

// Returns whether a carrier makes way. That is one with nothing in flight, if there is any.
bool Switchboard::evict() {
  const support::Clock::time_point now = support::Clock::now();
  const bool renews = (evictions_ + 1) % kEvictionsPerRenewal == 0;
  const auto rank = [renews](const Carrier& carrier) {
    const bool is_stuck = carrier.phase() == Phase::Opening;
    const bool is_idle = carrier.peer == nullptr || !carrier.peer->is_in_flight_on(carrier);
    return std::tuple(is_stuck, is_idle, renews ? ~carrier.last_use : 0, carrier.birth);
  };
  Carrier* chosen = nullptr;
  std::size_t candidates = 0;
  for (auto& [number, carrier] : carriers_) {
    if (!can_make_way(carrier, now)) continue;
    ++candidates;
    if (chosen == nullptr || rank(carrier) > rank(*chosen)) chosen = &carrier;
  }
  const bool are_few = candidates <= std::min(fewest_carriers(), kMostCarriers / 2);
  if (chosen == nullptr || (are_few && chosen->phase() == Phase::Open)) return false;
  ++evictions_;
  chosen->phase() == Phase::Open ? chosen->retire() : give_up(*chosen);
  return true;
}

Switchboard::Handshakes Switchboard::count_handshakes() const {
  const support::Clock::time_point now = support::Clock::now();
  Handshakes counts;
  for (const auto& [number, carrier] : carriers_) {
    if (carrier.resolution != nullptr) {
      counts.resolutions += carrier.dialled() ? 1U : 0U;
    } else if (carrier.last_use == 0 && now - carrier.birth <= kGrace) {
      ++(carrier.dialled() ? counts.redials : counts.answers);
    } else if (carrier.phase() == Phase::Opening) {
      ++counts.overdue;
    }
  }
  return counts;
}

}  // namespace dapl::soft::datagram
