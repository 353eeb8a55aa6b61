/* Opens an IA as MPI libraries do: through a libdat2.so loaded with RTLD_LOCAL.
 *
 *   open_privately LIBDAT2 IA PROVIDER
 *
 * PROVIDER must outlast its IAs, since a thread of OpenFabrics' providers does. */
#include <dat2/dat_registry.h>
#include <dlfcn.h>

int main(int argc, char** argv) {
  void* library = argc == 4 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
  if (library == NULL) return 2;
  const DAT_IA_OPENV_FUNC open_ia = (DAT_IA_OPENV_FUNC)dlsym(library, "dat_ia_openv");
  const DAT_IA_CLOSE_FUNC close_ia = (DAT_IA_CLOSE_FUNC)dlsym(library, "dat_ia_close");
  for (int round = 0; round < 2; ++round) {
    DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
    DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
    if (open_ia(argv[2], 8, &async_evd, &ia, 2, 0, DAT_FALSE) != DAT_SUCCESS) return 1;
    if (close_ia(ia, DAT_CLOSE_ABRUPT_FLAG) != DAT_SUCCESS) return 1;
  }
  return dlclose(library) != 0 || dlopen(argv[3], RTLD_NOW | RTLD_NOLOAD) == NULL;
}
