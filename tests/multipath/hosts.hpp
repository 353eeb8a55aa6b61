// Two hosts with two links between them: network namespaces, in which one process has IAs of both.
#pragma once

#include "tests/iwarp/side.hpp"

namespace multipath_test {

using namespace iwarp_test;

inline constexpr DAT_CONN_QUAL kQualifier = kFirstQualifier;

enum Host : std::uint8_t { kClient, kServer };
enum class Loss : std::uint8_t { LinkDown, Silent };

// The links are eth1 and eth2. The thread is in the client's namespace.
class Hosts {
 public:
  explicit Hosts(sa_family_t family = AF_INET);

  // Returns what `step` does, which runs on that host.
  template <typename Step>
  auto on(Host host, Step step) const {
    const Visit visit(*this, host);
    return step();
  }
  void run_on(Host host, const std::string& command) const;
  // Runs the `ip mptcp` commands that datinfo prints on each.
  void follow_datinfo() const;

  support::SocketAddress address(Host host, int link) const;
  void lose(int link, Loss loss) const;
  void repair(int link, Loss loss) const;
  // The client's established TCP connections over that link.
  int subflows(int link) const;
  // Whether anything listens on the server's address there.
  bool listens_on(int link) const;
  // Until both ends have that many on each link.
  void await_subflows(int count) const;

  std::unique_ptr<Side> open(Host host, const char* ia, std::size_t memory_size = 1 << 20) const;
  client::Listener listen(const Side& server, DAT_CONN_QUAL qualifier) const;
  // The service point goes as soon as it has the request.
  void connect(Side& client, Side& server) const;

 private:
  class Visit {
   public:
    Visit(const Hosts& hosts, Host host);
    ~Visit();

   private:
    support::Descriptor origin_;
  };

  void add_address(Host host, int link) const;

  sa_family_t family_;
  std::array<support::Descriptor, 2> namespaces_;
  mutable DAT_CONN_QUAL next_qualifier_ = kFirstQualifier + 100;
};

struct Pair {
  Pair(const Hosts& hosts, const char* client_ia, const char* server_ia)
      : client(hosts.open(kClient, client_ia)), server(hosts.open(kServer, server_ia)) {
    hosts.connect(*client, *server);
  }

  std::unique_ptr<Side> client, server;
};

// The sockets of Multipath TCP that this process has, less those that listen.
int multipath_connections();
// Of a shell command.
std::string output_of(const std::string& command);

}  // namespace multipath_test
