// Whether this host has the device that an entry names, judged without opening it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "dat/dat_conf.hpp"
#include "dat/ports.hpp"

// What datinfo gives a Host. libdat2 exports it, since it alone knows where its providers are.
extern "C" bool dats_provider_loads(const char* library);

namespace dat {

// What cannot be judged, such as another project's provider, counts as ready. What we cannot
// drive is absent.
enum class Presence : std::uint8_t { Ready, Down, Absent };

// One look at the host, taken when it is first needed.
class Host {
 public:
  // `loads` tells whether a provider's library does, which takes rdma-core.
  explicit Host(bool (*loads)(const char* library)) : loads_(loads) {}

  const std::vector<Port>& ports();
  Presence presence_of(const Entry& entry);
  bool has_library_of(const Entry& entry);
  // For an entry that is absent.
  std::string explain_absence(const Entry& entry);

 private:
  Presence presence_of_device(const Entry& entry);
  Presence presence_of_port(const std::string& device, const std::string& number);
  Presence presence_of_rdma_interface(const std::string& target);

  bool (*loads_)(const char*);
  std::map<std::string, bool> loading_;
  std::optional<std::vector<Port>> ports_;
};

Presence presence_of(const Port& port);
Presence presence_of(const Port& port, const Interface& interface);

}  // namespace dat
