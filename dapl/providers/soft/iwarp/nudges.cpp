#include "dapl/providers/soft/iwarp/nudges.hpp"

#include "dapl/providers/soft/iwarp/socket.hpp"

namespace dapl::soft::iwarp {
namespace {

// No peer may aim datagrams at a standard service.
constexpr std::uint16_t kFirstUnprivilegedPort = 1024;

}  // namespace

// A peer knows this side by the connection's address alone, so the port must have that one.
Nudges::Nudges(Context& context, int socket, const support::SocketAddress& peer,
               NudgeTarget& target)
    : port_(context.nudge_port), peer_(peer) {
  const support::SocketAddress own = local_address(socket);
  tcp_port_ = own.port();
  if (own.same_host(context.address)) token_ = port_.enrol(target);
}

Header Nudges::make_offer() {
  offered_ = true;
  needed_ = false;
  return NudgeOffer{tcp_port_, port_.port(), token_}.encode();
}

void Nudges::on_offer(const NudgeOffer& offer) {
  // With another TCP port, the address is that of a tunnel or a NAT, and not the peer's.
  if (token_ == 0 || offer.tcp_port != peer_.port() || offer.udp_port < kFirstUnprivilegedPort) {
    return;
  }
  if (peers_offer_) patience_.note_need();
  peers_offer_ = offer;
}

void Nudges::send(std::uint32_t sequence) {
  if (!peers_offer_) return;
  port_.send({peers_offer_->token, sequence}, peer_.with_port(peers_offer_->udp_port));
  patience_.note_nudge();
}

}  // namespace dapl::soft::iwarp
