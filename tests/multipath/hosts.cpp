#include "hosts.hpp"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <cstdio>

#include "support/kernel.hpp"
#include "support/mptcp.hpp"

namespace multipath_test {
namespace {

using client::text;

support::Descriptor own_namespace() {
  return support::Descriptor(
      support::checked(::open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC), "open"));
}

Host other_than(Host host) { return host == kClient ? kServer : kClient; }

}  // namespace

Hosts::Visit::Visit(const Hosts& hosts, Host host) : origin_(own_namespace()) {
  support::checked(setns(hosts.namespaces_[host].get(), CLONE_NEWNET), "setns");
}

Hosts::Visit::~Visit() { setns(origin_.get(), CLONE_NEWNET); }

Hosts::Hosts(sa_family_t family) : family_(family) {
  if (family == AF_INET6 && access("/proc/net/if_inet6", F_OK) != 0) skip("the kernel has no IPv6");
  for (const Host host : {kServer, kClient}) {
    leave_network();
    if (const auto obstacle = support::mptcp::find_obstacle()) skip(obstacle->problem.c_str());
    namespaces_[host] = own_namespace();
  }
  for (const int link : {1, 2}) {
    run(text("ip link add eth{0} type veth peer name eth{0} netns /proc/{1}/fd/{2}", link, getpid(),
             namespaces_[kServer].get()));
    for (const Host host : {kClient, kServer}) add_address(host, link);
  }
}

// A link that goes down loses its IPv6 address.
void Hosts::add_address(Host host, int link) const {
  run_on(host, text("ip address replace {0}{1} dev eth{2} && ip link set eth{2} up",
                    address(host, link).host(), family_ == AF_INET ? "/24" : "/64 nodad", link));
}

void Hosts::run_on(Host host, const std::string& command) const {
  on(host, [&] { run(command); });
}

void Hosts::follow_datinfo() const {
  for (const Host host : {kClient, kServer}) {
    run_on(host, "'" DATINFO "' soft | grep -o 'ip mptcp .*' | sh -e");
  }
}

support::SocketAddress Hosts::address(Host host, int link) const {
  const std::string digits =
      family_ == AF_INET ? text("10.0.{}.{}", link, host + 1) : text("fd00:{}::{}", link, host + 1);
  return support::SocketAddress::resolve(digits).value();
}

// A frame for a neighbour that is not there vanishes, and tells its sender nothing.
void Hosts::lose(int link, Loss loss) const {
  if (loss == Loss::LinkDown) return run_on(kClient, text("ip link set eth{} down", link));
  for (const Host host : {kClient, kServer}) {
    run_on(host, text("ip neighbour replace {} lladdr 02:00:00:00:00:99 dev eth{}",
                      address(other_than(host), link).host(), link));
  }
}

void Hosts::repair(int link, Loss loss) const {
  if (loss == Loss::LinkDown) return add_address(kClient, link);
  for (const Host host : {kClient, kServer}) {
    run_on(host,
           text("ip neighbour delete {} dev eth{}", address(other_than(host), link).host(), link));
  }
}

int Hosts::subflows(int link) const {
  const std::string host = address(kServer, link).host();
  return on(kClient, [&] {
    return std::stoi(output_of(text("ss -Htn state established dst '[{}]' | wc -l", host)));
  });
}

bool Hosts::listens_on(int link) const {
  const std::string host = address(kServer, link).host();
  return !on(kServer, [&] { return output_of(text("ss -Htln src '[{}]'", host)); }).empty();
}

void Hosts::await_subflows(int count) const {
  eventually("a subflow on each link", [&] {
    return subflows(1) == count && subflows(2) == count && on(kServer, [&] {
             return std::stoi(output_of("ss -Htn state established | wc -l")) == 2 * count;
           });
  });
}

std::unique_ptr<Side> Hosts::open(Host host, const char* ia, std::size_t memory_size) const {
  return on(host, [&] { return std::make_unique<Side>(ia, memory_size); });
}

client::Listener Hosts::listen(const Side& server, DAT_CONN_QUAL qualifier) const {
  return on(kServer, [&] { return client::Listener(server.adapter, qualifier); });
}

void Hosts::connect(Side& client, Side& server) const {
  const DAT_CONN_QUAL qualifier = next_qualifier_++;
  {
    const client::Listener listener = listen(server, qualifier);
    client.start_connect(server.adapter.address(), qualifier);
    on(kServer, [&] { server.start_accept(listener.next(kLimit)); });
  }
  for (const Side* side : {&client, &server}) {
    if (side->connection_event() != DAT_CONNECTION_EVENT_ESTABLISHED) client::fail("no connection");
  }
}

int multipath_connections() {
  const auto option = [](int socket, int name) {
    int value = 0;
    socklen_t size = sizeof value;
    getsockopt(socket, SOL_SOCKET, name, &value, &size);
    return value;
  };
  int count = 0;
  for (int socket = 0; socket < 1024; ++socket) {
    count += option(socket, SO_PROTOCOL) == support::kernel::kIpProtoMptcp &&
             option(socket, SO_ACCEPTCONN) == 0;
  }
  return count;
}

std::string output_of(const std::string& command) {
  const std::unique_ptr<FILE, int (*)(FILE*)> pipe(popen(command.c_str(), "r"), pclose);
  if (!pipe) client::fail("cannot run {}", command);
  std::string output;
  for (int letter = 0; (letter = std::fgetc(pipe.get())) != EOF;)
    output += static_cast<char>(letter);
  return output;
}

}  // namespace multipath_test
