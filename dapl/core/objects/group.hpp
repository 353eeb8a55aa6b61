// The objects that share a lock because they feed one another: EVDs, endpoints and SRQs.
#pragma once

#include <memory>
#include <unordered_map>

#include "dapl/core/objects/settler.hpp"
#include "dapl/transport/transport.hpp"
#include "support/cache_lines.hpp"

namespace dapl {

class Group;
class Pz;
class RegionCache;

// An object's place in a group. Its cell names the group's lock. Membership changes under the IA's
// lock, which everything here needs unless it says otherwise.
class Member : public Hook<Group>, public Hook<Member>, private Unsettled {
 public:
  // These need only the group's lock.
  Group& group() const { return *group_; }
  const support::Strand& strand() const { return strand_; }
  support::Lock& lock() const { return strand_.lock(); }
  // Has settle_in_group() called soon, with both locks.
  void settle_later();

  // Makes one group of the two. If it throws, they stay apart.
  void merge_with(Member& other, transport::Device& device);
  // For a member that nothing in its old group refers to any more.
  void move_to(const Member& other);

 protected:
  // In the group of `companion`, or else alone in a new one.
  Member(Cell& cell, support::EventLoop& loop, Settler& settler, const Member* companion = nullptr);
  ~Member();

 private:
  virtual void settle_in_group() {}
  void settle() final;
  void enter(std::shared_ptr<Group> group);

  Cell& cell_;
  support::Strand strand_;
  std::shared_ptr<Group> group_;
};

// It lasts as long as it has members. Groups merge, and never split.
class alignas(support::kCacheLine) Group {
 public:
  explicit Group(support::EventLoop& loop);
  ~Group();
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;

  // With its lock: whether a member awaits the IA's.
  bool unsettled() const { return !unsettled_.empty(); }
  // With both locks. Made when first asked for.
  transport::Group* transport_part(transport::Device& device);

  // Under the IA's lock. Members that post in the same PZ share a cache.
  std::unordered_map<const Pz*, std::weak_ptr<RegionCache>> region_caches;

 private:
  friend Member;

  HookedList<Member, Member> unsettled_;
  SharedLock lock_;
  const std::atomic<support::Lock*> named_lock_{&lock_.get()};
  support::Strand strand_;
  HookedList<Member, Group> members_;
  std::size_t size_ = 0;
  std::unique_ptr<transport::Group> transport_part_;
};

}  // namespace dapl
