/* A preload that pauses a program at each point whose variable is set: PAUSE_BEFORE_FIRST_CONNECT,
 * PAUSE_ONCE_CONNECTED and PAUSE_BEFORE_DISCONNECT. programs.sh says which race needs which. */
#define _GNU_SOURCE
#include <dat2/udat.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static void pause_if_set(const char* variable) {
  if (getenv(variable) != NULL) usleep(300 * 1000);
}

DAT_RETURN dat_ep_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_CONN_QUAL qualifier,
                          DAT_TIMEOUT timeout, DAT_COUNT data_size, DAT_PVOID data, DAT_QOS qos,
                          DAT_CONNECT_FLAGS flags) {
  static atomic_flag has_connected = ATOMIC_FLAG_INIT;
  if (!atomic_flag_test_and_set(&has_connected)) pause_if_set("PAUSE_BEFORE_FIRST_CONNECT");
  return REAL(dat_ep_connect)(ep, address, qualifier, timeout, data_size, data, qos, flags);
}

DAT_RETURN dat_evd_wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold,
                        DAT_EVENT* event, DAT_COUNT* remaining) {
  const DAT_RETURN status = REAL(dat_evd_wait)(evd, timeout, threshold, event, remaining);
  if (status == DAT_SUCCESS && event->event_number == DAT_CONNECTION_EVENT_ESTABLISHED) {
    pause_if_set("PAUSE_ONCE_CONNECTED");
  }
  return status;
}

DAT_RETURN dat_ep_disconnect(DAT_EP_HANDLE ep, DAT_CLOSE_FLAGS flags) {
  pause_if_set("PAUSE_BEFORE_DISCONNECT");
  return REAL(dat_ep_disconnect)(ep, flags);
}
