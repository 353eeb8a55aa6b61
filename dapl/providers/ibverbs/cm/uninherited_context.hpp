// Keeps a verbs context from forked children. The kernel destroys a context's queue pairs when its
// last descriptor and its last mapping go, so a child would answer heartbeats for a dead parent.
#pragma once

#include <infiniband/verbs.h>

namespace dapl::ibverbs::cm {

// While one lives, a child closes the context's descriptor and drops its mappings. Nothing tells
// those from another context's, so it drops all that map a verbs device: they hold queues of the
// parent's, which a child cannot use.
class UninheritedContext {
 public:
  explicit UninheritedContext(const ibv_context& context);
  ~UninheritedContext();
  UninheritedContext(const UninheritedContext&) = delete;
  UninheritedContext& operator=(const UninheritedContext&) = delete;

 private:
  int descriptor_;
};

}  // namespace dapl::ibverbs::cm
