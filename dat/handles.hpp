// The handles that programs hold. An IA's is a small number; any other points at a provider's
// object. Nothing here takes a lock.
#pragma once

#include <dat2/dat_registry.h>

#include <cstdint>

namespace dat {

inline constexpr std::uintptr_t kMaxOpenIas = 4095;

// Linux maps nothing this low, so such a handle is NULL, an IA or garbage.
inline bool is_number(DAT_HANDLE handle) { return DAT_IA_HANDLE_TO_UL(handle) < 65536; }

// Each of these gives NULL when it fails.
DAT_IA_HANDLE add_ia(DAT_IA_HANDLE object);
// Take the number or the provider's object of an open IA.
DAT_IA_HANDLE ia_number(DAT_IA_HANDLE handle);
DAT_IA_HANDLE ia_object(DAT_IA_HANDLE handle);

void remove_ia(DAT_IA_HANDLE number);
bool has_open_ia(const DAT_PROVIDER* provider);

// Logs why `call` cannot use `handle`, and gives DAT_INVALID_HANDLE.
[[gnu::cold]] DAT_RETURN refuse_handle(DAT_HANDLE handle, DAT_RETURN_SUBTYPE subtype,
                                       const char* call);

}  // namespace dat
