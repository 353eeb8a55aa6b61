/* Another name for <dat2/udat.h>: there is no kernel API to share declarations with. */
#ifndef _DAT_H_
#define _DAT_H_

#include <dat2/udat.h>

#endif
