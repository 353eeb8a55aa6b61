#include "dapl/providers/soft/memory.hpp"

#include "dapl/providers/soft/page_access.hpp"

namespace dapl::soft {
namespace {

std::uint32_t insert_or_throw(KeyTable& keys, const Grant& grant) {
  const std::uint32_t key = keys.insert(grant);
  if (key == 0) {
    throw Error(failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY_REGION),
                "no memory key is left of {}: free some regions or windows", KeyTable::kMaxKeys);
  }
  return key;
}

// Refuses memory that a transfer would crash on.
void require_usable(const transport::RegionSpec& spec) {
  const auto start = reinterpret_cast<std::uintptr_t>(spec.address);
  const bool writable = (spec.access & transport::kLocalWrite) != 0;
  if (spec.length <= UINT64_MAX - kPageSize - start &&
      is_accessible({start & -kPageSize, (start + spec.length + kPageSize - 1) & -kPageSize},
                    writable ? PageAccess::Write : PageAccess::Read)) {
    return;
  }
  throw Error(failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG3),
              "the {} bytes at {} are not all mapped and {}", spec.length, spec.address,
              writable ? "writable" : "readable");
}

class Region final : public transport::Region {
 public:
  Region(Memory& memory, const Grant& grant) : memory_(memory) {
    {
      const std::lock_guard held(memory_.lock);
      key_ = insert_or_throw(memory_.keys, grant);
    }
    if (!memory_.shared_pages) return;
    // Nothing keeps a peer that has the file from doing either.
    constexpr transport::Access kBoth = transport::kRemoteRead | transport::kRemoteWrite;
    const bool remote = (grant.access & kBoth) == kBoth;
    try {
      slot_ =
          memory_.shared_pages->add(key_, whole_pages(grant.address, remote ? grant.length : 0));
    } catch (const std::exception&) {
      revoke();
      throw;
    }
  }

  ~Region() override {
    revoke();
    if (memory_.shared_pages) memory_.shared_pages->remove(slot_);
  }

  std::uint32_t local_key() const override { return key_; }
  std::uint32_t remote_key() const override { return key_; }

 private:
  void revoke() {
    const std::lock_guard held(memory_.lock);
    memory_.keys.erase(key_);
    if (memory_.direct_access != nullptr) memory_.direct_access->revoke(key_);
  }

  Memory& memory_;
  std::uint32_t key_ = 0;
  std::uint64_t slot_ = 0;
};

// A window's identity is a reserved key, whose grant has the bound key in place of an address.
std::uint32_t bound_key(const Grant& identity) {
  return static_cast<std::uint32_t>(identity.address);
}

// Peers never copy through a window by themselves, so erasing its key revokes it at once.
class Window final : public transport::Window {
 public:
  Window(KeyTable& keys, transport::WindowScope scope)
      : keys_(keys), scope_(scope), identity_(insert_or_throw(keys, {})) {}

  ~Window() override {
    keys_.erase(bound_key(*keys_.find(identity_)));
    keys_.erase(identity_);
  }

  std::uint32_t identity() const { return identity_; }
  GrantKind kind() const {
    return scope_ == transport::WindowScope::Domain ? GrantKind::DomainWindow
                                                    : GrantKind::EndpointWindow;
  }

 private:
  KeyTable& keys_;
  transport::WindowScope scope_;
  std::uint32_t identity_;
};

}  // namespace

std::unique_ptr<transport::Region> Domain::register_region(const transport::RegionSpec& spec) {
  require_usable(spec);
  return std::make_unique<Region>(memory_,
                                  Grant{.address = reinterpret_cast<std::uintptr_t>(spec.address),
                                        .length = spec.length,
                                        .domain = number_,
                                        .kind = GrantKind::Region,
                                        .access = spec.access,
                                        .zero_based = spec.zero_based});
}

std::unique_ptr<transport::Window> Domain::create_window(transport::WindowScope scope) {
  return std::make_unique<Window>(memory_.keys, scope);
}

PendingBind prepare_bind(const transport::Bind& bind, const Domain& domain, std::uint32_t pair) {
  const auto& window = static_cast<const Window&>(*bind.window);
  return {.window = window.identity(),
          .region = bind.region != nullptr ? bind.region->local_key() : 0,
          .key = domain.keys().insert({.address = bind.address,
                                       .length = bind.length,
                                       .domain = domain.number(),
                                       .pair = pair,
                                       .access = bind.access,
                                       .zero_based = bind.zero_based}),
          .kind = window.kind()};
}

bool apply_bind(KeyTable& keys, const PendingBind& bind) {
  Grant* identity = keys.find(bind.window);
  if (identity == nullptr) {
    keys.erase(bind.key);
    return true;
  }
  if (bind.region != 0 && keys.find(bind.region) == nullptr) return false;
  const std::uint32_t previous = bound_key(*identity);
  identity->address = bind.key;
  if (bind.region != 0) keys.find(bind.key)->kind = bind.kind;
  keys.erase(previous);
  return true;
}

}  // namespace dapl::soft
