#include <vector>

#include "tests/registry/helpers.hpp"

extern "C" DAT_RETURN dats_get_ia_handle(DAT_IA_HANDLE handle, DAT_IA_HANDLE* other);

namespace {

struct Dispatched {
  std::string name;
  bool takes_ia;
  bool takes_object;
  DAT_RETURN slot;
  void (*install)(DAT_PROVIDER&);
  DAT_RETURN (*call)(DAT_HANDLE);
};

// Each slot answers with its own offset, if it was given the provider's own handle.
template <DAT_RETURN Slot, typename... Args>
DAT_RETURN answer_with_slot(DAT_HANDLE handle, Args...) {
  return handle == LocalProvider::current ? Slot : 0;
}

template <typename... Args>
DAT_RETURN call_with(DAT_RETURN (*function)(DAT_HANDLE, Args...), DAT_HANDLE handle) {
  return function(handle, Args{}...);
}

Dispatched classify(const std::string& name, DAT_RETURN slot, void (*install)(DAT_PROVIDER&),
                    DAT_RETURN (*call)(DAT_HANDLE)) {
  const bool any = has(name, "consumer_context") || has(name, "handle_type");
  const bool ia =
      (has(name, "create") && !has(name, "rmr")) || has(name, "lmr_sync") || name == "ia_query";
  return {name, any || ia, !ia, slot, install, call};
}

const std::vector<Dispatched> kDispatched = {
#define SLOT(name)                                                                 \
  classify(                                                                        \
      #name, offsetof(DAT_PROVIDER, name##_func),                                  \
      [](DAT_PROVIDER& table) {                                                    \
        table.name##_func = answer_with_slot<offsetof(DAT_PROVIDER, name##_func)>; \
      },                                                                           \
      [](DAT_HANDLE handle) { return call_with(dat_##name, handle); }),
#include "slots.inc"
#undef SLOT
};

}  // namespace

TEST_CASE("each call reaches its own slot, and refuses what is no handle of its kind") {
  REQUIRE(kDispatched.size() == 75);
  LocalProvider provider;
  DAT_IA_HANDLE closed = nullptr;
  DAT_IA_HANDLE ia = nullptr;
  REQUIRE(open_ia("local", closed) == DAT_SUCCESS);
  REQUIRE(dat_ia_close(closed, DAT_CLOSE_ABRUPT_FLAG) == DAT_SUCCESS);
  REQUIRE(open_ia("local", ia) == DAT_SUCCESS);

  const std::string log = logged_by([&] {
    for (const Dispatched& function : kDispatched) {
      CAPTURE(function.name);
      function.install(provider.table);
      const auto refuses = [&](DAT_HANDLE handle) {
        return (function.call(handle) & ~DAT_RETURN{DAT_SUBTYPE_MASK}) ==
               failure(DAT_INVALID_HANDLE);
      };
      CHECK(function.call(&provider) == function.slot);
      CHECK((function.takes_ia ? function.call(ia) == function.slot : refuses(ia)));
      CHECK(refuses(nullptr));
      CHECK(refuses(closed));
      CHECK(refuses(DAT_UL_TO_IA_HANDLE(65535)));
      if (!function.takes_object) CHECK(refuses(DAT_UL_TO_IA_HANDLE(0xdeadbeef)));
    }
  });
  CHECK(has(log, "libdat2: dat_ia_query: the handle 0x0 is NULL\n"));
  CHECK(has(log, "is closed, or was never opened\n"));
  CHECK(has(log, "is an IA, which this call does not take\n"));
  CHECK(std::count(log.begin(), log.end(), '\n') <= 100);
  CHECK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG) == DAT_SUCCESS);
}

TEST_CASE("dats_get_ia_handle converts both ways while the IA is open") {
  LocalProvider provider;
  DAT_IA_HANDLE ia = nullptr;
  DAT_IA_HANDLE other = nullptr;
  REQUIRE(open_ia("local", ia) == DAT_SUCCESS);
  CHECK((dats_get_ia_handle(ia, &other) == DAT_SUCCESS && other == &provider));
  CHECK((dats_get_ia_handle(&provider, &other) == DAT_SUCCESS && other == ia));
  REQUIRE(dat_ia_close(&provider, DAT_CLOSE_ABRUPT_FLAG) == DAT_SUCCESS);
  CHECK(dats_get_ia_handle(ia, &other) == failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA));
  CHECK(dats_get_ia_handle(&provider, &other) ==
        failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA));
}

TEST_CASE("dat_strerror names a code, and never leaves a string unset") {
  const auto names = [](DAT_RETURN code, bool known) {
    const char* type = nullptr;
    const char* subtype = nullptr;
    CHECK((dat_strerror(code, &type, &subtype) == DAT_SUCCESS) == known);
    return std::string(type) + '/' + subtype;
  };
  CHECK(names(DAT_SUCCESS, true) == "DAT_SUCCESS/");
  CHECK(names(DAT_QUEUE_EMPTY, true) == "DAT_QUEUE_EMPTY/");
  CHECK(names(kNotFound, true) == "DAT_PROVIDER_NOT_FOUND/DAT_NAME_NOT_REGISTERED");
  CHECK(names(0x80990000, false) == "unknown error/");
  CHECK(names(0x8001ffff, false) == "DAT_ABORT/unknown subtype");
  CHECK(dat_strerror(DAT_ABORT, nullptr, nullptr) == DAT_SUCCESS);
}
