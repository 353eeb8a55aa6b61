// Reads a link's socket, and hands each frame to the requester or the responder.
//
// A send that finds no receive goes into a backlog, and so does every request behind it. Responses,
// receipts and offers pass them, so a side that is short of receives still completes its own
// requests. Only a peer that does not keep to kUncreditedLimit can fill the backlog; the rest then
// waits in the socket.
#pragma once

#include "dapl/providers/soft/iwarp/requester.hpp"
#include "dapl/providers/soft/iwarp/responder.hpp"
#include "dapl/providers/soft/iwarp/socket.hpp"

namespace dapl::soft::iwarp {

// The margin is for headers, and for the empty reads among the requests.
inline constexpr std::size_t kBacklogLimit = kUncreditedLimit + 16384;

inline constexpr std::string_view kPeerSilent =
    "the peer's host did not answer within DAPL_SOFT_TCP_TIMEOUT_MS";

class Reader final : private FrameSink {
 public:
  // `terms` outlives it.
  Reader(Stream& stream, Requester& requester, Responder& responder, const Terms& terms);

  // Takes a burst from the socket. Returns whether it had anything, its end included.
  bool read();
  // Takes all that is in the socket now.
  void drain();
  // Delivers what waited for a receive.
  void resume();

  // The bytes taken from the socket.
  std::uint64_t received() const { return received_; }
  bool mid_message() const {
    return !in_last_frame_ || !wire_.between_frames() || !arrived_.empty();
  }
  bool heard() const { return stream_.peer != Peer::Unheard; }
  // Whether the peer may have reported success for a send in the backlog.
  bool owes_delivery() const { return stream_.peer != Peer::Ours && !backlog_.empty(); }
  bool full() const { return wire_.paused() && !ended_ && stream_.heeds_peer(); }
  void refuse_backlog();

  // Nothing more will arrive.
  bool ended() const { return ended_; }
  // Why that was no orderly end; empty if it was one.
  std::string_view breakage() const;
  bool terminated() const { return terminated_; }

  std::size_t touched() const;
  void trim();

 private:
  Transfer receive_into_buffer();
  Transfer receive_into_place(const Buffers& destination);
  bool in_long_payload() const;
  void parse();
  void replay();
  bool hold_back(const Header& header, Bytes head);

  bool on_head(const Header& header, Bytes head) override;
  std::size_t on_payload(Bytes bytes) override;
  bool on_end() override;
  void on_malformed(Fault fault, Bytes head) override { stream_.refuse(fault, head); }

  Stream& stream_;
  Requester& requester_;
  Responder& responder_;
  const Terms& terms_;

  Buffer arrived_;
  Parser wire_;
  Placer* placer_ = nullptr;  // of the wire's current frame; null if that goes into the backlog
  std::uint32_t held_length_ = 0;
  Buffer backlog_;  // made when it is first needed
  Parser replay_{false};

  std::uint64_t received_ = 0;
  bool in_last_frame_ = true;
  bool took_leave_ = false;
  bool terminated_ = false;
  bool ended_ = false;
  int error_ = 0;
  Cause tunnel_failure_;  // the tunnel goes with the socket, before the ending is reported
};

}  // namespace dapl::soft::iwarp
