// Which entries a name stands for: those of dat.conf, else a device that is present, or `soft`.
#pragma once

#include <string>
#include <vector>

#include "dat/dat_conf.hpp"

namespace dat {

// Entries for the devices present, the likeliest to work first, and then `soft`.
std::vector<Entry> host_entries();

// What dat_registry_list_providers reports: the first entry of each key.
std::vector<Entry> listed_entries(const Conf& conf);

// The entries that can serve `key`, in the order to try them.
std::vector<Entry> candidates(const Conf& conf, const Key& key);

// Why `key` has no candidates, and what may have been meant. The origin may be empty.
Problem explain_absence(const Conf& conf, const Key& key);

}  // namespace dat
