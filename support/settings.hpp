// Every setting, declared once. An entry's last field in dat.conf gives `key=value` pairs, and the
// environment overrides them. A key is the variable's name, in any case, with or without DAPL_.
#pragma once

#include <array>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>

namespace support {

// Who reads a setting. None marks those of OpenFabrics DAPL that are accepted and have no effect.
enum class Scope : unsigned {
  None = 0,
  Registry = 1,
  Cma = 2,
  Scm = 4,
  Ucm = 8,
  Soft = 16,
  ScmUcm = Scm | Ucm,
  Verbs = Cma | Scm | Ucm,
  Providers = Verbs | Soft,
};

constexpr Scope operator|(Scope left, Scope right) {
  return static_cast<Scope>(static_cast<unsigned>(left) | static_cast<unsigned>(right));
}

constexpr bool overlap(Scope left, Scope right) {
  return (static_cast<unsigned>(left) & static_cast<unsigned>(right)) != 0;
}

// What becomes of a value that is not allowed. Job scripts hold such values for the tuning
// variables of OpenFabrics DAPL, which checked none, and read the number that a value starts with.
enum class Misfit {
  Refused,
  Held,      // to the range's top; below the range, where its bottom might not work, to the default
  Masked,    // to the bits of the range's top
  TurnedOn,  // if it is not zero
};

// A range of numbers, a list of choices, or (by default) any text.
struct Allowed {
  constexpr Allowed() = default;
  constexpr Allowed(std::int64_t least, std::int64_t most, Misfit misfit = Misfit::Refused)
      : least(least), most(most), misfit(misfit) {}
  constexpr Allowed(std::string_view choices) : choices(choices) {}
  constexpr bool is_range() const { return least <= most; }

  std::int64_t least = 0;
  std::int64_t most = -1;
  Misfit misfit = Misfit::Refused;
  std::string_view choices;  // Separated by '|'. Numbers among them can be read with number().
};

struct Setting {
  std::string_view name;
  Scope scopes;
  std::string_view default_value;  // Empty where the reader decides: ask is_set().
  Allowed allowed;
  std::string_view help;
};

constexpr Allowed tuning(std::int64_t least, std::int64_t most) {
  return {least, most, Misfit::Held};
}

inline constexpr Allowed kAnyText;
inline constexpr Allowed kOffOrOn{0, 1};
// The header has room for the low byte. The top class, kept for network control, is nobody's
// intent.
inline constexpr Allowed kTrafficClass{0, 255, Misfit::Masked};
inline constexpr Allowed kLogLines{0, 0xffffffff, Misfit::Masked};
inline constexpr Allowed kLogDestinations{0, 3, Misfit::Masked};
inline constexpr Allowed kMilliseconds = tuning(1, 3'600'000);

// clang-format off
inline constexpr Setting kSettings[] = {
  {"DAT_OVERRIDE", Scope::Registry, "", kAnyText, "the dat.conf to read, in place of the search"},
  {"DAT_FALLBACK", Scope::Registry, "", kAnyText, "the IA to open for a name that is unknown or whose device is absent, such as soft-net"},
  {"DAT_DBG_TYPE", Scope::Registry, "3", kLogLines, "libdat2 logs: 1 errors, 2 warnings, 4 causes of return codes and events, 8 repeats, higher bits traces"},
  {"DAT_DBG_DEST", Scope::Registry, "1", kLogDestinations, "libdat2 logs to: 1 stderr, 2 syslog, 3 both"},
  {"DAPL_DBG_TYPE", Scope::Providers, "3", kLogLines, "providers log: 1 errors, 2 warnings, 4 causes of return codes and events, 8 repeats, higher bits traces"},
  {"DAPL_DBG_DEST", Scope::Providers, "1", kLogDestinations, "providers log to: 1 stderr, 2 syslog, 3 both"},

  {"DAPL_SPIN_US", Scope::Providers, "50", {0, 1000000}, "how long dat_evd_wait polls before it sleeps, and soft for the rest of a long TCP message, in microseconds"},

  {"DAPL_SOFT_NETWORK", Scope::Registry | Scope::Soft, "", kAnyText, "the subnet of soft-net, such as 10.9.0.0/16; by default a private one"},
  {"DAPL_SOFT_TRANSPORT", Scope::Soft, "auto", {"auto|tcp"}, "tcp uses iWARP on one host too"},
  {"DAPL_SOFT_CMA", Scope::Soft, "1", kOffOrOn, "0 does without cross-memory copies"},
  {"DAPL_SOFT_SHARE_PAGES", Scope::Soft, "0", kOffOrOn, "1 lets peers map the whole pages of remotely accessible regions"},
  {"DAPL_SOFT_LOCK_LOAN", Scope::Soft, "65536", {0, 1 << 30}, "posts and dequeues in a row that earn a thread the IA's lock; 0 makes no membarrier call"},
  {"DAPL_SOFT_TCP_TIMEOUT_MS", Scope::Soft, "30000", {2000, 3'600'000}, "how long a TCP peer may be out of reach or stall a handshake, in ms"},
  {"DAPL_SOFT_TCP_CRC", Scope::Soft, "0", kOffOrOn, "1 asks for a CRC32C on every iWARP frame"},
  {"DAPL_SOFT_MPA_REVISION", Scope::Soft, "2", {"1|2"}, "the iWARP handshake to offer; 1 is for peers that know no other"},

  {"DAPL_MAX_INLINE", Scope::Verbs, "", tuning(0, 65536), "longest message copied into its work request, in bytes"},
  {"DAPL_WR_MAX", Scope::Verbs, "", tuning(1, 1 << 30), "most requests per queue; by default the device's limit"},
  {"DAPL_IB_MTU", Scope::ScmUcm, "", tuning(256, 4096), "path MTU in bytes, a power of two; by default the port's active MTU"},

  {"DAPL_CM_ARP_TIMEOUT_MS", Scope::Cma, "4000", kMilliseconds, "time for one try at resolving an address"},
  {"DAPL_CM_ARP_RETRY_COUNT", Scope::Cma, "15", tuning(0, 65535), "retries at resolving an address"},
  {"DAPL_CM_ROUTE_TIMEOUT_MS", Scope::Cma, "4000", kMilliseconds, "time for one try at resolving a route"},
  {"DAPL_CM_ROUTE_RETRY_COUNT", Scope::Cma, "15", tuning(0, 65535), "retries at resolving a route"},
  {"DAPL_CM_TOS", Scope::Cma, "0", kTrafficClass, "type of service of connections"},

  {"DAPL_GID_INDEX", Scope::ScmUcm, "", {0, 255}, "the port's GID to use; by default RoCE v2 with an IP address"},
  {"DAPL_ACK_TIMER", Scope::Verbs, "20", tuning(0, 31), "wait for an acknowledgement: 4.096 us times 2 to this power"},
  {"DAPL_ACK_RETRY", Scope::Verbs, "7", tuning(0, 7), "resends of an unacknowledged packet"},
  {"DAPL_RNR_TIMER", Scope::Verbs, "12", tuning(0, 31), "pause when the receiver is not ready, as a verbs code"},
  {"DAPL_RNR_RETRY", Scope::Verbs, "7", tuning(0, 7), "resends when the receiver is not ready; 7 has no limit"},
  {"DAPL_GLOBAL_ROUTING", Scope::ScmUcm, "0", {0, 1, Misfit::TurnedOn}, "1 sends a global route header on InfiniBand too"},
  {"DAPL_HOP_LIMIT", Scope::ScmUcm, "255", tuning(0, 255), "hop limit in the global route header"},
  {"DAPL_TCLASS", Scope::ScmUcm, "0", kTrafficClass, "traffic class in the global route header"},
  {"DAPL_IB_PKEY", Scope::ScmUcm, "0", {0, 0xffff}, "partition key; 0 takes the port's first"},
  {"DAPL_IB_SL", Scope::ScmUcm, "0", {0, 15}, "service level"},
  {"DAPL_SCM_NETDEV", Scope::Scm, "", kAnyText, "the interface whose address takes connection requests"},
  {"DAPL_SCM_HANDSHAKE_TIME", Scope::Scm, "60000", {1, 3'600'000}, "wait for the rest of a request, and before probing the host that owes a confirmation, in ms"},

  {"DAPL_UCM_RETRY", Scope::Ucm, "10", tuning(1, 255), "sends of a request or reply before giving up on a distant or dead peer"},
  {"DAPL_UCM_REP_TIME", Scope::Ucm, "800", kMilliseconds, "first wait for a reply, in ms; it doubles"},
  {"DAPL_UCM_RTU_TIME", Scope::Ucm, "800", kMilliseconds, "first wait for a reply's confirmation, in ms; it doubles"},
  {"DAPL_UCM_DREP_TIME", Scope::Ucm, "200", kMilliseconds, "first wait for the answer to a disconnect, in ms; it doubles"},
  {"DAPL_UCM_DREQ_RETRY", Scope::Ucm, "7", tuning(0, 255), "resends of a disconnect"},
  {"DAPL_UCM_WAIT_TIME", Scope::Ucm, "60000", tuning(0, 3'600'000), "how long an ended connection answers duplicates, in ms"},
  {"DAPL_UCM_HEARTBEAT_TIME", Scope::Ucm, "10000", {0, 3'600'000}, "how often a connection is tested, in ms; 0 is never"},
  {"DAPL_UCM_QP_SIZE", Scope::Ucm, "500", tuning(1, 1 << 20), "depth of the connection manager's queue pair"},
  {"DAPL_NETWORK_NODES", Scope::Ucm, "32", tuning(1, 1 << 24), "hosts in the job"},
  {"DAPL_NETWORK_PPN", Scope::Ucm, "32", tuning(1, 1 << 24), "processes per host"},
  {"DAPL_NETWORK_PROCESS_NUM", Scope::Ucm, "", tuning(1, 1 << 30), "processes in the job; by default hosts times processes per host"},
  {"DAPL_NETWORK_TRESHOLD", Scope::Ucm, "1024", tuning(0, 1 << 30), "job size above which waits and queues grow"},

  {"DAPL_DBG_LEVEL", Scope::None, "", kAnyText, "no effect: use DAPL_DBG_TYPE"},
  {"DAPL_DBG_SYS_MEM", Scope::None, "", kAnyText, "no effect"},
  {"DAPL_LOOPBACK", Scope::None, "", kAnyText, "no effect"},
  {"DAPL_MAX_CM_RESPONSE_TIME", Scope::None, "", kAnyText, "no effect"},
  {"DAPL_MAX_CM_RETRIES", Scope::None, "", kAnyText, "no effect"},
  {"DAPL_UCM_CQ_SIZE", Scope::None, "", kAnyText, "no effect: it follows DAPL_UCM_QP_SIZE"},
  {"DAPL_UCM_TX_BURST", Scope::None, "", kAnyText, "no effect"},
  {"DAPL_UCM_TIMER", Scope::None, "", kAnyText, "no effect: timers are exact"},
  {"DAPL_UCM_ENTRY_BITS", Scope::None, "", kAnyText, "no effect: tables grow as needed"},
  {"DAPL_UCM_ARRAY_BITS", Scope::None, "", kAnyText, "no effect: tables grow as needed"},
};
// clang-format on

// A name from kSettings. Any other fails to compile, by running off the table's end.
struct SettingName {
  consteval SettingName(const char* name) {
    while (kSettings[index].name != name) ++index;
  }
  std::size_t index = 0;
};

class Settings {
 public:
  // `origin` is the entry's "FILE:LINE". Warns of keys and variables that seem misspelt. Throws
  // std::invalid_argument for a value that a setting in `scope` refuses.
  Settings(Scope scope, std::string_view entry_field, std::string_view origin);

  // Whether the entry or the environment gave a value, other than one left to the default.
  bool is_set(SettingName name) const { return !given_[name.index].value.empty(); }
  // Whether what they gave was not allowed, so that another value or the default is used.
  bool is_held(SettingName name) const { return given_[name.index].held; }
  std::string_view text(SettingName name) const;
  // 0 where there is neither a value nor a default.
  std::int64_t number(SettingName name) const;

  // For a device that has settled a tuning variable: warns if the user wrote something else.
  // `limit` ends the sentence "NAME is VALUE, but ...", and matters if number() is not `used`.
  void warn_unless_given(SettingName name, std::int64_t used, std::string_view limit) const;
  // Warns of the other values that were held. Each variable draws one warning in a process.
  void warn_of_held_values() const;

 private:
  struct Given {
    std::string written;
    std::string origin;
    std::string value;
    bool held = false;
  };

  void take(std::size_t index, std::string_view written, std::string_view origin);
  void warn(std::size_t index, std::string_view problem, std::string_view used) const;
  void read_entry(Scope scope, std::string_view field, std::string_view origin);
  void read_environment(Scope scope);

  std::array<Given, std::size(kSettings)> given_;
};

// True once in a process for each setting's name, as far as this library knows.
bool is_first_warning_here(std::string_view name);

// The allowed values in words, such as "0 to 31".
std::string describe(const Allowed& allowed);

}  // namespace support
