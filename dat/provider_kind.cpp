#include "dat/provider_kind.hpp"

#include <string_view>

namespace dat {
namespace {

struct KnownLibrary {
  std::string_view stem;
  ProviderKind kind;
  const char* ours;
  std::uint32_t major;  // of the API that it implements
};

constexpr KnownLibrary kKnownLibraries[] = {
    {"libdaplofa", ProviderKind::Cma, kCmaLibrary, 2},
    {"libdaploscm", ProviderKind::Scm, kScmLibrary, 2},
    {"libdaploucm", ProviderKind::Ucm, kUcmLibrary, 2},
    {"libdaplomcm", ProviderKind::Ucm, kUcmLibrary, 2},
    {"libdaplosoft", ProviderKind::Soft, kSoftLibrary, 2},
    {"libdaplcma", ProviderKind::Cma, kCmaLibrary, 1},
    {"libdaplscm", ProviderKind::Scm, kScmLibrary, 1},
};

// Between hosts, MCM connects by datagrams, as ucm does. A path to it still loads that file.
constexpr std::string_view kMcmLibrary = "libdaplomcm.so.2";

const KnownLibrary* find_known(const Entry& entry) {
  std::string_view name = entry.library;
  name.remove_prefix(name.rfind('/') + 1);
  for (const KnownLibrary& known : kKnownLibraries) {
    if (known.stem == name.substr(0, name.find(".so"))) return &known;
  }
  return nullptr;
}

}  // namespace

ProviderKind kind_of(const Entry& entry) {
  const KnownLibrary* known = find_known(entry);
  return known != nullptr ? known->kind : ProviderKind::Other;
}

std::string library_to_load(const Entry& entry) {
  const KnownLibrary* known = find_known(entry);
  const bool replaced = known != nullptr && (known->major == 1 || entry.library == kMcmLibrary);
  return replaced ? known->ours : entry.library;
}

}  // namespace dat
