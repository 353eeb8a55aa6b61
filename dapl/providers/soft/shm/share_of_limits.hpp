// Shared memory costs more descriptors and address space than TCP does. So it stops short of the
// process's limits, and leaves TCP the means to take over. Both calls throw std::system_error.
#pragma once

#include <cstddef>

namespace dapl::soft::shm {

// `count` may be three quarters of `ulimit -n`.
void require_share_of_descriptors(std::size_t count);
// An eighth of `ulimit -v` must be unused.
void require_spare_address_space();

}  // namespace dapl::soft::shm
