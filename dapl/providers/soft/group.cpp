#include "dapl/providers/soft/group.hpp"

namespace dapl::soft {

GroupMember::GroupMember(Group& group) : group_(&group) { group.members_.push_back(*this); }

Waker::Waker(Group& group, Source& source) : GroupMember(group), inboxes_(group.groups_.inboxes) {
  this->source = &source;
}

Waker::~Waker() {
  const std::lock_guard held(inboxes_);
  Letter::unlink();
}

void Waker::wake() {
  const std::lock_guard held(inboxes_);
  progress().deliver(*this);
}

void Waker::nudge() {
  const std::lock_guard held(inboxes_);
  progress().deliver_urgently(*this);
}

Group::Group(Groups& groups, const support::Strand& strand)
    : progress_(strand, groups.spin_limit, groups.inboxes),
      groups_(groups),
      strand_(strand),
      key_reader_(groups.keys, strand.lock()) {
  groups.all.push_back(*this);
}

Group::~Group() = default;

SocketSet& Group::sockets() {
  if (!sockets_) sockets_ = std::make_unique<SocketSet>(strand_, progress_);
  return *sockets_;
}

void Group::absorb(transport::Group& absorbed) {
  auto& other = static_cast<Group&>(absorbed);
  if (sockets_ && !sockets_->empty()) {
    if (other.sockets_) sockets_->absorb(*other.sockets_);  // the one step that can fail
  } else if (other.sockets_) {
    sockets_ = std::move(other.sockets_);
    sockets_->move_to(strand_, progress_);
  }
  other.sockets_.reset();
  {
    const std::lock_guard held(groups_.inboxes);
    for (GroupMember& member : other.members_) member.group_ = this;
    progress_.take_letters(other.progress_);
  }
  progress_.take_sources(other.progress_);
  while (!other.members_.empty()) {
    GroupMember& member = other.members_.front();
    other.members_.pop_front();
    members_.push_back(member);
    member.on_merged();
  }
}

}  // namespace dapl::soft
