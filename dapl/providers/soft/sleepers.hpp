// Threads that sleep on a futex in pages that cease to be shared.
#pragma once

#include "dapl/providers/soft/areas.hpp"

namespace dapl::soft {

// The kernel files a sleeper of pthread_join, or of a robust or process-shared object, under its
// place in the file, where no wake-up will look now that `area` is private. This wakes each, and it
// goes back to sleep in the right place.
void wake_sleepers(const Area& area, int file);

}  // namespace dapl::soft
