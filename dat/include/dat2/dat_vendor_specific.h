/* No vendor adds declarations. The file exists for programs that include it. */
#ifndef _DAT_VENDOR_SPECIFIC_H_
#define _DAT_VENDOR_SPECIFIC_H_

#include <dat2/udat.h>

#endif
