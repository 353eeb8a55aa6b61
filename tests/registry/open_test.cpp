// Opening and listing the entries of this folder's dat.conf.
#include <dat2/dat_ib_extensions.h>

#include <vector>

#include "tests/registry/helpers.hpp"

namespace {

DAT_IA_ATTR attributes_of(const std::string& name, DAT_BOOLEAN thread_safe = DAT_FALSE) {
  DAT_IA_HANDLE ia = nullptr;
  DAT_IA_ATTR attributes{};
  REQUIRE(open_ia(name, ia, thread_safe) == DAT_SUCCESS);
  REQUIRE(dat_ia_query(ia, nullptr, DAT_IA_FIELD_ALL, &attributes, 0, nullptr) == DAT_SUCCESS);
  REQUIRE(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG) == DAT_SUCCESS);
  return attributes;
}

std::string ia_params_of(const std::string& name, DAT_BOOLEAN thread_safe = DAT_FALSE) {
  return attributes_of(name, thread_safe).adapter_name;
}

}  // namespace

TEST_CASE("a provider is given its own entry's fields") {
  CHECK(ia_params_of("mock") == "one");
  CHECK(std::string(attributes_of("mock").vendor_name) == "dat.conf:1 key=value");
  CHECK(ia_params_of("both") == "unsafe");
  CHECK(ia_params_of("both", DAT_TRUE) == "safe");
}

TEST_CASE("a later minor version serves an earlier one") {
  CHECK(ia_params_of("later") == "later");
  CHECK(ia_params_of("later") == "later");
}

TEST_CASE("duplicates are tried in order until one opens, which then stays") {
  DAT_HANDLE handle = nullptr;
  DAT_IA_ATTR attributes{};
  const std::string log = logged_by([&] {
    CHECK(dat_ib_open_query("spare", &handle, DAT_IA_FIELD_ALL, &attributes, 0, nullptr) ==
          DAT_SUCCESS);
  });
  CHECK(has(log, "dat.conf:4: "));
  CHECK(std::string(attributes.adapter_name) == "third");
  CHECK(dat_ib_close_query(handle) == DAT_SUCCESS);
  CHECK(logged_by([] { CHECK(ia_params_of("spare") == "third"); }).empty());
}

TEST_CASE("a name that cannot open gives one line with the cause") {
  const std::pair<const char*, const char*> cases[] = {
      {"nonsense", "libdat2: no IA named \"nonsense\" in dat.conf or on this host; `datinfo`"},
      {"", "no IA named \"\""},
      {"%s%n\n", "no IA named \"%s%n\\x0a\""},
      {"mokc", "did you mean \"mock\"?"},
      {"SOFT", "did you mean \"soft\"?"},
      {"ofa-v2-absent0-1", "no IA named \"ofa-v2-absent0-1\""},
      {"no-library",
       "dat.conf:8: \"no-library\" needs a library that does not load: libabsent.so.2"},
      {"no-provider", "dat.conf:9: \"no-provider\" names libc.so.6, which is not a DAT provider"},
      {"declined", "dat.conf:11: libmock_provider.so declined \"declined\""},
      {"safe-only",
       "dat.conf:13: \"safe-only\" is declared u2.0 threadsafe, but the program asked for u2.0 "
       "nonthreadsafe"},
      {"old", "dat.conf:14: \"old\" is declared u1.2 nonthreadsafe"},
      {"standby", "dat.conf:15: \"standby\" is marked nondefault"},
      {"kernel", "dat.conf:18: \"kernel\" is declared k2.0 nonthreadsafe"},
  };
  for (const auto& failing : cases) {
    DAT_IA_HANDLE ia = nullptr;
    const std::string log = logged_by([&] { CHECK(open_ia(failing.first, ia) == kNotFound); });
    CAPTURE(log);
    CHECK(has(log, failing.second));
    CHECK(log.find('\n') == log.size() - 1);
    CHECK(ia == nullptr);
  }
}

TEST_CASE("a provider's own failure is passed on, every time") {
  DAT_IA_HANDLE ia = nullptr;
  CHECK(open_ia("no-device", ia) == DAT_INVALID_ADDRESS);
  CHECK(open_ia("no-device", ia) == DAT_INVALID_ADDRESS);
}

TEST_CASE("dat_ia_open checks its arguments") {
  char name[] = "mock";
  DAT_EVD_HANDLE evd = nullptr;
  DAT_IA_HANDLE ia = nullptr;
  logged_by([&] {
    CHECK(dat_ia_open(nullptr, 8, &evd, &ia) == failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG1));
    CHECK(open_ia(std::string(256, 'x'), ia) == failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG1));
    CHECK(dat_ia_open(name, 8, nullptr, &ia) == failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG3));
    CHECK(dat_ia_open(name, 8, &evd, nullptr) ==
          failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA));
    CHECK(dat_ia_openv(name, 8, &evd, &ia, 1, 2, DAT_FALSE) == kNotFound);
    CHECK(dat_ia_openv(name, 8, &evd, &ia, 2, 1, DAT_FALSE) == kNotFound);
  });
}

TEST_CASE("an IA's handle lasts until a close succeeds") {
  DAT_IA_HANDLE ia = nullptr;
  REQUIRE(open_ia("mock", ia) == DAT_SUCCESS);
  CHECK(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG) == DAT_INVALID_STATE);
  CHECK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG) == DAT_SUCCESS);
  CHECK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG) ==
        failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA));
}

TEST_CASE("4095 IAs can be open, and the next is refused") {
  std::vector<DAT_IA_HANDLE> ias(4095);
  for (DAT_IA_HANDLE& ia : ias) REQUIRE(open_ia("mock", ia) == DAT_SUCCESS);
  DAT_IA_HANDLE extra = nullptr;
  CHECK(has(
      logged_by([&] { CHECK(DAT_GET_TYPE(open_ia("mock", extra)) == DAT_INSUFFICIENT_RESOURCES); }),
      "4095"));
  for (DAT_IA_HANDLE ia : ias) REQUIRE(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG) == DAT_SUCCESS);
}

TEST_CASE("the list has each usable key once, and is cut to fit") {
  DAT_PROVIDER_INFO infos[20]{};
  DAT_PROVIDER_INFO* list[20];
  for (int index = 0; index < 20; ++index) list[index] = &infos[index];
  DAT_COUNT count = 0;
  REQUIRE(dat_registry_list_providers(20, &count, list) == DAT_SUCCESS);
  std::string names;
  for (int index = 0; index < count; ++index) names.append(infos[index].ia_name).append(" ");
  CHECK(
      names ==
      "mock both both spare no-library no-provider no-device declined later safe-only left right ");
  CHECK(infos[2].is_thread_safe == DAT_TRUE);
  CHECK(infos[8].dapl_version_minor == 1);

  CHECK((dat_registry_list_providers(2, &count, list) == DAT_SUCCESS && count == 2));
  CHECK(dat_registry_list_providers(0, &count, nullptr) ==
        failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG1));
  CHECK(count == 12);
  CHECK(dat_registry_list_providers(2, nullptr, list) ==
        failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG2));
  list[1] = nullptr;
  CHECK(dat_registry_list_providers(2, &count, list) ==
        failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG3));
}

TEST_CASE("a provider registers once, and stays while it has an IA") {
  LocalProvider provider;
  CHECK(dat_registry_add_provider(&provider.table, &provider.info) ==
        failure(DAT_PROVIDER_ALREADY_REGISTERED));
  DAT_IA_HANDLE ia = nullptr;
  REQUIRE(open_ia("local", ia) == DAT_SUCCESS);
  CHECK(dat_registry_remove_provider(&provider.table, &provider.info) ==
        failure(DAT_PROVIDER_IN_USE));
  CHECK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG) == DAT_SUCCESS);
}

TEST_CASE("both providers are asked whether their IAs are related") {
  const auto ask = [](std::string first, std::string second) {
    DAT_HA_RELATIONSHIP answer{};
    REQUIRE(dat_registry_providers_related(first.data(), second.data(), &answer) == DAT_SUCCESS);
    return answer;
  };
  const LocalProvider silent;
  CHECK(ask("left", "right") == DAT_HA_TRUE);
  CHECK(ask("left", "mock") == DAT_HA_FALSE);
  CHECK(ask("safe-only", "mock") == DAT_HA_CONFLICTING);
  CHECK(ask("local", "mock") == DAT_HA_FALSE);
  CHECK(ask("local", "local") == DAT_HA_UNKNOWN);
}
