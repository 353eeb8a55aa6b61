/* What dat_ia_open asks the registry for. */
#ifndef DAT1_UDAT_CONFIG_H
#define DAT1_UDAT_CONFIG_H

#define DAT_VERSION_MAJOR 1
#define DAT_VERSION_MINOR 2

/* Selects dat.conf lines by keyword. Our providers are thread-safe under either. */
#ifndef DAT_THREADSAFE
#define DAT_THREADSAFE DAT_FALSE
#endif

#endif
