/* Prints what a compiler makes of the DAT headers. As C++ it also prints exact types. */
#include <netinet/in.h>
#include <stdint.h>
/* OpenFabrics' headers do not stand alone, so the order matters. */
#include <dat2/udat.h>

#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_registry.h>

#ifdef __cplusplus
#include <typeinfo>
#define TYPE_NAME(thing) typeid(thing).name()
#else
#define TYPE_NAME(thing) ""
#endif

#define NUMBER(name)                                                                   \
  printf("%s = %llx, %zu bytes %s\n", #name, (unsigned long long)(name), sizeof(name), \
         TYPE_NAME(name));
#define STRING(name) printf("%s = \"%s\"\n", #name, name);
#define TYPE(name)                                                                     \
  printf("%s: %zu bytes, aligned to %zu %s\n", #name, sizeof(name), __alignof__(name), \
         TYPE_NAME(name));
#define FIELD(record, name)                                                       \
  printf("%s.%s: at %zu, %zu bytes %s\n", #record, #name, offsetof(record, name), \
         sizeof(((record*)0)->name), TYPE_NAME(((record*)0)->name));
#define FUNCTION(name) printf("%s(): %zu %s\n", #name, sizeof(&name), TYPE_NAME(name));

int main(void) {
#include "facts.inc"
  return 0;
}
