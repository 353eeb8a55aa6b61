#include "support/settings.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <optional>
#include <stdexcept>

#include "support/log.hpp"
#include "support/spelling.hpp"

namespace support {
namespace {

constexpr std::string_view kProviderPrefix = "DAPL_";

// Removes and returns the first word of `rest`; empty at the end.
std::string_view take_word(std::string_view& rest, std::string_view separators) {
  rest.remove_prefix(std::min(rest.find_first_not_of(separators), rest.size()));
  const std::string_view word = rest.substr(0, rest.find_first_of(separators));
  rest.remove_prefix(word.size());
  return word;
}

// Decimal, hexadecimal after 0x, or octal after 0.
std::optional<std::int64_t> parse_number(std::string_view text) {
  const std::string terminated(text);
  char* end = nullptr;
  errno = 0;
  const std::int64_t value = std::strtoll(terminated.c_str(), &end, 0);
  if (errno != 0 || end == terminated.c_str() || *end != '\0') return std::nullopt;
  return value;
}

std::optional<std::string_view> allowed_form(const Allowed& allowed, std::string_view value) {
  if (value.empty()) return value;
  if (allowed.is_range()) {
    const auto number = parse_number(value);
    if (number && *number >= allowed.least && *number <= allowed.most) return value;
    return std::nullopt;
  }
  if (allowed.choices.empty()) return value;
  for (std::string_view rest = allowed.choices; !rest.empty();) {
    const std::string_view choice = take_word(rest, "|");
    if (upper_case(choice) == upper_case(value)) return choice;
  }
  return std::nullopt;
}

std::string_view checked_value(const Setting& setting, std::string_view value,
                               std::string_view origin) {
  if (const auto form = allowed_form(setting.allowed, value)) return *form;
  throw std::invalid_argument(text("{} is \"{}\" ({}), but must be {}", setting.name, value, origin,
                                   describe(setting.allowed)));
}

const Setting* find_setting(std::string_view name) {
  for (const Setting& setting : kSettings) {
    if (setting.name == name) return &setting;
  }
  return nullptr;
}

std::string nearest_setting(std::string_view typed, std::size_t max_edits) {
  NearestName nearest(typed, max_edits);
  for (const Setting& setting : kSettings) nearest.consider(setting.name);
  return nearest.get();
}

// Other software has DAPL_ and DAT_ variables too, so only near misses are worth a warning.
void warn_of_misspelt_variables(std::string_view prefix) {
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    std::string_view assignment = *variable;
    const std::string_view name = take_word(assignment, "=");
    if (!upper_case(name).starts_with("DA") || find_setting(name) != nullptr) continue;
    if (const std::string meant = nearest_setting(name, 2); meant.starts_with(prefix)) {
      log_warning("the variable {} is no setting; did you mean {}?", name, meant);
    }
  }
}

void warn_of_key(std::string_view origin, std::string_view key, std::string_view problem) {
  write_log_once(Severity::Warning, origin, "ignoring \"{}\": {}",
                 fmt::make_format_args(key, problem));
}

}  // namespace

Settings::Settings(Scope scope, std::string_view entry_field, std::string_view origin) {
  read_environment(scope);
  read_entry(scope, entry_field, origin);
}

void Settings::read_environment(Scope scope) {
  for (std::size_t index = 0; index < given_.size(); ++index) {
    const Setting& setting = kSettings[index];
    // DAT_OVERRIDE chooses libraries to load, which the caller of a set-user-ID program must not.
    const char* value = secure_getenv(setting.name.data());
    if (value != nullptr && overlap(scope, setting.scopes)) {
      given_[index] = checked_value(setting, value, "in the environment");
    }
  }
  static std::atomic_flag warned;
  if (!warned.test_and_set()) {
    warn_of_misspelt_variables(overlap(scope, Scope::Providers) ? kProviderPrefix : "DAT_");
  }
}

void Settings::read_entry(Scope scope, std::string_view field, std::string_view origin) {
  const auto from_environment = given_;
  for (std::string_view pair; !(pair = take_word(field, " \t,")).empty();) {
    const std::size_t equals = pair.find('=');
    const std::string_view key = pair.substr(0, equals);
    std::string name = upper_case(key);
    if (!name.starts_with(kProviderPrefix)) name.insert(0, kProviderPrefix);

    const Setting* setting = find_setting(name);
    if (setting == nullptr) {
      const std::string meant = nearest_setting(name, 3);
      warn_of_key(origin, pair,
                  meant.empty() ? "no such setting; `datinfo --settings` lists them"
                                : support::text("no such setting; did you mean {}?", meant));
    } else if (equals == std::string_view::npos) {
      warn_of_key(origin, pair, "write key=value, with no spaces");
    } else if (!overlap(scope, setting->scopes)) {
      warn_of_key(origin, pair, "it has no effect on this provider");
    } else if (const auto index = static_cast<std::size_t>(setting - kSettings);
               from_environment[index].empty()) {
      given_[index] = checked_value(*setting, pair.substr(equals + 1), origin);
    }
  }
}

std::string_view Settings::text(SettingName name) const {
  return is_set(name) ? std::string_view(given_[name.index]) : kSettings[name.index].default_value;
}

std::int64_t Settings::number(SettingName name) const {
  return parse_number(text(name)).value_or(0);
}

std::string describe(const Allowed& allowed) {
  if (allowed.is_range()) return text("{} to {}", allowed.least, allowed.most);
  return allowed.choices.empty() ? "any text" : text("one of {}", allowed.choices);
}

}  // namespace support
