// One connection of scm or ucm: request, reply, ready, and later disconnect.
#pragma once

#include <memory>
#include <string>

#include "dapl/providers/ibverbs/cm/channel.hpp"
#include "dapl/providers/ibverbs/device.hpp"
#include "dapl/providers/ibverbs/queue_pair.hpp"

namespace dapl::ibverbs::cm {

class Handshake final : public transport::Connection, private ChannelObserver {
 public:
  // The active side: sends the request.
  static std::unique_ptr<Connection> start(Device& device, std::unique_ptr<Channel> channel,
                                           transport::QueuePair& pair, Bytes data,
                                           transport::ConnectionObserver& observer);
  // The passive side: offers `request`, which came on `channel`, to the listener.
  static void offer(Device& device, std::unique_ptr<Channel> channel, const Message& request,
                    transport::ListenerObserver& listener);

  Handshake(Device& device, std::unique_ptr<Channel> channel);
  ~Handshake() override;

  support::SocketAddress remote_address() const override { return channel_->ends().remote; }
  DAT_PORT_QUAL local_port() const override { return channel_->ends().local_port; }
  DAT_PORT_QUAL remote_port() const override { return channel_->ends().remote_port; }
  std::string_view stage() const override;

  void accept(transport::QueuePair& pair, Bytes reply,
              transport::ConnectionObserver& observer) override;
  void reject(Bytes reply) override;
  void disconnect(bool failed) override;
  std::unique_ptr<transport::AddressHandle> create_address_handle() override;

 private:
  enum class State : std::uint8_t { Requesting, Offered, Replied, Established, Ended };

  void on_message(const Message& message) override;
  void on_lost(transport::Ending ending, std::string_view cause) override;
  void on_heartbeat_due() override;
  void on_reply(const Message& reply);
  void on_disconnect(const Message& message);

  void learn_peer(const Message& offer, bool offers_preferred_gid);
  bool connect_pair();
  Message compose(Operation operation, Bytes data = {}) const;
  void establish(Bytes reply);
  void close();
  void end(transport::Ending ending, std::string_view cause, Bytes reply = {});

  Device& device_;
  std::unique_ptr<Channel> channel_;
  QueuePair* pair_ = nullptr;
  transport::ConnectionObserver* observer_ = nullptr;
  State state_ = State::Requesting;
  std::uint16_t version_ = kVersion;
  PairType type_ = PairType::Reliable;
  RemotePair remote_{};
  std::string early_end_;  // why a request ended before the program accepted it
};

}  // namespace dapl::ibverbs::cm
