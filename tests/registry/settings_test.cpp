#include "support/settings.hpp"

#include <algorithm>
#include <map>

#include "tests/registry/helpers.hpp"
#include "tests/setting.hpp"

namespace {

using declared_settings::kKnown;
using declared_settings::kReaders;
using declared_settings::Reader;
using support::Settings;

const Reader& reader_of(std::string_view name) {
  return *std::ranges::find_if(kReaders, [&](const Reader& reader) { return reader.reads(name); });
}

}  // namespace

TEST_CASE("the environment overrides the entry, which overrides the default") {
  const Setting retry("DAPL_ACK_RETRY", "3");
  const Setting empty("DAPL_IB_SL", "");
  const Settings settings(declared_settings::kScm, " ack_retry=1,Dapl_Ib_Sl=2\tIB_PKEY=0x8001",
                          "f:1");
  CHECK(settings.number("DAPL_ACK_RETRY") == 3);
  CHECK(settings.number("DAPL_IB_SL") == 2);
  CHECK(settings.number("DAPL_IB_PKEY") == 0x8001);
  CHECK(settings.number("DAPL_ACK_TIMER") == 20);
  CHECK_FALSE(settings.is_set("DAPL_ACK_TIMER"));
  CHECK(
      Settings(declared_settings::kSoft, "soft_transport=TCP", "f:1").text("DAPL_SOFT_TRANSPORT") ==
      "tcp");
}

TEST_CASE("a bad value is refused with its name, origin and range") {
  CHECK_THROWS_WITH(Settings(declared_settings::kScm, "ib_sl=16", "f:1"),
                    "DAPL_IB_SL is \"16\" (f:1), but must be 0 to 15");
  CHECK_THROWS_WITH(Settings(declared_settings::kSoft, "soft_transport=udp", "f:1"),
                    "DAPL_SOFT_TRANSPORT is \"udp\" (f:1), but must be one of auto|tcp");
  for (const char* value : {"-1", "7x", "seven", "99999999999999999999", "1.5"}) {
    for (const char* name : {"DAPL_IB_SL", "DAPL_IB_PKEY", "DAPL_GID_INDEX"}) {
      const Setting place(name, value);
      CHECK_THROWS_AS(Settings(declared_settings::kUcm, "", "f:1"), std::invalid_argument);
      CHECK_NOTHROW(Settings(declared_settings::kSoft, "", "f:1"));
    }
    const Setting ours("DAPL_SOFT_CMA", value);
    CHECK_THROWS_AS(Settings(declared_settings::kSoft, "", "f:1"), std::invalid_argument);
  }
}

TEST_CASE("a tuning variable is held to a value that works") {
  struct Case {
    support::SettingName name;
    const char* written;
    std::int64_t used;
  };
  for (const auto& [name, written, used] : {
           Case{"DAPL_ACK_RETRY", "10", 7},
           Case{"DAPL_ACK_RETRY", "256", 7},
           Case{"DAPL_ACK_RETRY", "99999999999999999999", 7},
           Case{"DAPL_ACK_RETRY", "0x3", 3},
           Case{"DAPL_ACK_RETRY", "2.5", 2},
           Case{"DAPL_ACK_RETRY", "3\r", 3},
           Case{"DAPL_ACK_TIMER", "022", 18},
           Case{"DAPL_ACK_TIMER", "long", 20},
           Case{"DAPL_RNR_RETRY", "-1", 7},
           Case{"DAPL_RNR_RETRY", "", 7},
           Case{"DAPL_CM_ROUTE_TIMEOUT_MS", "0", 4000},
           Case{"DAPL_GLOBAL_ROUTING", "-2", 1},
           Case{"DAPL_GLOBAL_ROUTING", "yes", 0},
           Case{"DAPL_DBG_TYPE", "-1", 0xffffffff},
           Case{"DAPL_DBG_DEST", "9", 1},
           Case{"DAPL_TCLASS", "360", 104},
           Case{"DAPL_CM_TOS", "256", 0},
       }) {
    const Setting variable(kKnown[name.index].name.data(), written);
    INFO(kKnown[name.index].name << "=" << written);
    CHECK(Settings(reader_of(kKnown[name.index].name), "", "f:1").number(name) == used);
  }
}

TEST_CASE("a held value draws one warning, with the value used") {
  const auto warning = [](const char* field) {
    return logged_by(
        [&] { Settings(declared_settings::kScm, field, "f:1").warn_of_held_values(); });
  };
  CHECK(warning("ack_retry=0x7 hop_limit=010").empty());
  CHECK(has(warning("ack_retry=10"),
            "DAPL_ACK_RETRY is \"10\" (f:1), but must be 0 to 7; using 7\n"));
  CHECK(warning("ack_retry=many").empty());
  CHECK(
      has(warning("hop_limit="), "DAPL_HOP_LIMIT is \"\" (f:1), but must be 0 to 255; using 255"));
}

TEST_CASE("a key that does nothing draws a warning") {
  const auto warning = [](const char* field) {
    return logged_by([&] { const Settings settings(declared_settings::kScm, field, "f:1"); });
  };
  CHECK(warning("ack_tiemr=1") ==
        "f:1: ignoring \"ack_tiemr=1\": no such setting; did you mean DAPL_ACK_TIMER?\n");
  CHECK(has(warning("soft_cam=0"), "did you mean DAPL_SOFT_CMA?"));
  CHECK(has(warning("driver_name=x"), "datinfo --settings"));
  CHECK(has(warning("ack_timer"), "write key=value"));
  CHECK(has(warning("soft_cma=0"), "no effect on this provider"));
  CHECK(warning(" ").empty());
}

TEST_CASE("every default is a value that its setting allows") {
  for (const auto& setting : kKnown) {
    const Setting variable(setting.name.data(), std::string(setting.default_value).c_str());
    CHECK_NOTHROW(Settings(reader_of(setting.name)));
  }
}

TEST_CASE("each setting is declared once, and known to every library") {
  std::map<std::string_view, const declared_settings::Setting*> declarations;
  for (const Reader& reader : kReaders) {
    for (const auto& group : reader.groups) {
      for (const auto& setting : group.settings) {
        INFO(setting.name);
        CHECK(declarations.emplace(setting.name, &setting).first->second == &setting);
      }
    }
  }
  CHECK(kKnown.size() == declarations.size());
  for (const auto& setting : kKnown) CHECK(declarations.erase(setting.name) == 1);
}

TEST_CASE("the settings of another provider keep their defaults") {
  const Setting level("DAPL_IB_SL", "3");
  CHECK(Settings(declared_settings::kScm).number("DAPL_IB_SL") == 3);
  CHECK(Settings(declared_settings::kCma).number("DAPL_IB_SL") == 0);
  CHECK(Settings(declared_settings::kCma).number("DAPL_HOP_LIMIT") == 255);
}
