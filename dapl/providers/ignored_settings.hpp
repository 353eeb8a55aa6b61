// The settings of OpenFabrics DAPL that are accepted and have no effect.
#pragma once

#include "support/declared_setting.hpp"

namespace declared_settings {

// clang-format off
inline constexpr Setting kIgnoredTable[] = {
  {"DAPL_DBG_LEVEL", "", kAnyText, "no effect: use DAPL_DBG_TYPE"},
  {"DAPL_DBG_SYS_MEM", "", kAnyText, "no effect"},
  {"DAPL_LOOPBACK", "", kAnyText, "no effect"},
  {"DAPL_MAX_CM_RESPONSE_TIME", "", kAnyText, "no effect"},
  {"DAPL_MAX_CM_RETRIES", "", kAnyText, "no effect"},
  {"DAPL_UCM_CQ_SIZE", "", kAnyText, "no effect: it follows DAPL_UCM_QP_SIZE"},
  {"DAPL_UCM_TX_BURST", "", kAnyText, "no effect"},
  {"DAPL_UCM_TIMER", "", kAnyText, "no effect: timers are exact"},
  {"DAPL_UCM_ENTRY_BITS", "", kAnyText, "no effect: tables grow as needed"},
  {"DAPL_UCM_ARRAY_BITS", "", kAnyText, "no effect: tables grow as needed"},
};
inline constexpr SettingGroup kIgnored{.place = 20, .settings = kIgnoredTable};
// clang-format on

inline constexpr SettingGroup kNobodyGroups[] = {kIgnored};
inline constexpr Reader kNobody{"", kNobodyGroups};

}  // namespace declared_settings
