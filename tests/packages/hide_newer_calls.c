/* Preloaded, this makes any rdma-core look like 22 to the providers, which find the later calls
 * with dlvsym. What they call instead works in later releases as it did in that one. */
#include <stdlib.h>

/* Fails the test if a provider comes by the newer calls in another way. */
int rdma_establish(void* id) {
  (void)id;
  abort();
}

void* dlvsym(void* library, const char* name, const char* version) {
  (void)library;
  (void)name;
  (void)version;
  return NULL;
}
