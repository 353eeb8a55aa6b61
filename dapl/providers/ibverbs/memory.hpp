// Protection domains, registered memory and windows.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "dapl/core/transport.hpp"
#include "dapl/providers/ibverbs/port.hpp"

namespace dapl::ibverbs {

class Domain final : public transport::ProtectionDomain {
 public:
  Domain(const Port& port, const transport::DeviceInfo& info);
  static Domain& from(transport::ProtectionDomain& domain) { return static_cast<Domain&>(domain); }

  std::unique_ptr<transport::Region> register_region(const transport::RegionSpec& spec) override;
  std::unique_ptr<transport::Window> create_window(transport::WindowScope scope) override;

  ibv_pd* native() const { return domain_.get(); }

 private:
  Owned<ibv_pd> domain_;
  unsigned added_access_;
  unsigned allowed_access_;
  bool narrows_windows_;
};

class Window final : public transport::Window {
 public:
  // With `narrow`, each bind gets a region of exactly its range, for a device that checks only the
  // region's bounds. That is the one case in which a post allocates.
  Window(ibv_pd* domain, transport::WindowScope scope, bool narrow);

  DAT_RETURN post_bind(ibv_qp& pair, const transport::Bind& bind, std::uint32_t& key);
  void on_binds_done() override;

 private:
  int post(ibv_qp& pair, const transport::Bind& bind, ibv_mr* region);
  int post_narrowed(ibv_qp& pair, const transport::Bind& bind);

  bool narrow_;
  std::vector<Owned<ibv_mr>> narrowed_;  // one per bind, oldest first; null for an unbind
  Owned<ibv_mw> window_;
};

}  // namespace dapl::ibverbs
