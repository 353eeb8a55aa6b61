// How ucm learns that a peer has died, which nothing else tells a connection without a socket.
//
// Each IA holds a name among its host's abstract Unix sockets: its beacon. The kernel drops the
// name when the process dies, and a forked child does not hold it. Looking for it takes no
// descriptor for each peer. Heartbeats are slower, but find the rest: a peer whose beacon cannot be
// seen from here or was taken by another process, and one whose disconnect was lost.
#pragma once

#include <cstdint>
#include <map>

#include "dapl/providers/ibverbs/cm/mailbox.hpp"
#include "support/abstract_address.hpp"
#include "support/event_loop.hpp"

namespace dapl::ibverbs::cm {

class Lookout {
 public:
  // One connection. It is watched until it is unlinked or destroyed.
  class Ward : public support::ListHook {
   public:
    // It is no longer watched.
    virtual void on_peer_died() = 0;
    // Must leave it watched.
    virtual void on_heartbeat_due() = 0;

   protected:
    ~Ward() = default;
  };

  // With a `heartbeat_interval` of 0 there are none.
  Lookout(support::EventLoop& loop, Mailbox& mailbox, std::chrono::milliseconds heartbeat_interval);

  // 0 if this process may have no Unix socket.
  std::uint64_t beacon() const { return beacon_; }
  // `peer_beacon` is 0 if the peer has none.
  void watch(Ward& ward, std::uint64_t peer_beacon);
  // Whether an IA on this host has that mailbox. It serves before the peer has told us its beacon,
  // but not in place of that, since a later IA may get the same mailbox.
  bool is_open_here(const MailboxAddress& mailbox) const;
  // Peers wait without limit for an IA that is open here, so one that cannot answer must not seem
  // so.
  void set_answering(bool answering);

 private:
  struct Neighbour {
    support::List<Ward> wards;
    bool missed = false;
  };

  enum class Sighting : std::uint8_t { Lit, Dark, Unclear };

  Sighting look_for(std::uint64_t beacon) const;
  Sighting look_at(const support::AbstractAddress& name) const;
  void look_for_beacons();
  void send_heartbeats();

  Mailbox& mailbox_;
  std::uint64_t beacon_;
  support::Descriptor socket_;
  support::Descriptor nameplate_;                  // holds the name that is_open_here() looks for
  std::map<std::uint64_t, Neighbour> neighbours_;  // by beacon
  support::List<Ward> distant_;
  std::chrono::milliseconds heartbeat_interval_;
  support::Timer next_look_;
  support::Timer next_heartbeat_;
};

}  // namespace dapl::ibverbs::cm
