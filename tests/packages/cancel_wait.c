/* Cancels a thread inside dat_evd_wait. glibc unwinds it with the host's libgcc, through libraries
 * that carry their own. */
#include <pthread.h>
#include <sched.h>

#include "common.h"

static void* wait_for_ever(void* evd) {
  DAT_EVENT event;
  DAT_COUNT more;
  CHECK(dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &more));
  return NULL;
}

int main(void) {
  struct adapter adapter = open_adapter("soft");
  DAT_EVD_HANDLE evd = create_evd(adapter, 4, DAT_EVD_DTO_FLAG);
  pthread_t waiter;
  if (pthread_create(&waiter, NULL, wait_for_ever, evd) != 0) errx(1, "no thread");
  DAT_EVENT event;
  while (DAT_GET_TYPE(dat_evd_dequeue(evd, &event)) == DAT_QUEUE_EMPTY) sched_yield();

  void* result = NULL;
  pthread_cancel(waiter);
  pthread_join(waiter, &result);
  if (result != PTHREAD_CANCELED) errx(1, "the thread was not cancelled");
  CHECK(dat_evd_free(evd)); /* refused while the EVD has a waiter */
  CHECK(dat_ia_close(adapter.ia, DAT_CLOSE_ABRUPT_FLAG));
  return 0;
}
