/* Preloaded where Debian's registry loads Debian's provider. dat_ia_close there unloads the
 * provider without joining its thread, which crashes if it has yet to return. */
#include <dlfcn.h>

__attribute__((visibility("default"))) int dlclose(void* handle) {
  (void)handle;
  return 0;
}
