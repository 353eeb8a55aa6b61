// An ordinary connection, hidden from the program, over which two hubs send datagrams both ways.
#pragma once

#include <memory>
#include <optional>

#include "dapl/providers/soft/datagram/parcel.hpp"
#include "dapl/providers/soft/queue_pair.hpp"

namespace dapl::soft::datagram {

class Resolution;
struct Changes;
struct OfPeerTag;
struct ChangedTag;

// The most datagrams in flight on one. They all fit the rings of shared memory.
inline constexpr std::uint32_t kWindow = 48;

// Its link reports with the group's lock alone, so it only takes note, and the switchboard acts.
class Carrier final : public TaggedHook<OfPeerTag>,
                      public TaggedHook<ChangedTag>,
                      private transport::ConnectionObserver {
 public:
  enum class Phase : std::uint8_t {
    Opening,
    Established,  // the switchboard has yet to see that
    Open,
    Retiring,  // takes no more datagrams, and ends when those in flight have arrived
    Ended,
  };

  Carrier(const transport::QueuePairSpec& spec, std::uint32_t number, Changes& changes);

  void dial(transport::Connector& connector, const transport::ConnectSpec& spec);
  // Takes `connection` unless it throws.
  void accept(std::unique_ptr<transport::Connection>& connection, const Card& request,
              const Card& reply);
  void open() { phase_ = Phase::Open; }
  void retire();
  // Has the switchboard close it. `cause` is for a person.
  void end(transport::Ending ending, std::string_view cause);
  // Afterwards, all of its work has a completion.
  void close();

  void send(const Parcel& parcel, const Parcels& parcels);
  void note_change();

  Phase phase() const { return phase_; }
  std::uint32_t number() const { return pair_.number(); }
  const transport::Connection* connection() const { return connection_.get(); }
  const support::SocketAddress& remote() const { return remote_; }
  const Gid& remote_gid() const { return remote_gid_; }
  bool dialled() const { return dialled_; }
  // Whether the handshake was completed, by the hub that was meant.
  bool was_established() const { return was_established_; }
  // The peer's request or reply. After a program's rejection, it has only that program's data.
  const Card& card() const { return card_; }
  transport::Ending ending() const { return ending_; }
  std::string_view cause() const { return {cause_.data(), cause_size_}; }
  bool found_peer_busy() const { return card_.purpose == Purpose::Busy; }

  Peer* peer = nullptr;              // in a resolution that this side began, not before its end
  Resolution* resolution = nullptr;  // until that has its answer
  std::optional<std::uint64_t> expected_hub;
  const support::Clock::time_point birth = support::Clock::now();
  bool made_way = false;       // before the peer had answered
  std::uint64_t last_use = 0;  // by the hub's count; 0 until it has served a purpose

 private:
  void on_established(transport::PrivateData reply) override;
  void on_ended(transport::Ending ending, std::string_view cause,
                transport::PrivateData reply) override;

  QueuePair pair_;
  Changes& changes_;
  std::unique_ptr<transport::Connection> connection_;
  support::SocketAddress remote_;
  Gid remote_gid_{};
  Phase phase_ = Phase::Opening;
  bool dialled_ = false;
  bool was_established_ = false;
  transport::Ending ending_ = transport::Ending::Broken;
  Card card_;
  std::array<char, 256> cause_{};
  std::size_t cause_size_ = 0;
};

// The carriers that something has happened to, and the task that sees to them.
struct Changes {
  TaggedList<Carrier, ChangedTag> carriers;
  support::Task task;
};

}  // namespace dapl::soft::datagram
