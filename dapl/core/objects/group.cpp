#include "dapl/core/objects/group.hpp"

namespace dapl {

Member::Member(Cell& cell, support::EventLoop& loop, Settler& settler, const Member* companion)
    : Unsettled(settler), cell_(cell), strand_(loop, cell.lock) {
  enter(companion != nullptr ? companion->group_ : std::make_shared<Group>(loop));
}

Member::~Member() {
  const support::Joined joined(lock());
  Hook<Member>::unlink();
  Hook<Group>::unlink();
  --group_->size_;
}

void Member::enter(std::shared_ptr<Group> group) {
  if (group_) --group_->size_;
  Hook<Group>::unlink();
  group->members_.push_back(*this);
  ++group->size_;
  if (Hook<Member>::is_linked()) {
    Hook<Member>::unlink();
    group->unsettled_.push_back(*this);
  }
  cell_.change_lock(group->lock_.get());
  group_ = std::move(group);
}

void Member::settle_later() {
  if (!Hook<Member>::is_linked()) group_->unsettled_.push_back(*this);
  defer();
}

void Member::settle() {
  const support::Joined joined(lock());
  Hook<Member>::unlink();
  settle_in_group();
}

// The smaller group moves, so no member moves more than log2(n) times.
void Member::merge_with(Member& other, transport::Device& device) {
  if (group_ == other.group_) return;
  const support::Joined own_lock(lock());
  const support::Joined other_lock(other.lock());
  std::shared_ptr<Group> larger = group_;
  std::shared_ptr<Group> smaller = other.group_;
  if (larger->size_ < smaller->size_) std::swap(larger, smaller);

  if (smaller->transport_part_) larger->transport_part(device)->absorb(*smaller->transport_part_);
  while (!smaller->members_.empty()) smaller->members_.front().enter(larger);
}

void Member::move_to(const Member& other) {
  if (group_ == other.group_) return;
  const support::Joined own_lock(lock());
  const support::Joined other_lock(other.lock());
  enter(other.group_);
}

Group::Group(support::EventLoop& loop) : strand_(loop, named_lock_) {}

Group::~Group() {
  const support::Joined joined(lock_.get());
  transport_part_.reset();
  lock_.get().reset();
}

transport::Group* Group::transport_part(transport::Device& device) {
  if (!transport_part_) transport_part_ = device.create_group(strand_);
  return transport_part_.get();
}

}  // namespace dapl
