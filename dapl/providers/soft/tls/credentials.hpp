// An IA's shared key, and the loading of the module that uses it.
#pragma once

#include <memory>

#include "dapl/providers/soft/tls/module.hpp"
#include "support/settings.hpp"

namespace dapl::soft::tls {

// Null without DAPL_SOFT_KEY_FILE, and nothing is loaded then. Throws Error.
std::unique_ptr<Credentials> load_credentials(const support::Settings& settings);

// Throws std::bad_alloc.
std::unique_ptr<Cipher> make_cipher(const Credentials& credentials, Side side, Wire& wire);

}  // namespace dapl::soft::tls
