// One binary serves every rdma-core from 22 on, so it links only to the calls that 22 has.
#pragma once

#include <dlfcn.h>

namespace dapl::ibverbs {

// Null if the host's rdma-core is too old for it. Call it as the library loads, since it takes the
// loader's lock, whose holder may be waiting for one of ours.
template <typename Signature>
Signature* newer_call(const char* name, const char* symbol_version) {
  void* const call = dlvsym(RTLD_DEFAULT, name, symbol_version);
  if (call == nullptr) dlerror();  // or the program would take the error for one of its own
  return reinterpret_cast<Signature*>(call);
}

}  // namespace dapl::ibverbs
