// A remote memory region: a window that opens part of an LMR to peers under a key of its own.
#pragma once

#include <list>
#include <memory>

#include "dapl/core/memory/lmr.hpp"

namespace dapl {

// The tag of an endpoint's list of the windows that end with its connection.
struct BoundThroughEndpoint;

class Rmr final : public Object, public Hook<BoundThroughEndpoint>, private Unsettled {
 public:
  static constexpr Kind kKind = Kind::Rmr;

  // The arguments of dat_rmr_bind. A null `lmr` unbinds.
  struct Binding {
    Lmr* lmr = nullptr;
    DAT_LMR_TRIPLET range{};
    DAT_MEM_PRIV_FLAGS privileges = DAT_MEM_PRIV_NONE_FLAG;
    DAT_VA_TYPE va_type = DAT_VA_TYPE_VA;
  };

  Rmr(Cell& cell, Pz& pz, transport::WindowScope scope);
  ~Rmr() override;

  DAT_RMR_PARAM query() const;
  DAT_RETURN bind(Endpoint& endpoint, const Binding& wanted, DAT_RMR_COOKIE cookie,
                  DAT_COMPLETION_FLAGS flags, DAT_RMR_CONTEXT& key);
  // `serial` tells the latest bind from those that it superseded.
  void on_bind_ended(std::uint32_t serial, bool succeeded);
  // The peer's send has already closed the window.
  void on_invalidated();
  // Closes the window at once, whatever is posted.
  void revoke();

  // The local segment that `range`, in a peer's terms, stands for; `range` names an LMR or an RMR.
  static DAT_LMR_TRIPLET local_segment_of(Ia& ia, const DAT_RMR_TRIPLET& range);

 private:
  struct HeldRegion {
    std::uint32_t serial;  // of the bind
    Use<Lmr> lmr;
  };

  void require_bindable(const Endpoint& endpoint, const Binding& wanted) const;
  void forget_binding();
  void leave_endpoint();
  // After a failed bind, the device's window may hold the old binding or the new.
  void settle() override { revoke(); }

  Use<Pz> pz_;
  transport::WindowScope scope_;
  // As of the latest bind posted.
  Binding binding_;
  std::uint32_t key_ = 0;
  // While binds are outstanding on it, or the window is bound and reachable only through it.
  Endpoint* endpoint_ = nullptr;
  std::uint32_t latest_serial_ = 0;
  // The LMR of `binding_`, last, and before it those that the device may still have bound.
  std::list<HeldRegion> held_regions_;
  std::unique_ptr<transport::Window> window_;
};

}  // namespace dapl
