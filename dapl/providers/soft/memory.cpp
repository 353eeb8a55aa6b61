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
  Region(Memory& memory, const Grant& grant)
      : memory_(memory), key_(insert_or_throw(memory.keys, grant)) {
    if (!memory_.shared_pages) return;
    try {
      pages_.emplace(*memory_.shared_pages, key_, grant);
    } catch (const std::exception&) {
      revoke();
      throw;
    }
  }

  ~Region() override { revoke(); }

  std::uint32_t local_key() const override { return key_; }
  std::uint32_t remote_key() const override { return key_; }

 private:
  void revoke() {
    // A group that has been seen outside a call will miss the key.
    memory_.keys.all_of(memory_.keys.erase(key_), [](support::Lock& lock) {
      const std::lock_guard passing(lock);
      return true;
    });
    if (memory_.direct_access != nullptr) await_peers(*memory_.direct_access);
  }

  void await_peers(DirectAccess& peers) {
    const std::lock_guard held(memory_.lock);
    if (peers.start_revoking(key_)) return;
    await_unlocked(memory_.lock, [&](support::Clock::duration waited) {
      return peers.has_revoked(key_, waited);
    });
  }

  Memory& memory_;
  std::uint32_t key_;
  std::optional<SharedPages::Registration> pages_;
};

// Peers never copy through a window by themselves, so only this device's groups are waited for.
class Window final : public transport::Window {
 public:
  Window(KeyTable& keys, transport::WindowScope scope)
      : keys_(keys), scope_(scope), identity_(insert_or_throw(keys, {})) {}

  ~Window() override { await_readers(keys_, keys_.erase_window(identity_)); }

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

void await_readers(const KeyTable& keys, Readers readers) {
  keys.all_of(readers, [](support::Lock& lock) {
    const support::Joined passing(lock);
    return true;
  });
}

bool have_left(const KeyTable& keys, Readers readers, const support::Lock& held) {
  return keys.all_of(readers, [&held](support::Lock& lock) {
    return &lock == &held || std::unique_lock(lock, std::try_to_lock).owns_lock();
  });
}

}  // namespace dapl::soft
