// A reliable or datagram queue pair, and what a connection manager needs of it.
#pragma once

#include <cstdint>
#include <memory>

#include "dapl/providers/ibverbs/handles.hpp"
#include "dapl/providers/ibverbs/memory.hpp"
#include "dapl/transport/transport.hpp"

namespace dapl::ibverbs {

class BindGate;
class Device;
class ReadGate;
class Reservation;

// What a handshake learns of the other end. Integers are in host order.
struct RemotePair {
  std::uint16_t lid;
  ibv_gid gid;
  std::uint32_t number;
  ibv_mtu mtu;  // of the path: the smaller of the two offers
  std::uint8_t reads_in;
  std::uint32_t first_sequence_number;  // both ways
  bool from_first_gid = false;          // see Fabric::first_gid
};

// A reliable pair starts in INIT, and a datagram pair in RTS.
class QueuePair final : public transport::QueuePair {
 public:
  QueuePair(Device& device, const transport::QueuePairSpec& spec);
  ~QueuePair() override;

  // Every queue pair that the core hands to a verbs connector is one of these.
  static QueuePair& from(transport::QueuePair& pair) { return static_cast<QueuePair&>(pair); }

  ibv_qp* native() const { return pair_.get(); }
  // Puts off destroying the device's pair and what it is made of. It must complete nothing once
  // it is stopped.
  const std::shared_ptr<ibv_qp>& shared() const { return pair_; }
  ibv_pd* domain() const { return pair_->pd; }
  bool is_datagram() const { return pair_->qp_type == IBV_QPT_UD; }
  std::uint32_t inline_limit() const { return inline_limit_; }
  std::uint8_t reads_in() const { return reads_in_; }
  std::uint8_t reads_out() const { return reads_out_; }

  // Takes a reliable pair to RTS with the fabric's settings. On RoCE the kernel first resolves the
  // peer's Ethernet address, which can take a second. Throws Error.
  void connect(const RemotePair& remote);
  // For a connection that the kernel makes: it allows at least these many reads at once.
  void note_reads_allowed(std::uint8_t count);
  // Whether the device has put it in the error state. Ask when the peer disconnects, before stop():
  // if so, the connection ends as Broken, since not every device raises an event for that.
  bool has_failed() const;
  // Tests a connected pair with an empty write, which the peer's device answers even while its
  // process is stopped. A failure goes to DeviceObserver::on_queue_pair_failed.
  void send_heartbeat();
  // From a datagram pair's domain to a remote one. Throws Error.
  std::unique_ptr<transport::AddressHandle> create_address_handle(
      std::uint16_t lid, const ibv_gid& gid, std::uint32_t number,
      bool from_first_gid = false) const;

  std::uint32_t number() const override { return pair_->qp_num; }
  DAT_RETURN post_request(const transport::Request& request) override;
  DAT_RETURN post_receive(transport::WorkId id, const transport::Segment* segments,
                          std::uint32_t count) override;
  DAT_RETURN post_bind(const transport::Bind& bind, std::uint32_t& key) override;
  void stop(bool requests_outstanding) override;

  // The device will take no more receives from the shared queue for this pair.
  void note_last_receive() { awaits_last_receive_ = false; }
  // See BindGate::on_probe_ended.
  bool on_probe_ended(bool succeeded);
  void on_request_failed();
  void on_sequenced_ended(std::uint64_t id, DAT_DTO_COMPLETION_STATUS status);
  void on_heartbeat_ended(ibv_wc_status status);

 private:
  DAT_RETURN post_uncommon(const transport::Request& request);
  DAT_RETURN post_marker(std::uint64_t id, unsigned flags);
  DAT_RETURN post(ibv_send_wr& work);
  bool move_to(ibv_qp_state state);
  void await_flush();

  Device& device_;
  Domain::Member membership_;
  std::shared_ptr<Reservation> request_room_;
  std::shared_ptr<Reservation> receive_room_;
  Owned<ibv_ah> marker_path_;  // datagram pairs only
  std::shared_ptr<ibv_qp> pair_;
  std::unique_ptr<ReadGate> read_gate_;  // if the device needs one
  std::uint32_t inline_limit_ = 0;
  // Requests from this opcode on leave the fast path.
  transport::Opcode first_uncommon_ = transport::Opcode::Read;
  std::uint8_t reads_in_;
  std::uint8_t reads_out_;
  bool awaits_last_receive_ = false;
  bool awaits_heartbeat_ = false;
  bool stopped_ = false;
  std::uint32_t request_depth_;
  std::uint32_t request_segments_;
  std::unique_ptr<BindGate> gate_;  // from the first bind on, if the device needs one
};

}  // namespace dapl::ibverbs
