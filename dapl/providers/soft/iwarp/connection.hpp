// One TCP connection as the core sees it: the handshake, and then a link.
#pragma once

#include "dapl/providers/soft/iwarp/handshake_io.hpp"
#include "dapl/providers/soft/iwarp/tcp_link.hpp"

namespace dapl::soft::iwarp {

class TcpConnection final : public transport::Connection {
 public:
  // Starts to connect.
  TcpConnection(Context& context, QueuePair& pair, const support::SocketAddress& remote,
                transport::PrivateData data, transport::ConnectionObserver& observer);
  // A request that awaits the program's answer.
  TcpConnection(Context& context, support::Descriptor socket, const support::SocketAddress& remote,
                const Handshake& request);
  ~TcpConnection() override;

  support::SocketAddress remote_address() const override { return remote_; }
  DAT_PORT_QUAL local_port() const override { return local_port_; }
  DAT_PORT_QUAL remote_port() const override { return remote_.port(); }
  std::string_view stage() const override;

  void accept(transport::QueuePair& pair, transport::PrivateData reply,
              transport::ConnectionObserver& observer) override;
  void reject(transport::PrivateData reply) override;
  void disconnect(bool failed) override;

 private:
  enum class State : std::uint8_t { Dialling, AwaitingReply, Requested, Linked, Closed };

  void bind_to_adapter();
  void on_socket_ready();
  void on_dialled(int error);
  void on_reply(const Handshake& reply);
  void give_up(transport::Ending ending, std::string_view cause, transport::PrivateData reply = {});
  void refuse(Bytes data);

  Context& context_;
  State state_;
  support::SocketAddress remote_;
  std::uint16_t local_port_ = 0;
  support::Descriptor socket_;
  Handshake request_;

  // The initiator's.
  QueuePair* pair_ = nullptr;
  transport::ConnectionObserver* observer_ = nullptr;
  std::vector<std::byte> request_data_;
  HandshakeReader reply_{Role::Responder};
  std::optional<support::Watch> watch_;

  std::unique_ptr<TcpLink> link_;
};

}  // namespace dapl::soft::iwarp
