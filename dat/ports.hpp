// The ports of this host's RDMA devices, as sysfs shows them.
#pragma once

#include <string>
#include <vector>

namespace dat {

struct Interface {
  std::string name;
  std::string address;  // IPv4 first. Empty when it has none, or only a link-local one.
};

struct Port {
  std::string device;
  std::string number;
  std::string folder;
  bool active = false;
  bool iwarp = false;
  std::vector<Interface> interfaces;
  // Why our providers cannot drive it in this process; empty if they can.
  std::string obstacle;

  // A file of the port's folder, without its newline; empty if unreadable.
  std::string attribute(const std::string& name) const;
  // The files of a numbered table such as "gids", as names for attribute(), in order.
  std::vector<std::string> table(const std::string& name) const;
};

std::vector<Port> find_ports();

// Why this process cannot use rdma_cm on any port; empty if it can.
std::string find_rdma_cm_obstacle();

}  // namespace dat
