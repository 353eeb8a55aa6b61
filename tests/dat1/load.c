/* Loads libraries in turn, moves data through each, and then through each again. It is linked to no
 * DAT library.
 *
 *   dat1_load IA [local|global LIBRARY]...
 *
 * LIBRARY is a DAT library, whose calls are found by dlsym, or a linked build of transfer.c. */
#include <dlfcn.h>
#include <string.h>

#include "transfer.h"

/* As programs do, this tells the versions apart by a call that only 2.0 has. */
static Transfer* transfer_for(void* library) {
  void* linked = dlsym(library, "linked_dat1");
  if (linked == NULL) linked = dlsym(library, "linked_dat2");
  if (linked != NULL) return (Transfer*)linked;
  return dlsym(library, "dat_extension_op") != NULL ? dlsym_dat2 : dlsym_dat1;
}

int main(int argc, char** argv) {
  int any_global = 0;
  for (int round = 0; round < 2; ++round) {
    for (int next = 2; next + 1 < argc; next += 2) {
      const int scope = strcmp(argv[next], "global") == 0 ? RTLD_GLOBAL : RTLD_LOCAL;
      any_global |= scope == RTLD_GLOBAL;
      void* library = dlopen(argv[next + 1], RTLD_LAZY | scope);
      if (library == NULL) fprintf(stderr, "%s\n", dlerror());
      EXPECT(library != NULL && dlerror() == NULL);
      transfer_for(library)(library, argv[1]);
      dlclose(library);
    }
  }
  /* Or it would take the unbound calls of the other version that were linked with no version. */
  EXPECT(any_global || dlsym(RTLD_DEFAULT, "dat_ia_openv") == NULL);
  return 0;
}
