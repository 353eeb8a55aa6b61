#include "tests/cm/relay.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <deque>

#include "dapl/providers/ibverbs/cm/mailbox_address.hpp"

namespace cm_cases {
namespace {

namespace verbs = dapl::ibverbs;

struct LabPort {
  verbs::Port port{"rxe0", 1};
  verbs::Fabric fabric{port, support::Settings(declared_settings::kUcm, "", ""), std::nullopt};
  cm::Gid gid = std::bit_cast<cm::Gid>(fabric.gid());
};

const LabPort& lab() {
  static const LabPort port;
  return port;
}

ibv_cq* make_queue(int depth) {
  return verbs::created(ibv_create_cq(lab().port.context(), depth, nullptr, nullptr, 0), "queue");
}

}  // namespace

cm::Message offer_from_this_port(Operation operation) {
  cm::Message message{
      .operation = operation,
      .flags = operation == Operation::Request ? cm::kOffersGid : cm::kTookGid,
      .reads_in = 1,
      .mtu = IBV_MTU_1024,
      .source = {.number = 0xfffff0, .gid = lab().gid, .type = cm::PairType::Reliable},
      .preferred_gid = lab().gid};
  message.set_data(std::as_bytes(std::span(kOfferData)));
  return message;
}

std::uint32_t mailbox_of(Destination destination) {
  return cm::from_ia_address(support::SocketAddress(*destination.pointer())).value().number;
}

DatagramSocket::DatagramSocket()
    : domain_(verbs::created(ibv_alloc_pd(lab().port.context()), "domain")),
      memory_(kReceives * kSlot + kLongest),
      region_(verbs::created(ibv_reg_mr(domain_.get(), memory_.data(), memory_.size(),
                                        unsigned{IBV_ACCESS_LOCAL_WRITE}),
                             "region")),
      sends_(make_queue(1)),
      receives_(make_queue(kReceives)) {
  ibv_ah_attr path = lab().fabric.path_to(0, lab().fabric.gid());
  path_.reset(verbs::created(ibv_create_ah(domain_.get(), &path), "path"));
  ibv_qp_init_attr wanted{};
  wanted.send_cq = sends_.get();
  wanted.recv_cq = receives_.get();
  wanted.cap = {2, kReceives, 1, 1, 0};
  wanted.qp_type = IBV_QPT_UD;
  wanted.sq_sig_all = 1;
  pair_.reset(verbs::created(ibv_create_qp(domain_.get(), &wanted), "queue pair"));
  lab().fabric.initialise(*pair_);
  for (std::uint32_t slot = 0; slot < kReceives; ++slot) post_receive(slot);
}

Destination DatagramSocket::destination(DAT_CONN_QUAL qualifier) const {
  return {cm::to_ia_address({0, lab().gid, pair_->qp_num}).v6(), qualifier};
}

void DatagramSocket::post_receive(std::uint64_t slot) {
  ibv_sge room{reinterpret_cast<std::uintptr_t>(&memory_[slot * kSlot]), kSlot, region_->lkey};
  ibv_recv_wr work{slot, nullptr, &room, 1};
  ibv_recv_wr* refused = nullptr;
  EXPECT(ibv_post_recv(pair_.get(), &work, &refused) == 0);
}

void DatagramSocket::send(std::uint32_t mailbox, cm::Bytes wire) {
  std::byte* const buffer = &memory_[kReceives * kSlot];
  std::ranges::copy(wire, buffer);
  ibv_sge bytes{reinterpret_cast<std::uintptr_t>(buffer), static_cast<std::uint32_t>(wire.size()),
                region_->lkey};
  ibv_send_wr work{};
  work.sg_list = &bytes;
  work.num_sge = 1;
  work.opcode = IBV_WR_SEND;
  work.wr.ud = {path_.get(), mailbox, verbs::kDatagramKey};
  ibv_send_wr* refused = nullptr;
  EXPECT(ibv_post_send(pair_.get(), &work, &refused) == 0);
  ibv_wc done{};
  eventually([&] { return ibv_poll_cq(sends_.get(), 1, &done) == 1; });
  EXPECT(done.status == IBV_WC_SUCCESS);
}

std::optional<DatagramSocket::Arrival> DatagramSocket::poll() {
  ibv_wc done{};
  if (ibv_poll_cq(receives_.get(), 1, &done) != 1) return std::nullopt;
  EXPECT(done.status == IBV_WC_SUCCESS);
  const std::byte* const slot = &memory_[done.wr_id * kSlot];
  Arrival arrival{Wire(slot + sizeof(ibv_grh), slot + done.byte_len), done.src_qp};
  post_receive(done.wr_id);
  return arrival;
}

cm::Message DatagramSocket::next_message() {
  std::optional<Arrival> arrival;
  eventually([&] { return (arrival = poll()).has_value(); });
  return cm::decode_datagram(arrival->wire).message.value();
}

Relay::Relay(Destination& server, Judge judge)
    : server_(mailbox_of(server)), judge_(std::move(judge)), thread_([this] { run(); }) {
  server = socket_.destination(server.qualifier);
}

void Relay::run() {
  using Clock = std::chrono::steady_clock;
  // Longer than the resend times of the cases, so that a resend and what follows it overtake.
  constexpr std::chrono::milliseconds kDelay{400};
  struct Delayed {
    Clock::time_point due;
    std::uint32_t to;
    Wire wire;
  };
  std::deque<Delayed> delayed;
  std::uint32_t client = 0;
  while (!stopping_) {
    for (; !delayed.empty() && delayed.front().due < Clock::now(); delayed.pop_front()) {
      socket_.send(delayed.front().to, delayed.front().wire);
    }
    const std::optional<DatagramSocket::Arrival> arrival = socket_.poll();
    if (!arrival) {
      usleep(1000);
      continue;
    }
    if (arrival->sender != server_) client = arrival->sender;
    const std::uint32_t to = arrival->sender == server_ ? client : server_;
    cm::Message message = cm::decode_datagram(arrival->wire).message.value();
    const Fate fate = judge_(message);
    const Wire wire = wire_of(message);
    switch (fate) {
      case Fate::Duplicate: socket_.send(to, wire); [[fallthrough]];
      case Fate::Deliver: socket_.send(to, wire); break;
      case Fate::Delay: delayed.push_back({Clock::now() + kDelay, to, wire}); break;
      case Fate::Drop: break;
    }
  }
}

}  // namespace cm_cases
