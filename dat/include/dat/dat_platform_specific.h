/* DAT 1.2 has the scalar types of DAT 2.0. */
#include <dat2/dat_platform_specific.h>
