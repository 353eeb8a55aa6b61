// The TLS library has global locks and no fork handler, so a child that caught one of them held
// would hang in its first open. fork() therefore waits until no thread is inside the module.
#pragma once

#include <memory>

#include "dapl/providers/soft/tls/module.hpp"

namespace dapl::soft::tls {

// The module's own call, but the result, and the ciphers that it makes, keep fork() waiting in each
// of theirs. Their wires must take no lock.
std::unique_ptr<Credentials> make_guarded_credentials(decltype(dapl_soft_tls_credentials)* make,
                                                      std::span<const std::byte> shared_key,
                                                      const char*& reason);

}  // namespace dapl::soft::tls
