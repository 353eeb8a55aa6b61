// One link's nudges: the offer that it makes, and when it takes up the peer's.
#pragma once

#include "dapl/providers/soft/iwarp/context.hpp"
#include "dapl/providers/soft/iwarp/patience.hpp"

namespace dapl::soft::iwarp {

class Nudges {
 public:
  // Both need the IA's lock. `socket` is connected to `peer`.
  Nudges(Context& context, int socket, const support::SocketAddress& peer, NudgeTarget& target);
  ~Nudges() { port_.withdraw(token_); }
  Nudges(const Nudges&) = delete;
  Nudges& operator=(const Nudges&) = delete;

  // It needs no lock.
  bool is_peer(const support::SocketAddress& sender) const { return sender.same_host(peer_); }

  // Only a lease makes nudges useful.
  bool owes_offer(bool leased) const { return token_ != 0 && (needed_ || (leased && !offered_)); }
  Header make_offer();
  // The peer's nudge found the program gone. A repeated offer says so.
  void note_need() { needed_ = true; }

  void on_offer(const NudgeOffer& offer);
  bool can_send() const { return peers_offer_.has_value(); }
  Patience& patience() { return patience_; }
  void send(std::uint32_t sequence);

 private:
  NudgePort& port_;
  const support::SocketAddress peer_;
  std::uint16_t tcp_port_ = 0;
  std::uint32_t token_ = 0;
  bool offered_ = false;
  bool needed_ = false;
  std::optional<NudgeOffer> peers_offer_;
  Patience patience_;
};

}  // namespace dapl::soft::iwarp
