/* Preloaded, this makes any rdma-core look like 22 to the providers, which find the later calls
 * with dlvsym. What they call instead works in later releases as it did in that one.
 * HIDDEN_VERSIONS is a pattern for the symbol versions to hide. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fnmatch.h>
#include <stdlib.h>

void* dlvsym(void* handle, const char* name, const char* version) {
  const char* hidden = getenv("HIDDEN_VERSIONS");
  if (hidden == NULL) abort();
  return fnmatch(hidden, version, 0) == 0 ? NULL : dlsym(handle, name);
}

/* Fails the test if a provider comes by the newer calls in another way. */
int rdma_establish(void* id) {
  (void)id;
  abort();
}
