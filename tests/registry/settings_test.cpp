#include "support/settings.hpp"

#include "tests/registry/helpers.hpp"
#include "tests/setting.hpp"

namespace {

using support::Scope;
using support::Settings;

}  // namespace

TEST_CASE("the environment overrides the entry, which overrides the default") {
  const Setting retry("DAPL_ACK_RETRY", "3");
  const Setting empty("DAPL_IB_SL", "");
  const Settings settings(Scope::Scm, " ack_retry=1,Dapl_Ib_Sl=2\tIB_PKEY=0x8001", "f:1");
  CHECK(settings.number("DAPL_ACK_RETRY") == 3);
  CHECK(settings.number("DAPL_IB_SL") == 2);
  CHECK(settings.number("DAPL_IB_PKEY") == 0x8001);
  CHECK(settings.number("DAPL_ACK_TIMER") == 20);
  CHECK_FALSE(settings.is_set("DAPL_ACK_TIMER"));
  CHECK(Settings(Scope::Soft, "soft_transport=TCP", "f:1").text("DAPL_SOFT_TRANSPORT") == "tcp");
}

TEST_CASE("a bad value is refused with its name, origin and range") {
  CHECK_THROWS_WITH(Settings(Scope::Scm, "ack_timer=32", "f:1"),
                    "DAPL_ACK_TIMER is \"32\" (f:1), but must be 0 to 31");
  CHECK_THROWS_WITH(Settings(Scope::Soft, "soft_transport=udp", "f:1"),
                    "DAPL_SOFT_TRANSPORT is \"udp\" (f:1), but must be one of auto|tcp");
  for (const char* value : {"-1", "7x", "seven", "99999999999999999999", "1.5"}) {
    const Setting timer("DAPL_ACK_TIMER", value);
    CHECK_THROWS_AS(Settings(Scope::Ucm, "", "f:1"), std::invalid_argument);
    CHECK_NOTHROW(Settings(Scope::Soft, "", "f:1"));
  }
}

TEST_CASE("a key that does nothing draws a warning") {
  const auto warning = [](const char* field) {
    return logged_by([&] { const Settings settings(Scope::Scm, field, "f:1"); });
  };
  CHECK(warning("ack_tiemr=1") ==
        "f:1: ignoring \"ack_tiemr=1\": no such setting; did you mean DAPL_ACK_TIMER?\n");
  CHECK(has(warning("driver_name=x"), "datinfo --settings"));
  CHECK(has(warning("ack_timer"), "write key=value"));
  CHECK(has(warning("soft_cma=0"), "no effect on this provider"));
  CHECK(warning(" ").empty());
}

TEST_CASE("every default is a value that its setting allows") {
  for (const support::Setting& setting : support::kSettings) {
    const Setting variable(setting.name.data(), std::string(setting.default_value).c_str());
    CHECK_NOTHROW(Settings(setting.scopes, "", "f:1"));
  }
}
