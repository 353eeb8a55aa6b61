// What the handshake needs from its carrier: messages to and from one peer, once each and in order.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "dapl/providers/ibverbs/cm/message.hpp"
#include "dapl/transport/transport.hpp"

namespace dapl::ibverbs::cm {

// It is called from the service thread alone, and may call the line's send() and close().
class LineObserver {
 public:
  virtual void on_message(const Message& message) = 0;
  // The peer is not listening, out of reach, silent for too long, gone, or talking nonsense.
  // Nothing follows.
  virtual void on_lost(transport::Ending ending, std::string_view cause) = 0;
  // The line cannot tell whether the peer lives, so the queue pair must find out.
  virtual void on_heartbeat_due() {}

 protected:
  ~LineObserver() = default;
};

struct LineEnds {
  support::SocketAddress remote;  // the peer's IA address
  DAT_PORT_QUAL local_port = 0;
  DAT_PORT_QUAL remote_port = 0;
};

// Destroying it closes it.
class HandshakeLine : public transport::Resource {
 public:
  // Adds the carrier's own fields. A failure goes to the observer, later.
  virtual void send(Message message) = 0;
  // The observer hears nothing more. The last message sent still reaches the peer.
  virtual void close() = 0;
  // What a request is waiting for.
  virtual std::string_view stage() const { return "waiting for the peer to accept"; }

  void observe(LineObserver& observer) { observer_ = &observer; }
  const LineEnds& ends() const { return ends_; }

 protected:
  LineObserver* observer_ = nullptr;
  LineEnds ends_;
};

// Takes over a line on which a request has arrived.
using RequestHandler = std::function<void(std::unique_ptr<HandshakeLine>, const Message& request)>;

}  // namespace dapl::ibverbs::cm
