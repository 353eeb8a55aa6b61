// The calls that libdat2 answers itself, or that find their provider by name.
// All but this one are declared in the public headers.
#pragma once

#include <dat2/dat_registry.h>

namespace dat {

// dat_extension_op for an operation that opens an IA. The name comes first in `arguments`.
DAT_RETURN open_for_query(DAT_EXTENDED_OP operation, va_list arguments);

}  // namespace dat
