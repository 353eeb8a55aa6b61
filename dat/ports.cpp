#include "dat/ports.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <net/if_arp.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "dat/file.hpp"
#include "support/descriptor.hpp"
#include "support/interfaces.hpp"

namespace dat {
namespace {

std::string read_attribute(const std::string& path) {
  const std::string content = read_file(path, 4096).value_or("");
  return content.substr(0, content.find('\n'));
}

// In natural order, so that mlx5_2 precedes mlx5_10.
std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  if (!folder) {
    support::throw_if_shortage(path.c_str());
    return names;
  }
  while (const dirent* item = readdir(folder.get())) {
    if (item->d_name[0] != '.') names.emplace_back(item->d_name);
  }
  std::sort(names.begin(), names.end(), [](const std::string& left, const std::string& right) {
    return strverscmp(left.c_str(), right.c_str()) < 0;
  });
  return names;
}

std::string hex_digits(std::string address) {
  std::erase(address, ':');
  return address;
}

// The first GID of an iWARP port starts with its interface's MAC address. That of an InfiniBand
// port ends with its GUID, as the hardware address of an IPoIB interface does.
std::vector<std::string> interfaces_by_hardware_address(const Port& port) {
  constexpr std::size_t kGidDigits = 32;
  constexpr std::size_t kMacDigits = 12;
  const std::string gid = hex_digits(port.attribute("gids/0"));
  if (gid.size() != kGidDigits) return {};
  const std::string part = port.iwarp ? gid.substr(0, kMacDigits) : gid.substr(kGidDigits / 2);
  const std::string type = std::to_string(port.iwarp ? ARPHRD_ETHER : ARPHRD_INFINIBAND);
  std::vector<std::string> names;
  for (const std::string& name : list_folder("/sys/class/net")) {
    const std::string folder = "/sys/class/net/" + name;
    if (read_attribute(folder + "/type") == type &&
        hex_digits(read_attribute(folder + "/address")).ends_with(part)) {
      names.push_back(name);
    }
  }
  return names;
}

// Each RoCE GID names its interface, which may be a VLAN or a bond.
std::vector<std::string> roce_interfaces(const Port& port) {
  std::vector<std::string> names;
  for (const std::string& file : port.table("gid_attrs/ndevs")) {
    std::string name = port.attribute(file);
    if (!name.empty() && std::find(names.begin(), names.end(), name) == names.end()) {
      names.push_back(std::move(name));
    }
  }
  return names;
}

using Addresses = std::vector<support::InterfaceAddress>;

std::string address_of(const std::string& interface, const Addresses& addresses) {
  std::string ipv6;
  for (const support::InterfaceAddress& entry : addresses) {
    if (entry.link() != interface || entry.address.is_link_local()) continue;
    if (entry.address.family() == AF_INET) return entry.address.host();
    ipv6 = entry.address.host();
  }
  return ipv6;
}

// A container shows its host's devices in sysfs, whether or not it was given them.
std::string check_node(const std::string& name) {
  const std::string node = "/dev/infiniband/" + name;
  if (faccessat(AT_FDCWD, node.c_str(), R_OK | W_OK, AT_EACCESS) == 0) return "";
  return node + " is missing or closed to this user";
}

std::string find_obstacle(const std::string& device, const std::string& node_type) {
  // usNIC and EFA have types of their own, and no reliable connections.
  if (!node_type.empty() && !node_type.ends_with(" CA") && !node_type.ends_with(" RNIC")) {
    return device + " has no reliable connections";
  }
  // Where sysfs shows no node, libibverbs may yet have its module loaded.
  for (const std::string& name : list_folder("/sys/class/infiniband_verbs")) {
    if (read_attribute("/sys/class/infiniband_verbs/" + name + "/ibdev") == device) {
      return check_node(name);
    }
  }
  return "";
}

Port read_port(const std::string& device, const std::string& number, const Addresses& addresses) {
  const std::string device_folder = "/sys/class/infiniband/" + device;
  Port port;
  port.device = device;
  port.number = number;
  port.folder = device_folder + "/ports/" + number;
  port.active = port.attribute("state").ends_with("ACTIVE");
  const std::string node_type = read_attribute(device_folder + "/node_type");
  port.iwarp = node_type.ends_with("RNIC");
  port.obstacle = find_obstacle(device, node_type);
  const bool roce = !port.iwarp && port.attribute("link_layer") == "Ethernet";
  for (const std::string& name :
       roce ? roce_interfaces(port) : interfaces_by_hardware_address(port)) {
    port.interfaces.push_back({name, address_of(name, addresses)});
  }
  return port;
}

}  // namespace

std::string Port::attribute(const std::string& name) const {
  return read_attribute(folder + '/' + name);
}

std::vector<std::string> Port::table(const std::string& name) const {
  std::vector<std::string> files = list_folder(folder + '/' + name);
  for (std::string& file : files) file.insert(0, name + '/');
  return files;
}

std::string find_rdma_cm_obstacle() {
  return access("/sys/class/misc/rdma_cm", F_OK) == 0 ? check_node("rdma_cm") : "";
}

std::vector<Port> find_ports() {
  std::vector<Port> ports;
  const std::vector<std::string> devices = list_folder("/sys/class/infiniband");
  if (devices.empty()) return ports;
  const Addresses addresses = support::find_addresses();
  for (const std::string& device : devices) {
    for (const std::string& number : list_folder("/sys/class/infiniband/" + device + "/ports")) {
      ports.push_back(read_port(device, number, addresses));
    }
  }
  return ports;
}

}  // namespace dat
