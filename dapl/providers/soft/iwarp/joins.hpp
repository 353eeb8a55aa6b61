// A peer adds a subflow by a join, which reaches its connection only through a listener on the
// address that it calls. These are such listeners, on the host's announced addresses besides the
// IA's. They take no new connection.
#pragma once

#include <map>
#include <memory>

#include "dapl/providers/soft/iwarp/socket.hpp"
#include "support/event_loop.hpp"

namespace dapl::soft::iwarp {

// All of it runs with the IA's lock.
class Joins {
 public:
  class Port;
  // Joins are taken on a port while its service point, or a connection from that, has a hold.
  using Hold = std::shared_ptr<Port>;

  // Throws Error if `options` ask for multipath and the host cannot give it.
  Joins(support::EventLoop& loop, const support::SocketAddress& own, const SocketOptions& options);

  // Null without multipath, and on loopback.
  Hold hold(std::uint16_t port);

 private:
  class Listener;

  std::vector<support::SocketAddress> announced_addresses() const;
  void review();

  support::EventLoop& loop_;
  support::SocketAddress own_;
  SocketOptions options_;
  std::map<std::uint16_t, std::weak_ptr<Port>> ports_;
  std::optional<support::Timer> review_;  // if joins are taken
};

}  // namespace dapl::soft::iwarp
