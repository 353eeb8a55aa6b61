#include "dat/catalog.hpp"

#include <algorithm>
#include <set>

#include "dat/discovery.hpp"
#include "dat/provider_kind.hpp"
#include "support/log.hpp"
#include "support/spelling.hpp"

namespace dat {
namespace {

using support::text;

constexpr std::uint32_t kLastDat1Minor = 2;

// The file is shared with the kernel's API. libdat.so.1 runs on any provider of DAT 2, and on none
// of DAT 1, so it takes the lines of DAT 1 for which we have one.
bool is_for(const Entry& entry, std::uint32_t major) {
  return !entry.kernel && (entry.key.major == 2 || (entry.key.major == 1 && major == 1 &&
                                                    kind_of(entry) != ProviderKind::Other));
}

// A later version serves programs written for an earlier one.
bool has_version_for(const Key& offered, const Key& asked) {
  if (asked.major == 1 && asked.minor > kLastDat1Minor) return false;
  return offered.major == asked.major ? offered.minor >= asked.minor
                                      : offered.major == 2 && asked.major == 1;
}

// The lines that speak to a program, or those of one name. For DAT 1, a name's own lines hide those
// of DAT 2.
std::vector<Entry> lines_for(const Conf& conf, std::uint32_t major,
                             const std::string* name = nullptr) {
  std::vector<Entry> lines;
  std::set<std::string> dat1_names;
  for (const Entry& entry : conf.entries) {
    if ((name != nullptr && entry.key.name != *name) || !is_for(entry, major)) continue;
    if (entry.key.major == 1) dat1_names.insert(entry.key.name);
    lines.push_back(entry);
  }
  std::erase_if(lines, [&](const Entry& entry) {
    return entry.key.major != 1 && dat1_names.contains(entry.key.name);
  });
  return lines;
}

// Programs take the first IA, or try only a few, so what can open must come first.
void put_present_first(const Conf& conf, Host& host, std::uint32_t major,
                       std::vector<Entry>& entries) {
  std::vector<std::pair<Presence, std::size_t>> order;
  order.reserve(entries.size());
  for (const Entry& entry : entries) order.emplace_back(host.presence_of(entry), order.size());
  std::ranges::sort(order);

  std::vector<Entry> sorted;
  if (order.empty() || order.front().first > Presence::Unknown) {
    sorted = offered_entries(host);
    for (const Entry& line : lines_for(conf, major)) {
      std::erase_if(sorted, [&](const Entry& found) { return found.key.name == line.key.name; });
    }
  }
  for (const auto& [presence, position] : order) sorted.push_back(std::move(entries[position]));
  entries = std::move(sorted);
}

Problem explain_mismatch(const Entry& entry, const Key& key) {
  if (is_for(entry, key.major) && !entry.is_default) {
    return {entry.origin,
            text("\"{}\" is marked nondefault; mark it default to open it", key.name)};
  }
  if (!entry.kernel && entry.key.major == 1 && key.major == 1 && !is_for(entry, key.major)) {
    return {entry.origin,
            text("\"{}\" names {}, and no provider of DAT 1 can be loaded; name libdaplcma.so.1 or "
                 "libdaplscm.so.1, or write a u2.0 line",
                 key.name, entry.library)};
  }
  return {entry.origin, text("\"{}\" is declared {}, but the program asked for {}", key.name,
                             format_api(entry.key, entry.kernel), format_api(key))};
}

}  // namespace

std::vector<Entry> listed_entries(const Conf& conf, Host& host, std::uint32_t major) {
  std::vector<Entry> entries = lines_for(conf, major);
  const Key dat1{"", 1, kLastDat1Minor};
  std::erase_if(entries, [&](const Entry& entry) {
    return !entry.is_default || (major == 1 && !has_version_for(entry.key, dat1));
  });
  if (!conf.overridden) put_present_first(conf, host, major, entries);
  if (major == 1) {
    for (Entry& entry : entries) entry.key = {entry.key.name, 1, dat1.minor, entry.key.thread_safe};
  }
  std::set<Key> seen;
  std::erase_if(entries, [&](const Entry& entry) { return !seen.insert(entry.key).second; });
  return entries;
}

std::vector<Entry> candidates(const Conf& conf, Host& host, const Key& key) {
  std::vector<Entry> entries = lines_for(conf, key.major, &key.name);
  if (entries.empty()) {
    if (std::optional<Entry> found = discover(host, key.name)) {
      found->key.thread_safe = key.thread_safe;
      // It must not stand in for a protected IA. The provider refuses a key file without a name.
      if (!conf.dropped_key_file.empty() && kind_of(*found) == ProviderKind::Soft) {
        found->platform_params = "soft_key_file=";
        found->origin = conf.dropped_key_file;
      }
      entries.push_back(std::move(*found));
    }
  }
  std::erase_if(entries, [&](const Entry& entry) {
    return !entry.is_default || !has_version_for(entry.key, key) ||
           entry.key.thread_safe != key.thread_safe;
  });
  std::stable_partition(entries.begin(), entries.end(),
                        [&](const Entry& entry) { return entry.key == key; });
  for (Entry& entry : entries) entry.library = library_to_load(entry);
  return entries;
}

// Under any version and keyword: programs probe with several, and must reach the device with one.
bool is_absent(const Conf& conf, Host& host, const std::string& name) {
  bool has_line = false;
  for (const Entry& entry : conf.entries) {
    if (entry.key.name != name || !is_for(entry, 1)) continue;
    if (host.presence_of(entry) != Presence::Absent) return false;
    has_line = true;
  }
  if (has_line) return true;
  const std::optional<Entry> found = discover(host, name);
  return !found || host.presence_of(*found) == Presence::Absent;
}

Problem explain_unknown(const Conf& conf, Host& host, const Key& key) {
  std::vector<Entry> lines = conf.entries;
  const auto usable = [&](const Entry& entry) {
    return is_for(entry, key.major) && entry.is_default;
  };
  std::stable_partition(lines.begin(), lines.end(), usable);
  support::NearestName nearest(key.name, std::min<std::size_t>(3, (key.name.size() + 1) / 3));
  for (const Entry& entry : lines) {
    if (entry.key.name == key.name) return explain_mismatch(entry, key);
    if (usable(entry)) nearest.consider(entry.key.name);
  }
  if (const std::optional<Entry> found = discover(host, key.name)) {
    return explain_mismatch(*found, key);
  }
  for (const std::string& name : discoverable_names(host)) nearest.consider(name);
  const std::string where = conf.path.empty() ? "on this host, which has no dat.conf"
                                              : "in " + conf.path + " or on this host";
  const std::string advice = nearest.get().empty() ? "`datinfo` lists those that open"
                                                   : text("did you mean \"{}\"?", nearest.get());
  return {"", text("no IA named \"{}\" {}; {}", key.name, where, advice)};
}

std::string likely_fallback(const Conf& conf, Host& host, std::uint32_t major) {
  for (const Entry& entry : listed_entries(conf, host, major)) {
    if (host.presence_of(entry) == Presence::Ready) {
      return entry.key.name;
    }
  }
  return software_name(host);
}

}  // namespace dat
