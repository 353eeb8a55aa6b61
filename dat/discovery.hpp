// The names that need no line in dat.conf. docs/dat-conf.md lists their forms.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dat/dat_conf.hpp"
#include "dat/presence.hpp"

namespace dat {

// What this host offers, one name for each provider and port, the likeliest to work first.
std::vector<Entry> offered_entries(Host& host);

// The entry of a name in any form.
std::optional<Entry> discover(Host& host, const std::string& name);

// For suggestions: every name that opens, but for DAT 1's spellings.
std::vector<std::string> discoverable_names(Host& host);

// The software IA that suits this host: soft-net, or soft where it has only loopback.
std::string software_name(Host& host);

}  // namespace dat
