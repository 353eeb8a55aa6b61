// Moves the datagrams of all of an IA's pairs, to and from its carriers. Everything here needs the
// lock of its group, and what makes or destroys something needs the IA's too.
#pragma once

#include <unordered_map>

#include "dapl/providers/soft/datagram/exit_delay.hpp"
#include "dapl/providers/soft/datagram/switchboard.hpp"

namespace dapl::soft::datagram {

class Pair;

// A pair whose sends wait for a peer.
struct Waiter : support::ListHook {};

class Hub final : public transport::DatagramHub, private Source {
 public:
  // `connector` makes ordinary connections, and `address` is the IA's.
  Hub(Group& group, transport::QueueObserver& observer, Memory& memory,
      transport::Connector& connector, const support::SocketAddress& address);
  ~Hub() override;

  bool is_sending() const override;
  Switchboard& switchboard() { return switchboard_; }

  // For pairs

  void enrol(Pair& pair);
  void withdraw(const Pair& pair);
  void put_in_line(Waiter& pair);
  bool has_room_for(const Peer& peer) const;
  void send(Peer& peer, const Label& label, const Buffers& payload);

  // For the switchboard

  const support::Strand& strand() const { return observer_.strand(); }
  Parcels& parcels() { return parcels_; }
  // Grows the buffers to serve so many.
  void provide_for(std::size_t peers, std::size_t carriers);
  transport::QueuePairSpec carrier_spec();
  void note_use(Carrier& carrier) { carrier.last_use = ++uses_; }
  // Sends what is queued for `peer`, or has a carrier dialled.
  void transmit(Peer& peer);
  // Takes all that is in the completion queue by now.
  void catch_up();
  // Something has happened that pairs may be waiting for.
  void advance_waiters();

 private:
  bool poll() override;
  void arm() override {}
  void disarm() override {}

  std::size_t take_completions();
  void on_received(Parcel& parcel, const transport::Completion& completion);
  void deliver(const Gid& source, const std::byte* bytes, std::uint32_t size);
  void post_receive(const Parcel& parcel);
  void keep_ticking();
  void tick();

  transport::QueueObserver& observer_;
  Gid gid_;
  Domain domain_;  // has no regions, so a carrier reaches no memory
  Parcels parcels_;
  CompletionQueue completions_;
  SharedQueue receives_;
  std::size_t receive_count_ = 0;
  std::size_t peer_count_ = 0;
  std::uint64_t uses_ = 0;
  std::unordered_map<std::uint32_t, Pair*> pairs_;
  support::List<Waiter> waiters_;
  TaggedList<Peer, LoadedTag> loaded_;  // has all peers that hold parcels
  support::Timer tick_;
  ExitDelay exit_delay_;
  Switchboard switchboard_;
};

}  // namespace dapl::soft::datagram
