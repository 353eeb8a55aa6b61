#include "dapl/providers/soft/datagram/hub.hpp"

#include <bit>

#include "dapl/providers/soft/datagram/pair.hpp"

namespace dapl::soft::datagram {
namespace {

// It is polled for as long as a connection through shared memory is.
constexpr std::uint32_t kPatience = 1U << 16;
// After so many, a program that polls gets its turn to post receives.
constexpr std::size_t kCompletionsPerPoll = 32;
// Beyond one for each carrier, which a peer that stops within a datagram keeps.
constexpr std::size_t kSpareReceives = 128;
// Beyond one for each peer, which no other can take.
constexpr std::size_t kSharedParcels = 4096;
// Programs post bursts to shallow queues, and count on a device's pace to empty those.
constexpr std::uint32_t kLongestBacklog = 1024;

}  // namespace

Hub::Hub(Group& group, transport::QueueObserver& observer, Memory& memory,
         transport::Connector& connector, const support::SocketAddress& address)
    : Source(kPatience),
      observer_(observer),
      gid_(gid_of(address)),
      domain_(memory),
      parcels_(memory.keys),
      completions_(group),
      receives_({.observer = &observer, .domain = &domain_, .depth = 1, .segments = 1}),
      tick_(observer.strand(), [this] { tick(); }),
      switchboard_(*this, connector, address) {
  completions_.feed(*this);
}

Hub::~Hub() { switchboard_.close(); }

bool Hub::is_sending() const {
  return std::any_of(loaded_.begin(), loaded_.end(),
                     [](const Peer& peer) { return peer.is_awaited(); });
}

void Hub::enrol(Pair& pair) { pairs_.emplace(pair.number(), &pair); }

void Hub::withdraw(const Pair& pair) { pairs_.erase(pair.number()); }

void Hub::provide_for(std::size_t peers, std::size_t carriers) {
  const std::size_t receives = std::max(receive_count_, kSpareReceives + carriers);
  // Lagging peers may hold all that was spare.
  const std::size_t needed_now = parcels_.taken() + peers + (receives - receive_count_);
  parcels_.provide(std::max(kSharedParcels + peers + receives, needed_now));
  receives_.grow(static_cast<std::uint32_t>(std::bit_ceil(receives)));
  peer_count_ = peers;
  for (; receive_count_ < receives; ++receive_count_) post_receive(parcels_.take());
}

transport::QueuePairSpec Hub::carrier_spec() {
  return {.observer = &observer_,
          .domain = &domain_,
          .request_queue = &completions_,
          .receive_queue = &completions_,
          .shared_queue = &receives_,
          .datagram = false,
          .request_depth = kWindow,
          .receive_depth = 0,
          .request_segments = 1,
          .receive_segments = 1,
          .reads_in = 1,
          .reads_out = 1};
}

// Sending

// No peer takes more than half as many as it leaves to the others.
bool Hub::has_room_for(const Peer& peer) const {
  if (ExitDelay::is_waiting()) return false;
  const std::size_t held = peer.held();
  return held == 0 || (held < kLongestBacklog && peer_count_ + 2 * held < parcels_.free());
}

void Hub::send(Peer& peer, const Label& label, const Buffers& payload) {
  Parcel& parcel = parcels_.take();
  std::memcpy(parcel.bytes, &label, sizeof label);
  payload.gather(0, parcel.bytes + sizeof label, payload.length);
  parcel.size = sizeof label + payload.length;
  if (peer.hub == switchboard_.id()) {
    deliver(gid_, parcel.bytes, parcel.size);
    return parcels_.give_back(parcel);
  }
  peer.enqueue(parcel);
  if (!peer.TaggedHook<LoadedTag>::is_linked()) {
    // What became of its earlier datagrams says nothing about these.
    peer.note_life();
    peer.failed_dials = 0;
    loaded_.push_back(peer);
    keep_ticking();
  }
  if (peer.is_awaited()) exit_delay_.set(true);
  transmit(peer);
}

void Hub::transmit(Peer& peer) {
  if (Carrier* carrier = peer.transmit()) [[likely]] {
    note_use(*carrier);
  } else if (peer.needs_carrier()) {
    switchboard_.serve(peer);
  }
}

void Hub::put_in_line(Waiter& pair) {
  if (!pair.is_linked()) waiters_.push_back(pair);
  keep_ticking();
}

void Hub::keep_ticking() {
  if (!tick_.running()) tick_.start(Peer::kTick);
}

// They take turns at being the first.
void Hub::advance_waiters() {
  if (waiters_.empty()) return;
  support::List<Waiter> this_turn;
  this_turn.swap(waiters_);
  this_turn.splice(this_turn.end(), this_turn, this_turn.begin());
  while (!this_turn.empty()) {
    auto& pair = static_cast<Pair&>(this_turn.front());
    this_turn.pop_front();
    pair.advance();
  }
}

// A peer that waits for its turn to be dialled is not silent, as long as that line moves.
void Hub::tick() {
  catch_up();
  loaded_.remove_if([](const Peer& peer) { return peer.held() == 0; });
  const bool line_moves = switchboard_.take_sign_of_life();
  for (Peer& peer : loaded_) {
    if (peer.carriers.empty() && line_moves) continue;
    peer.note_silence();
    if (!peer.stalled()) continue;
    if (parcels_.free() < peer_count_ + kSharedParcels / 2) peer.drop_backlog();
    for (Carrier& carrier : peer.carriers) {
      if (carrier.phase() == Carrier::Phase::Retiring) carrier.note_change();
    }
  }
  advance_waiters();
  exit_delay_.set(is_sending());
  ExitDelay::note_tick();
  if (!loaded_.empty()) keep_ticking();
}

// Completions

bool Hub::poll() {
  if (completions_.empty()) return false;
  take_completions();
  advance_waiters();
  if (parcels_.taken() == receive_count_) exit_delay_.set(false);
  return true;
}

void Hub::catch_up() {
  for (std::size_t left = completions_.size(); left != 0;) {
    left -= std::min(left, take_completions());
  }
}

// A send that fails stays in flight, for the end of its carrier to decide on.
std::size_t Hub::take_completions() {
  std::array<transport::Completion, kCompletionsPerPoll> taken;
  const std::size_t count = completions_.poll(taken.data(), taken.size());
  for (const transport::Completion& completion : std::span(taken).first(count)) {
    Parcel& parcel = Parcel::of(completion.id);
    const bool succeeded = completion.status == DAT_DTO_SUCCESS;
    if (parcel.peer == nullptr) {
      if (succeeded) on_received(parcel, completion);
      post_receive(parcel);
    } else if (succeeded) {
      Peer& peer = *parcel.peer;
      peer.on_arrived(parcel);
      if (peer.has_queue()) transmit(peer);
    }
  }
  return count;
}

void Hub::on_received(Parcel& parcel, const transport::Completion& completion) {
  Carrier& carrier = switchboard_.carrier(completion.queue_pair);
  if (completion.arrival != transport::Arrival::Message || completion.length < sizeof(Label)) {
    return carrier.end(transport::Ending::Broken, "the peer sent something that is no datagram");
  }
  if (carrier.dialled() && !carrier.was_established()) return;
  note_use(carrier);
  completions_.progress().shorten_burst(completion.length);
  deliver(carrier.remote_gid(), parcel.bytes, completion.length);
}

void Hub::deliver(const Gid& source, const std::byte* bytes, std::uint32_t size) {
  Label label;
  std::memcpy(&label, bytes, sizeof label);
  const auto found = pairs_.find(label.queue_pair);
  if (found == pairs_.end()) return;
  const RouteHeader header{.payload_length = static_cast<std::uint16_t>(size - sizeof label),
                           .source = source,
                           .destination = gid_};
  found->second->deliver(header, bytes + sizeof label, (label.flags & Label::kSolicited) != 0);
}

void Hub::post_receive(const Parcel& parcel) {
  const transport::Segment segment = parcels_.segment(parcel, Parcel::kCapacity);
  receives_.post_receive(parcel.id(), &segment, 1);
}

}  // namespace dapl::soft::datagram
