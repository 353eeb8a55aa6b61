/* The DAT 1.2 user-level API. Link with -ldat: libdat2 has calls of the same names, which take
 * other structures. */
#ifndef DAT1_UDAT_H
#define DAT1_UDAT_H

#include <dat/api/adapters.h>
#include <dat/api/connections.h>
#include <dat/api/endpoints.h>
#include <dat/api/events.h>
#include <dat/api/handles.h>
#include <dat/api/memory.h>
#include <dat/dat_registry.h>

#endif
