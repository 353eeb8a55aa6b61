// A remote memory region: a window that opens part of an LMR to peers under a key of its own.
#pragma once

#include <list>
#include <memory>

#include "dapl/core/memory/keys.hpp"
#include "dapl/core/memory/lmr.hpp"

namespace dapl {

// An endpoint's request queue, as its RMRs see it.
class BindQueue {
 public:
  struct Work {
    DAT_RMR_HANDLE rmr;
    std::uint32_t serial;
    DAT_RMR_COOKIE cookie;
    DAT_COMPLETION_FLAGS flags;
  };

  // That of its group, which the others need beside the IA's.
  virtual support::Lock& lock() const = 0;
  virtual Pz* pz() const = 0;
  // Takes in the completions of both queues. The connection may end in it.
  virtual void catch_up() = 0;
  // Checks state, flags and room. After it, a bind goes to the device, or is flushed.
  virtual DAT_RETURN admit_bind(DAT_COMPLETION_FLAGS flags) = 0;
  virtual bool running() const = 0;
  // With no `bind`, the work only completes in its turn.
  virtual DAT_RETURN post_bind(const Work& work, transport::Bind* bind, std::uint32_t& key) = 0;
  virtual DAT_RETURN flush_bind(const Work& work) = 0;
  virtual DAT_RETURN post_invalidate(std::uint32_t key) = 0;

 protected:
  ~BindQueue() = default;

  // These two need only the group's lock, and ignore an RMR that has left.
  void on_bind_ended(DAT_RMR_HANDLE rmr, std::uint32_t serial, bool succeeded);
  void on_window_invalidated(std::uint32_t key);
  // Closes the windows that end with the connection.
  void release_windows();

 private:
  friend Rmr;
  WindowIndex by_handle_;
  WindowIndex by_key_;
};

// Completions change it under the lock of the queue that it was last bound through. So the calls on
// it, which hold the IA's lock, join that queue's group.
class Rmr final : public Object, private Unsettled {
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
  // The caller has joined the group of `queue`.
  DAT_RETURN bind(BindQueue& queue, const Binding& wanted, DAT_RMR_COOKIE cookie,
                  DAT_COMPLETION_FLAGS flags, DAT_RMR_CONTEXT& key);

  // The local segment that `range`, in a peer's terms, stands for; `range` names an LMR or an RMR.
  static DAT_LMR_TRIPLET local_segment_of(Ia& ia, const DAT_RMR_TRIPLET& range);

 private:
  struct HeldRegion {
    std::uint32_t serial;  // of the bind
    Use<Lmr> lmr;
  };

  friend BindQueue;

  support::Joined join_queue() const;
  void require_bindable(const BindQueue& queue, const Binding& wanted) const;
  // `serial` tells the latest bind from those that it superseded.
  void on_bind_ended(std::uint32_t serial, bool succeeded);
  // The window is closed already.
  void on_closed();
  // Closes the window at once, whatever is posted.
  void revoke();
  void enter_queue(BindQueue& queue);
  void leave_queue();
  void forget_binding();
  // After a failed bind, the device's window may hold the old binding or the new.
  void settle() override { revoke(); }

  Use<Pz> pz_;
  transport::WindowScope scope_;
  // As of the latest bind posted.
  Binding binding_;
  std::uint32_t key_ = 0;
  WindowEntry in_ia_{*this};

  BindQueue* queue_ = nullptr;  // changes only under the IA's lock
  WindowEntry by_handle_{*this};
  WindowEntry by_key_{*this};
  // Binds are outstanding on that queue, or the window is bound and reachable only through it.
  bool tied_ = false;
  std::uint32_t latest_serial_ = 0;
  // The LMR of `binding_`, last, and before it those that the device may still have bound.
  std::list<HeldRegion> held_regions_;
  std::unique_ptr<transport::Window> window_;
};

}  // namespace dapl
