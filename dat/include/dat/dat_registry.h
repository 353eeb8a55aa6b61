/* How a provider registers. Only providers of DAT 2.0 can: see <dat2/dat_registry.h>. */
#ifndef DAT1_DAT_REGISTRY_H
#define DAT1_DAT_REGISTRY_H

#include <dat/api/adapters.h>

DAT_BEGIN_DECLS

typedef struct dat_provider DAT_PROVIDER;

/* Both give DAT_MODEL_NOT_SUPPORTED if `info` has a major version below 2. */
DAT_RETURN dat_registry_add_provider(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info);
DAT_RETURN dat_registry_remove_provider(const DAT_PROVIDER* provider,
                                        const DAT_PROVIDER_INFO* info);

DAT_END_DECLS

#endif
