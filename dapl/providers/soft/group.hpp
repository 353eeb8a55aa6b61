// What the software device keeps for the queues and pairs that share a lock.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "dapl/providers/soft/key_table.hpp"
#include "dapl/providers/soft/progress.hpp"
#include "dapl/providers/soft/socket_set.hpp"
#include "dapl/transport/transport.hpp"
#include "support/cache_lines.hpp"

namespace dapl::soft {

class Group;
struct GroupTag;
struct MemberTag;

// What the groups of one device have in common.
struct Groups {
  Groups(KeyTable& keys, support::Clock::duration spin_limit)
      : keys(keys), spin_limit(spin_limit) {}

  KeyTable& keys;
  const support::Clock::duration spin_limit;
  TaggedList<Group, GroupTag> all;  // under the IA's lock
  std::mutex inboxes;               // short: guards every group's inbox, and whose a Waker is
};

// Something that follows its group into the one that absorbs it. It is made and destroyed with the
// group's lock, before the group's last queue goes.
class GroupMember : public TaggedHook<MemberTag> {
 public:
  GroupMember(const GroupMember&) = delete;
  GroupMember& operator=(const GroupMember&) = delete;

  // These stay the same for whoever holds the group's lock, or the IA's.
  Group& group() const { return *group_; }
  inline Progress& progress() const;

 protected:
  explicit GroupMember(Group& group);
  ~GroupMember() = default;

  // With the IA's lock and both groups', once all members and sources have moved. It may destroy
  // any member.
  virtual void on_merged() noexcept {}

 private:
  friend Group;
  Group* group_;
};

// Lets a thread that holds any lock, or none, wake a source of a group. Its caller sees to it that
// the Waker lives. It is made and destroyed as any member is.
class Waker final : public GroupMember, private Letter {
 public:
  Waker(Group& group, Source& source);
  ~Waker();

  // It takes short mutexes, and does not allocate.
  void wake();
  // The same, for work that a peer has seen lie waiting: the service thread does it, even under a
  // lease.
  void nudge();

 private:
  std::mutex& inboxes_;
};

// Sources need not be members: a merge moves those that are being polled, and the others are armed.
class alignas(support::kCacheLine) Group final : public transport::Group,
                                                 public TaggedHook<GroupTag> {
 public:
  Group(Groups& groups, const support::Strand& strand);
  ~Group() override;

  void absorb(transport::Group& other) override;

  // It ends with the group, so what may outlive a merge runs its handlers on a pair's strand.
  const support::Strand& strand() const { return strand_; }
  const KeyReader& key_reader() const { return key_reader_; }

  // The rest needs the group's lock.
  Progress& progress() { return progress_; }
  SocketSet& sockets();

 private:
  friend GroupMember;
  friend Waker;

  Progress progress_;
  std::unique_ptr<SocketSet> sockets_;  // made for the first TCP connection
  Groups& groups_;
  const support::Strand& strand_;
  KeyReader key_reader_;
  TaggedList<GroupMember, MemberTag> members_;
};

inline Progress& GroupMember::progress() const { return group_->progress(); }

}  // namespace dapl::soft
