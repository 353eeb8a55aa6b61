// The process's providers by key, started on demand from dat.conf.
#pragma once

#include <dat2/dat_registry.h>

#include <functional>

#include "dat/dat_conf.hpp"

namespace dat {

// Read at the first call, which reports its problems, and kept for the life of the process.
const Conf& process_conf(std::uint32_t major = 2);

// Why a provider's library does not load; empty if it does.
std::string load_error(const std::string& library);

DAT_RETURN add_provider(const DAT_PROVIDER* provider, const Key& key);
DAT_RETURN remove_provider(const DAT_PROVIDER* provider, const Key& key);

// Calls `open` on the provider of each entry for `key` until it succeeds. That entry then serves
// the key for good. Logs why any entry failed. DAT_FALLBACK stands in for a name that is absent.
DAT_RETURN open_with_provider(const Key& key,
                              const std::function<DAT_RETURN(const DAT_PROVIDER&)>& open);

}  // namespace dat
