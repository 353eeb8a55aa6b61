/* Another name for <dat/udat.h>. */
#include <dat/udat.h>
