#include "dat/catalog.hpp"

#include <algorithm>
#include <set>

#include "dat/ports.hpp"
#include "support/log.hpp"
#include "support/spelling.hpp"

namespace dat {
namespace {

constexpr const char* kCmaLibrary = "libdaplofa.so.2";
constexpr const char* kScmLibrary = "libdaploscm.so.2";
constexpr const char* kUcmLibrary = "libdaploucm.so.2";
constexpr const char* kDiscoveredPrefix = "ofa-v2-";

// Programs take the first IA listed. Aliases open but are not listed.
enum class Rank { HasAddress, Active, Doubtful, Software, Alias };

struct Found {
  Rank rank;
  Entry entry;
};

Entry make_entry(std::string name, const char* library, std::string ia_params, const char* origin) {
  Entry entry;
  entry.key.name = std::move(name);
  entry.library = library;
  entry.ia_params = std::move(ia_params);
  entry.origin = origin;
  return entry;
}

Found soft_ia() {
  return {Rank::Software, make_entry("soft", "libdaplosoft.so.2", "lo 0", "built-in")};
}

void add_names(const Port& port, std::vector<Found>& found) {
  const auto add = [&](Rank rank, const std::string& name, const char* library,
                       const std::string& ia_params) {
    found.push_back({rank, make_entry(kDiscoveredPrefix + name, library, ia_params, "discovered")});
  };
  for (const Interface& interface : port.interfaces) {
    const bool ready = port.active && !interface.address.empty();
    add(ready ? Rank::HasAddress : Rank::Doubtful, interface.name, kCmaLibrary,
        interface.name + " 0");
  }
  const std::string name = port.device + '-' + port.number;
  const std::string ia_params = port.device + ' ' + port.number;
  // An iWARP device connects only through rdma_cm; the other providers say so when asked.
  const Rank rank = port.iwarp ? Rank::Alias : port.active ? Rank::Active : Rank::Doubtful;
  if (port.iwarp && !port.interfaces.empty()) {
    add(rank, name, kCmaLibrary, port.interfaces.front().name + " 0");
  } else {
    add(rank, name, kScmLibrary, ia_params);
  }
  add(Rank::Alias, name + 's', kScmLibrary, ia_params);
  add(rank, name + 'u', kUcmLibrary, ia_params);
}

std::vector<Found> find_ias() {
  std::vector<Found> found{soft_ia()};
  for (const Port& port : find_ports()) add_names(port, found);
  std::stable_sort(found.begin(), found.end(),
                   [](const Found& left, const Found& right) { return left.rank < right.rank; });
  return found;
}

// Reads sysfs only for a name that could be there.
std::vector<Entry> implicit_candidates(const Key& key) {
  if (key.major != 2 || key.minor != 0) return {};
  for (Found& found :
       key.name.starts_with(kDiscoveredPrefix) ? find_ias() : std::vector{soft_ia()}) {
    if (found.entry.key.name != key.name) continue;
    found.entry.key = key;
    return {found.entry};
  }
  return {};
}

// A later minor version serves programs written for an earlier one.
bool serves(const Entry& entry, const Key& key) {
  return entry.usable() && entry.key.major == key.major && entry.key.minor >= key.minor &&
         entry.key.thread_safe == key.thread_safe;
}

Problem explain_mismatch(const Entry& entry, const Key& key) {
  if (entry.is_for_us() && !entry.is_default) {
    return {entry.origin,
            support::text("\"{}\" is marked nondefault; mark it default to open it", key.name)};
  }
  return {entry.origin,
          support::text("\"{}\" is declared {}, but the program asked for {}", key.name,
                        format_api(entry.key, entry.kernel), format_api(key))};
}

}  // namespace

std::vector<Entry> host_entries() {
  std::vector<Entry> entries;
  for (Found& found : find_ias()) {
    if (found.rank != Rank::Alias) entries.push_back(std::move(found.entry));
  }
  return entries;
}

std::vector<Entry> listed_entries(const Conf& conf) {
  std::vector<Entry> entries = conf.path.empty() ? host_entries() : conf.entries;
  std::set<Key> seen;
  std::erase_if(entries, [&](const Entry& entry) {
    return !entry.usable() || !seen.insert(entry.key).second;
  });
  return entries;
}

std::vector<Entry> candidates(const Conf& conf, const Key& key) {
  std::vector<Entry> entries;
  bool named_in_file = false;
  for (const Entry& entry : conf.entries) {
    if (entry.key.name != key.name || !entry.is_for_us()) continue;
    named_in_file = true;
    if (serves(entry, key)) entries.push_back(entry);
  }
  if (!named_in_file) return implicit_candidates(key);
  std::stable_partition(entries.begin(), entries.end(),
                        [&](const Entry& entry) { return entry.key == key; });
  return entries;
}

Problem explain_absence(const Conf& conf, const Key& key) {
  std::vector<Entry> known = conf.entries;
  std::stable_partition(known.begin(), known.end(),
                        [](const Entry& entry) { return entry.usable(); });
  for (Found& found : find_ias()) known.push_back(std::move(found.entry));

  support::NearestName nearest(key.name, std::min<std::size_t>(3, (key.name.size() + 1) / 3));
  for (const Entry& entry : known) {
    if (entry.key.name == key.name) return explain_mismatch(entry, key);
    if (entry.usable()) nearest.consider(entry.key.name);
  }
  const std::string where = conf.path.empty() ? "on this host, which has no dat.conf"
                                              : "in " + conf.path + " or on this host";
  const std::string advice = nearest.get().empty()
                                 ? "`datinfo` lists those that open"
                                 : support::text("did you mean \"{}\"?", nearest.get());
  return {"", support::text("no IA named \"{}\" {}; {}", key.name, where, advice)};
}

}  // namespace dat
