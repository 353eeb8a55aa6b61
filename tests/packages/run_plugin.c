/* Loads a library privately and runs its main(), as an MPI library runs a transport. It has no
 * threads, so under glibc 2.17 libpthread arrives only with libdat2. */
#include <dlfcn.h>
#include <err.h>
#include <stddef.h>

int main(int argc, char** argv) {
  if (argc < 2) errx(2, "usage: run_plugin LIBRARY [ARGUMENT...]");
  if (dlopen("libpthread.so.0", RTLD_NOW | RTLD_NOLOAD) != NULL) errx(1, "libpthread is loaded");
  void* plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  if (plugin == NULL) errx(1, "%s", dlerror());
  int (*plugin_main)(int, char**) = (int (*)(int, char**))dlsym(plugin, "main");
  if (plugin_main == NULL) errx(1, "%s", dlerror());
  return plugin_main(argc - 1, argv + 1);
}
