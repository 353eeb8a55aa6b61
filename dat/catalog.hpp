// Which entries a program sees, and which a name stands for: those of dat.conf, then the host's.
#pragma once

#include <string>
#include <vector>

#include "dat/dat_conf.hpp"
#include "dat/presence.hpp"

namespace dat {

// What a program of version `major` is offered: one entry for each key.
std::vector<Entry> listed_entries(const Conf& conf, Host& host, std::uint32_t major = 2);

// The entries that can serve `key`, in the order to try them.
std::vector<Entry> candidates(const Conf& conf, Host& host, const Key& key);

// Whether `name` is unknown, or stands only for devices that this host lacks.
bool is_absent(const Conf& conf, Host& host, const std::string& name);

// Why `key` has no candidates, and what may have been meant. The origin may be empty.
Problem explain_unknown(const Conf& conf, Host& host, const Key& key);

// The name to suggest for DAT_FALLBACK.
std::string likely_fallback(const Conf& conf, Host& host, std::uint32_t major);

}  // namespace dat
