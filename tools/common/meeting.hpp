// One server and one client that find each other over TCP, so that the client may use any name of
// the server's host, not only that of its RDMA interface.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "tools/common/channel.hpp"
#include "tools/common/rendezvous.hpp"

namespace client {

class Meeting {
 public:
  static constexpr std::uint16_t kAddressPort = 15828;

  struct Terms {
    std::string program;
    int version;
    DAT_CONN_QUAL qualifier;
    // Empty: the client tries the server's IA name first.
    std::string adapter_name;
    // Empty: this is the server, which waits without limit.
    std::string server_host;
    Reach reach = Reach::Network;
  };

  // The server calls `say_waiting` once a client can reach it.
  Meeting(const Terms& terms, const std::function<void(const Adapter&)>& say_waiting);

  const Adapter& adapter() const { return *adapter_; }
  // For the client.
  const support::SocketAddress& server() const { return server_; }
  Channel& channel() { return *channel_; }
  bool is_client() const { return !listener_; }

  // Connects `endpoint` to the one that the other side joins. The server holds the request for
  // `delay` before it accepts.
  Established join(Endpoint& endpoint, Timeout delay = {});

  // Ends a joined connection, once both sides have finished with it.
  void part(Endpoint& endpoint);

  // Merges the two sides' options, where zero is "not given" and the client's value wins. `most`
  // bounds each.
  Words agree(const Words& mine, const Words& most);

  // Runs `test`, then closes the channel. If either side fails, both throw.
  void hold(const std::function<void()>& test);

 private:
  DAT_CONN_QUAL qualifier_;
  support::SocketAddress server_;
  std::optional<Adapter> adapter_;
  std::optional<Listener> listener_;
  std::optional<Channel> channel_;
};

}  // namespace client
