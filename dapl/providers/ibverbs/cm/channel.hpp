// What the handshake needs from its carrier: messages to and from one peer, once each and in order.
#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <memory>
#include <string_view>

#include "dapl/providers/ibverbs/cm/message.hpp"
#include "dapl/transport/transport.hpp"

namespace dapl::ibverbs::cm {

// Programs tell their peers to connect just before they listen, so a refusal is final only after
// the request has been repeated with these pauses.
inline constexpr std::array kRedialDelays{
    std::chrono::milliseconds{1}, std::chrono::milliseconds{4}, std::chrono::milliseconds{16},
    std::chrono::milliseconds{64}};

// It is called from the service thread alone, and may call the channel's send() and close().
class ChannelObserver {
 public:
  virtual void on_message(const Message& message) = 0;
  // The peer is out of reach, silent for too long, gone, or talking nonsense. Nothing follows.
  virtual void on_lost(transport::Ending ending, std::string_view cause) = 0;
  // The channel cannot tell whether the peer lives, so the queue pair must find out.
  virtual void on_heartbeat_due() {}

 protected:
  ~ChannelObserver() = default;
};

struct ChannelEnds {
  support::SocketAddress remote;  // the peer's IA address
  DAT_PORT_QUAL local_port = 0;
  DAT_PORT_QUAL remote_port = 0;
};

// Destroying it closes it.
class Channel : public transport::Resource {
 public:
  // Adds the carrier's own fields. A failure goes to the observer, later.
  virtual void send(Message message) = 0;
  // The observer hears nothing more. The last message sent still reaches the peer.
  virtual void close() = 0;
  // What a request is waiting for.
  virtual std::string_view stage() const { return "waiting for the peer to accept"; }

  void observe(ChannelObserver& observer) { observer_ = &observer; }
  const ChannelEnds& ends() const { return ends_; }

 protected:
  ChannelObserver* observer_ = nullptr;
  ChannelEnds ends_;
};

// Takes over a channel on which a request has arrived.
using RequestHandler = std::function<void(std::unique_ptr<Channel>, const Message& request)>;

}  // namespace dapl::ibverbs::cm
