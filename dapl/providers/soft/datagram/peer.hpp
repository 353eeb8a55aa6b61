// Another IA, or this one, and the datagrams that are on their way to it.
#pragma once

#include "dapl/providers/soft/datagram/carrier.hpp"
#include "dapl/providers/soft/datagram/retries.hpp"

namespace dapl::soft::datagram {

struct LoadedTag;
struct UnservedTag;

// The switchboard and the address handles share it. It needs the lock of the hub's group, except
// that it may be destroyed with none once the switchboard has let go.
class Peer : public TaggedHook<LoadedTag>, public TaggedHook<UnservedTag> {
 public:
  Peer(std::uint64_t hub, Parcels& parcels) : hub(hub), parcels_(parcels) {}

  // Queued or in flight.
  std::uint32_t held() const { return held_; }
  void enqueue(Parcel& parcel);
  // Fills its carrier's window. Returns that carrier, or null if there is none to use.
  Carrier* transmit();
  bool has_queue() const { return !queue_.empty(); }
  bool needs_carrier() const { return has_queue() && carriers.empty(); }
  bool is_in_flight_on(const Carrier& carrier) const {
    return &carrier == sending_ && !in_flight_.empty();
  }
  void on_arrived(Parcel& parcel);
  // Of a carrier that has closed. With `send_again`, what was in flight is known not to have
  // arrived.
  void forget(Carrier& carrier, bool send_again);
  void drop_queue() { drop(queue_); }
  // Drops the newest of those that are queued, until it holds only a window.
  void drop_backlog();

  // A stalled peer holds up no send: what it has no room for is dropped.
  bool stalled() const { return silent_ticks_ >= kTicksToStall; }
  void stall() { silent_ticks_ = kTicksToStall; }
  void note_silence() { silent_ticks_ = std::min(silent_ticks_ + 1, kTicksToLeave); }
  void note_life() { silent_ticks_ = 0; }
  // Whether a close or an exit waits for it. What is in flight arrives without this process.
  bool is_awaited() const {
    return held_ != 0 && silent_ticks_ < (has_queue() ? kTicksToLeave : kTicksToStall);
  }

  static constexpr std::chrono::milliseconds kTick{100};

  const std::uint64_t hub;
  support::SocketAddress listener;          // its hub's own
  std::uint64_t ticket = 0;                 // for that listener
  TaggedList<Carrier, OfPeerTag> carriers;  // the newest first
  std::size_t sends = 0;                    // of local pairs, which name it and are not complete
  Retries retries;
  unsigned failed_dials = 0;  // in a row
  bool was_slow = false;      // its last carrier had to make way before it opened

 private:
  // Silence is counted and not timed, so a time for which this process is stopped is one tick.
  static constexpr unsigned kTicksToStall = 6;
  static constexpr unsigned kTicksToLeave = 50;

  void drop(support::List<Parcel>& parcels);

  Parcels& parcels_;
  support::List<Parcel> queue_;
  support::List<Parcel> in_flight_;
  Carrier* sending_ = nullptr;
  std::uint32_t held_ = 0;
  std::uint32_t in_flight_count_ = 0;
  unsigned silent_ticks_ = 0;
};

// What a program's address handle points to.
struct Address {
  std::shared_ptr<Peer> peer;
};

}  // namespace dapl::soft::datagram
