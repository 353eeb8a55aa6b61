// scm's carrier: one TCP connection, kept open for as long as the queue pairs are connected.
#pragma once

#include <optional>

#include "dapl/providers/ibverbs/cm/handshake_line.hpp"
#include "support/descriptor.hpp"
#include "support/event_loop.hpp"

namespace dapl::ibverbs::cm {

// What the sockets of one IA share. It outlives them.
struct SocketContext {
  support::EventLoop& loop;
  transport::DeviceObserver& counters;
  support::SocketAddress address;
  // For a message that the peer sends without waiting for its program. After it, a socket without
  // a request is closed, and the host of a peer that owes a confirmation is probed.
  std::chrono::milliseconds patience;
};

// The TCP port on which we listen for a qualifier, and the one on which OpenFabrics DAPL would.
// They differ where that one is 0 or needs privileges.
struct QualifierPorts {
  std::uint16_t own;
  std::uint16_t traditional;
};
QualifierPorts ports_of(DAT_CONN_QUAL qualifier);

// Nonblocking, and no obstacle to a later listener on its port.
// It needs no TCP_NODELAY: each message answers the peer's last, or a shutdown follows it.
support::Descriptor open_stream_socket(sa_family_t family);
// Saves a handshake its bare acknowledgements. Before connect, or after listen, which undoes it.
void let_answers_acknowledge(int socket);

class SocketLine final : public HandshakeLine {
 public:
  // The service thread connects it, once the first message is sent.
  SocketLine(const SocketContext& context, const support::SocketAddress& remote,
             DAT_CONN_QUAL qualifier);
  // An accepted socket, on which a request is due.
  SocketLine(const SocketContext& context, support::Descriptor socket, const LineEnds& ends);
  ~SocketLine() override { close(); }

  void send(Message message) override;
  void close() override;
  std::string_view stage() const override;

  // Delivers what has arrived. An accepted line's first call to its observer, with a
  // request or a loss, may destroy it.
  void receive();

 private:
  void dial(std::uint16_t port);
  void send_request();
  void on_dial_failed(int error);
  void on_timer();
  void on_silence();
  void probe_host();
  void set_option(int level, int name, int value) const;
  void on_closed(std::string_view cause);
  int write(const Message& message);
  void watch(std::uint32_t events);
  void deliver();
  void deliver_request(const Message& request);
  void lose(transport::Ending ending, std::string_view cause);

  const SocketContext& context_;
  support::Descriptor socket_;
  std::optional<support::Watch> watch_;
  support::Timer timer_;
  Message request_{};
  bool dialling_ = false;          // the request has yet to be written
  bool request_was_late_ = false;  // and nothing has come back
  support::Clock::time_point dialled_at_;
  bool probing_ = false;
  int dial_error_ = 0;
  std::uint16_t dialled_port_ = 0;
  bool awaits_request_ = false;
  std::array<std::byte, kMaxMessageSize> input_{};
  std::size_t input_size_ = 0;
};

}  // namespace dapl::ibverbs::cm
