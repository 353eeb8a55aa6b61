#include "dapl/core/objects/settler.hpp"

#include "support/thread.hpp"

namespace dapl {

Unsettled::~Unsettled() {
  const std::lock_guard guard(settler_.mutex_);
  unlink();
}

void Unsettled::defer() {
  {
    const std::lock_guard guard(settler_.mutex_);
    if (!is_linked()) settler_.waiting_.push_back(*this);
    settler_.any_.store(true);
  }
  settler_.task_.schedule();
}

void Settler::settle_all() {
  const support::CancelState uncancellable(PTHREAD_CANCEL_DISABLE);
  while (Unsettled* const work = take_oldest()) work->settle();
}

Unsettled* Settler::take_oldest() {
  const std::lock_guard guard(mutex_);
  if (waiting_.empty()) {
    any_.store(false);
    return nullptr;
  }
  Unsettled& oldest = waiting_.front();
  oldest.unlink();
  return &oldest;
}

}  // namespace dapl
