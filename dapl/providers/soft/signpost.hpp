// A way to share a file that cannot be sealed against writes. A descriptor of it would let any peer
// write it. A signpost is a sealed note of where its owner has it open, and only a peer that the
// kernel lets into the owner's /proc/PID/fd can follow that. Such a peer can open the memory of the
// owner's connections anyway.
#pragma once

#include <sys/types.h>

#include "support/descriptor.hpp"

namespace dapl::soft {

// It leads to `file` for as long as that stays open under the same number.
support::Descriptor create_signpost(int file);

// If `received` is a signpost of `owner`, returns its file, opened for reading, or throws. Returns
// any other descriptor as it is.
support::Descriptor follow_if_signpost(support::Descriptor received, pid_t owner);

}  // namespace dapl::soft
