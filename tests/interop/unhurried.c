/* Preloaded into a program whose peer is on siw, which loses two races when it is kept off its CPU.
 * It overlooks data that arrives before its accept has returned. And it fails a send that was
 * delivered, if the receiver's close arrives before that post has returned. */
#include <dat2/udat.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

#define INTERPOSED __attribute__((visibility("default")))
#define NEXT(call) (__extension__(__typeof__(&(call))) dlsym(RTLD_NEXT, #call))

/* A program that accepts is not delayed there, so that it still sends first if it wants to. */
static atomic_bool has_accepted;

static void let_peer_return(void) { usleep(300 * 1000); }

INTERPOSED DAT_RETURN dat_cr_accept(DAT_CR_HANDLE request, DAT_EP_HANDLE endpoint, DAT_COUNT size,
                                    DAT_PVOID data) {
  has_accepted = true;
  return NEXT(dat_cr_accept)(request, endpoint, size, data);
}

INTERPOSED DAT_RETURN dat_evd_wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold,
                                   DAT_EVENT* event, DAT_COUNT* more) {
  const DAT_RETURN status = NEXT(dat_evd_wait)(evd, timeout, threshold, event, more);
  if (status == DAT_SUCCESS && event->event_number == DAT_CONNECTION_EVENT_ESTABLISHED &&
      !has_accepted) {
    let_peer_return();
  }
  return status;
}

INTERPOSED DAT_RETURN dat_ep_disconnect(DAT_EP_HANDLE endpoint, DAT_CLOSE_FLAGS flags) {
  let_peer_return();
  return NEXT(dat_ep_disconnect)(endpoint, flags);
}
