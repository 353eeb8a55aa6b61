#include "dapl/providers/ibverbs/handles.hpp"

#include <fcntl.h>

#include <cstring>

#include "dapl/transport/error.hpp"
#include "support/descriptor.hpp"
#include "support/log.hpp"

namespace dapl::ibverbs {
namespace {

void note_release(int result, const char* object) {
  if (result == 0) return;
  const int error = error_of(result);
  // After a device's removal, the kernel has released its objects and answers so.
  if (error != EIO) support::log_warning("cannot release {}: {}", object, std::strerror(error));
}

DAT_RETURN code_of_errno(int error) {
  switch (error) {
    case EOPNOTSUPP:
    case ENOSYS: return failure(DAT_MODEL_NOT_SUPPORTED);
    case EACCES:
    case EPERM: return failure(DAT_PRIVILEGES_VIOLATION);
    case EIO:
    case ENODEV: return failure(DAT_INTERNAL_ERROR);
    // The core has checked every argument, so even EINVAL means that a limit was reached.
    default: return failure(DAT_INSUFFICIENT_RESOURCES);
  }
}

}  // namespace

void throw_verbs_error(int error, std::string_view action) {
  throw Error(code_of_errno(error), "cannot {}: {}", action, support::errno_text(error));
}

void Release::operator()(ibv_context* context) const {
  note_release(ibv_close_device(context), "a device");
}
void Release::operator()(ibv_pd* domain) const {
  note_release(ibv_dealloc_pd(domain), "a protection domain");
}
void Release::operator()(ibv_mr* region) const {
  note_release(ibv_dereg_mr(region), "a memory region");
}
void Release::operator()(ibv_mw* window) const {
  note_release(ibv_dealloc_mw(window), "a memory window");
}
void Release::operator()(ibv_comp_channel* channel) const {
  note_release(ibv_destroy_comp_channel(channel), "a completion channel");
}
void Release::operator()(ibv_cq* queue) const {
  note_release(ibv_destroy_cq(queue), "a completion queue");
}
void Release::operator()(ibv_srq* queue) const {
  note_release(ibv_destroy_srq(queue), "a shared receive queue");
}
void Release::operator()(ibv_qp* pair) const { note_release(ibv_destroy_qp(pair), "a queue pair"); }
void Release::operator()(ibv_ah* path) const {
  note_release(ibv_destroy_ah(path), "an address handle");
}

void make_nonblocking(int fd) { support::checked(fcntl(fd, F_SETFL, O_NONBLOCK), "fcntl"); }

}  // namespace dapl::ibverbs
