// Writes, reads and atomics that the requester carries out alone.
#pragma once

#include "dapl/providers/soft/shm/wire.hpp"

namespace dapl::soft::shm {

struct Transfer {
  Direction direction;
  Buffers buffers;
  std::uint32_t key;
  std::uint64_t address;
};

// Moves the next part, of at most kLongestCopy, and advances `offset`. The last byte lands last.
// Whatever the target would refuse is declined, so that it refuses it itself.
Copy transfer_directly(Wire& wire, const Transfer& transfer, std::uint32_t& offset);

// Whether a write, read or atomic reaches pages that the peer shares.
bool touches_shared_pages(Wire& wire, const Work& work);

// Possible on shared pages only. Returns whether it was done.
bool apply_atomic_directly(Wire& wire, const Work& work);

// Copies between a part of a pull and its sink, one of which is the peer's.
Copy copy_part(Wire& wire, Direction direction, std::byte* local, const Piece& remote);

}  // namespace dapl::soft::shm
