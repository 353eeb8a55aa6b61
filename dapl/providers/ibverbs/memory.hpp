// Protection domains, registered memory and windows.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>

#include "dapl/providers/ibverbs/port.hpp"
#include "dapl/transport/transport.hpp"

namespace dapl::ibverbs {

class BindGate;

// Where a bind is posted.
struct BindQueue {
  ibv_qp& pair;
  BindGate* gate;  // if set, binds go through it
  std::uint32_t depth;
};

class Domain final : public transport::ProtectionDomain {
 public:
  // Counts a queue pair for as long as it lives.
  class Member {
   public:
    explicit Member(Domain& domain) : domain_(domain) { ++domain_.pairs_; }
    ~Member() { --domain_.pairs_; }
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;

    const Domain& domain() const { return domain_; }

   private:
    Domain& domain_;
  };

  Domain(const Port& port, const transport::DeviceInfo& info);
  static Domain& from(transport::ProtectionDomain& domain) { return static_cast<Domain&>(domain); }

  std::unique_ptr<transport::Region> register_region(const transport::RegionSpec& spec) override;
  std::unique_ptr<transport::Window> create_window(transport::WindowScope scope) override;

  ibv_pd* native() const { return domain_.get(); }
  const std::shared_ptr<ibv_pd>& shared() const { return domain_; }
  // After a deregistration. It needs no lock.
  void await_placements() const;

 private:
  std::shared_ptr<ibv_pd> domain_;
  unsigned added_access_;
  unsigned allowed_access_;
  bool narrows_windows_;
  bool places_late_;
  bool pins_in_one_go_;
  std::atomic<std::uint32_t> pairs_{0};
};

class Window final : public transport::Window {
 public:
  // With `narrow`, each bind gets a region of exactly its range, for a device that checks only the
  // region's bounds. That is the one case in which a post allocates.
  Window(ibv_pd* domain, transport::WindowScope scope, bool narrow);

  DAT_RETURN post_bind(const BindQueue& queue, const transport::Bind& bind, std::uint32_t& key);
  void on_binds_done() override;

 private:
  int post(const BindQueue& queue, const transport::Bind& bind, ibv_mr* region);
  int post_narrowed(const BindQueue& queue, const transport::Bind& bind);

  bool narrow_;
  std::deque<Owned<ibv_mr>> narrowed_;  // one per bind, oldest first; null for an unbind
  std::shared_ptr<ibv_mw> window_;      // a gate watches for its end
};

}  // namespace dapl::ibverbs
