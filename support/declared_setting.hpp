// What a library declares its settings with, in a header of its own folder that
// cmake/Settings.cmake names. settings.hpp reads them.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace declared_settings {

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
  bool is_safeguard = false;
};

struct Setting {
  std::string_view name;
  std::string_view default_value;  // Empty where the reader decides: ask is_set().
  Allowed allowed;
  std::string_view help;
};

constexpr Allowed tuning(std::int64_t least, std::int64_t most) {
  return {least, most, Misfit::Held};
}

inline constexpr Allowed kAnyText;
// Text that turns a protection on. A slip that would leave it off, such as an empty value or a
// misspelt name, is refused.
inline constexpr Allowed kSafeguardText = [] {
  Allowed allowed;
  allowed.is_safeguard = true;
  return allowed;
}();
inline constexpr Allowed kOffOrOn{0, 1};
inline constexpr Allowed kLogLines{0, 0xffffffff, Misfit::Masked};
inline constexpr Allowed kLogDestinations{0, 3, Misfit::Masked};
inline constexpr Allowed kMilliseconds = tuning(1, 3'600'000);

// Settings that the same libraries read.
struct SettingGroup {
  unsigned place;  // in `datinfo --settings`, lowest first; groups may share one
  std::span<const Setting> settings;
};

// A library, and all the settings that have an effect on it.
struct Reader {
  constexpr bool reads(std::string_view setting_name) const {
    for (const SettingGroup& group : groups) {
      for (const Setting& setting : group.settings) {
        if (setting.name == setting_name) return true;
      }
    }
    return false;
  }

  std::string_view name;  // as `datinfo --settings` gives it
  std::span<const SettingGroup> groups;
};

}  // namespace declared_settings
