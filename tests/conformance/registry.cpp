// The registry's calls, and dat_strerror. tests/registry has the cases that need their own
// dat.conf.
#include <dat2/dat_registry.h>
#include <dlfcn.h>
#include <unistd.h>

#include <cstring>

#include "tests/conformance/check.hpp"

namespace conformance {
namespace {

std::vector<std::string> listed_names(DAT_COUNT room) {
  std::vector<DAT_PROVIDER_INFO> entries(room);
  std::vector<DAT_PROVIDER_INFO*> pointers;
  pointers.reserve(entries.size());
  for (DAT_PROVIDER_INFO& entry : entries) pointers.push_back(&entry);
  DAT_COUNT count = -1;
  OK(dat_registry_list_providers(room, &count, pointers.data()));
  EXPECT(count >= 0 && count <= room);
  std::vector<std::string> names;
  names.reserve(count);
  for (DAT_COUNT i = 0; i < count; ++i) names.emplace_back(entries[i].ia_name);
  return names;
}

DAT_RETURN try_open(const char* name, DAT_UINT32 major = 2, DAT_UINT32 minor = 0) {
  DAT_EVD_HANDLE async = nullptr;
  DAT_IA_HANDLE ia = nullptr;
  const DAT_RETURN code =
      dat_ia_openv(const_cast<char*>(name), 8, &async, &ia, major, minor, DAT_FALSE);
  if (code == DAT_SUCCESS) OK(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG));
  return code;
}

}  // namespace

TEST_CASE("dat_registry_list_providers counts, lists and truncates", "[registry][consumers]") {
  DAT_COUNT total = -1;
  FAILS(dat_registry_list_providers(0, &total, nullptr), DAT_INVALID_PARAMETER, DAT_INVALID_ARG1);
  REQUIRE(total >= 1);
  const std::vector<std::string> names = listed_names(total + 3);
  CHECK(static_cast<DAT_COUNT>(names.size()) == total);
  EXPECT(listed_names(1) == std::vector{names.front()});
  if (std::strcmp(ia_name(), "soft") != 0) {
    CHECK(std::count(names.begin(), names.end(), ia_name()) >= 1);
  }

  DAT_PROVIDER_INFO entry{};
  DAT_PROVIDER_INFO* list[] = {&entry};
  FAILS(dat_registry_list_providers(1, nullptr, list), DAT_INVALID_PARAMETER, DAT_INVALID_ARG2);
  FAILS(dat_registry_list_providers(1, &total, nullptr), DAT_INVALID_PARAMETER, DAT_INVALID_ARG3);
  list[0] = nullptr;
  FAILS(dat_registry_list_providers(1, &total, list), DAT_INVALID_PARAMETER, DAT_INVALID_ARG3);
}

TEST_CASE("failed opens are probes: one line of reason, and none on stdout",
          "[registry][consumers]") {
  Child child([](const Channel&) {
    std::string errors;
    const std::string output = output_of(STDOUT_FILENO, [&] {
      errors = output_of(STDERR_FILENO, [&] {
        for (const char* name : {"no-such-adapter", "nor-this"}) {
          EXPECT(is(try_open(name), DAT_PROVIDER_NOT_FOUND));
        }
      });
    });
    EXPECT(output.empty());
    EXPECT(std::count(errors.begin(), errors.end(), '\n') == 1);
    EXPECT(errors.find("no-such-adapter") != std::string::npos);
  });
  CHECK(child.succeeded());
}

TEST_CASE("dat_ia_openv checks its arguments", "[registry]") {
  FAILS(try_open(nullptr), DAT_INVALID_PARAMETER, DAT_INVALID_ARG1);
  FAILS(try_open(std::string(DAT_NAME_MAX_LENGTH, 'x').c_str()), DAT_INVALID_PARAMETER,
        DAT_INVALID_ARG1);
  FAILS(try_open(ia_name(), 3, 0), DAT_PROVIDER_NOT_FOUND);
  FAILS(try_open(ia_name(), 2, 9), DAT_PROVIDER_NOT_FOUND);

  DAT_EVD_HANDLE async = nullptr;
  DAT_IA_HANDLE ia = nullptr;
  FAILS(dat_ia_open(ia_name(), 8, &async, nullptr), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA);
  FAILS(dat_ia_open(ia_name(), 8, nullptr, &ia), DAT_INVALID_PARAMETER, DAT_INVALID_ARG3);
  FAILS(dat_ia_open(ia_name(), 0, &async, &ia), DAT_INVALID_PARAMETER, DAT_INVALID_ARG2);
  const Adapter other;
  async = other.make_pz();
  FAILS(dat_ia_open(ia_name(), 8, &async, &ia), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EVD_ASYNC);
  OK(try_open(ia_name()));
}

TEST_CASE("a provider registers once and is removed once", "[registry][dat2]") {
  static DAT_PROVIDER table{};
  const DAT_PROVIDER_INFO info{"conformance-provider", 2, 0, DAT_FALSE};
  table.device_name = "conformance-provider";
  FAILS(dat_registry_add_provider(nullptr, &info), DAT_INVALID_PARAMETER);
  FAILS(dat_registry_add_provider(&table, nullptr), DAT_INVALID_PARAMETER);
  OK(dat_registry_add_provider(&table, &info));
  FAILS(dat_registry_add_provider(&table, &info), DAT_PROVIDER_ALREADY_REGISTERED);
  FAILS(dat_registry_remove_provider(&table, nullptr), DAT_INVALID_PARAMETER);
  OK(dat_registry_remove_provider(&table, &info));
  FAILS(dat_registry_remove_provider(&table, &info), DAT_PROVIDER_NOT_FOUND);
}

TEST_CASE("dat_registry_providers_related answers for known names only", "[registry][dat2]") {
  char unknown[] = "no-such-adapter";
  auto relationship = DAT_HA_EXTENSION_BASE;
  OK(dat_registry_providers_related(ia_name(), ia_name(), &relationship));
  CHECK(relationship <= DAT_HA_UNKNOWN);
  FAILS(dat_registry_providers_related(ia_name(), unknown, &relationship), DAT_PROVIDER_NOT_FOUND);
  FAILS(dat_registry_providers_related(nullptr, ia_name(), &relationship), DAT_INVALID_PARAMETER);
  FAILS(dat_registry_providers_related(ia_name(), ia_name(), nullptr), DAT_INVALID_PARAMETER);
}

TEST_CASE("dat_strerror names every type and subtype", "[registry][dat2]") {
  const char* type = nullptr;
  const char* subtype = nullptr;
  OK(dat_strerror(DAT_CLASS_ERROR | DAT_INVALID_HANDLE | DAT_INVALID_HANDLE_EP, &type, &subtype));
  CHECK(std::string(type) == "DAT_INVALID_HANDLE");
  CHECK(std::string(subtype) == "DAT_INVALID_HANDLE_EP");
  for (DAT_RETURN code = DAT_SUCCESS; code <= DAT_COMM_NOT_SUPPORTED; code += DAT_ABORT) {
    OK(dat_strerror(code, &type, &subtype));
    CHECK(std::string(type).starts_with("DAT_"));
  }
  for (DAT_RETURN code = DAT_SUB_INTERRUPTED; code <= DAT_THREAD_SAFETY_NOT_FOUND; ++code) {
    OK(dat_strerror(DAT_ABORT | code, &type, &subtype));
    CHECK(std::string(subtype).starts_with("DAT_"));
  }
  CHECK(is(dat_strerror(0x0777'0000, &type, &subtype), DAT_INVALID_PARAMETER));
  CHECK(is(dat_strerror(DAT_ABORT | 0x7777, &type, &subtype), DAT_INVALID_PARAMETER));
}

TEST_CASE("the unversioned libdat2.so opens locally, with symbols of version DAT_2.0",
          "[registry][consumers][dat2]") {
  std::string path = built_library();
  path.replace(path.rfind('/') + 1, std::string::npos, "libdat2.so");
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  REQUIRE(library != nullptr);
  CHECK(dlvsym(library, "dat_ia_openv", "DAT_2.0") == dlsym(RTLD_DEFAULT, "dat_ia_openv"));
  dlclose(library);
}

}  // namespace conformance
