// A protection zone.
#pragma once

#include <memory>
#include <shared_mutex>
#include <unordered_map>

#include "dapl/core/objects/ia.hpp"

namespace dapl {

class Pz final : public Object {
 public:
  static constexpr Kind kKind = Kind::Pz;

  explicit Pz(Cell& cell) : Object(cell), domain_(ia().device().create_domain()) {}

  transport::ProtectionDomain& domain() const { return *domain_; }
  DAT_PZ_PARAM query() const { return {.ia_handle = ia().public_handle()}; }

  // Under the IA's lock. Each RegionCache enters itself.
  HookedList<Hook<Pz>, Pz> region_caches;

  // Address handles serve every datagram endpoint of the zone, by their native pointer. A send
  // keeps a shared hold on the mutex while it uses one.
  std::shared_mutex address_mutex;
  auto& address_handles() { return address_handles_; }

 private:
  std::unique_ptr<transport::ProtectionDomain> domain_;
  std::unordered_map<void*, std::unique_ptr<transport::AddressHandle>> address_handles_;
};

}  // namespace dapl
