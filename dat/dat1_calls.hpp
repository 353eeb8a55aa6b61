// What libdat2 exports for libdat.so.1 alone: the registry as a DAT 1 program sees it.
#pragma once

#include <dat2/udat.h>

extern "C" {

// As dat_ia_openv, for versions 1.0 to 1.2. The handle is one of DAT 2.0.
DAT_RETURN dats_dat1_ia_openv(DAT_NAME_PTR name, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd,
                              DAT_IA_HANDLE* ia, DAT_UINT32 major, DAT_UINT32 minor,
                              DAT_BOOLEAN thread_safe);

// As dat_registry_list_providers. Every entry has version 1.2.
DAT_RETURN dats_dat1_list_providers(DAT_COUNT capacity, DAT_COUNT* count,
                                    DAT_PROVIDER_INFO* list[]);
}
