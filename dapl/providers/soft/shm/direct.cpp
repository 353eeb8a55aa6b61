#include "dapl/providers/soft/shm/direct.hpp"

#include "dapl/providers/soft/areas.hpp"

namespace dapl::soft::shm {
namespace {

// The kernel copies each local vector by itself, and x86 keeps such copies in order.
#if defined(__x86_64__) || defined(__i386__)
constexpr bool kVectorsLandInOrder = true;
#else
constexpr bool kVectorsLandInOrder = false;
#endif

// Returns where the start of `remote` is mapped here, or null. Cuts `remote` short where its pages
// cease to be shared, or begin to be.
std::byte* find_shared(Wire& wire, const Grant& grant, Piece& remote) {
  PeerMemory& peer = wire.peer_memory;
  if (grant.shared_offset == 0 || !peer.shares_pages()) return nullptr;
  const PageRange pages = whole_pages(grant.address, grant.length);
  const auto start = reinterpret_cast<std::uintptr_t>(remote.memory);
  if (start >= pages.end) return nullptr;
  const std::uint64_t limit = start < pages.begin ? pages.begin : pages.end;
  remote.size = static_cast<std::uint32_t>(std::min<std::uint64_t>(remote.size, limit - start));
  if (start < pages.begin) return nullptr;
  wire.owner.on_memory_used();
  std::byte* mapped = peer.share(remote.key, grant.shared_offset, pages.size());
  return mapped != nullptr ? mapped + (start - pages.begin) : nullptr;
}

FilePlace place_in_file(const Grant& grant, const Piece& remote) {
  const std::uint64_t start = reinterpret_cast<std::uintptr_t>(remote.memory) -
                              whole_pages(grant.address, grant.length).begin;
  return {grant.shared_offset, grant.shared_offset + start};
}

Copy copy_shared(Wire& wire, const Transfer& transfer, std::uint32_t offset, std::byte* shared,
                 std::uint32_t size, const FilePlace& place) {
  const PeerMemory::Hold hold(wire.peer_memory, transfer.key, place);
  if (!hold) return Copy::Declined;
  if (transfer.direction == Direction::FromPeer) {
    transfer.buffers.scatter(offset, shared, size);
  } else {
    for (std::uint32_t done = 0; done < size;) {
      const Piece from = transfer.buffers.piece(offset + done, size - done);
      place_last(shared + done, from.memory, from.size);
      done += from.size;
    }
  }
  return hold.cut_off() ? Copy::Declined : Copy::Done;
}

Copy copy_by_kernel(Wire& wire, const Transfer& transfer, std::uint32_t offset, Piece& remote) {
  std::array<iovec, transport::kMaxSegments + 1> local;
  std::size_t count = transfer.buffers.to_vectors(offset, remote.size, local.data());
  iovec& last = local[count - 1];
  auto* const last_start = static_cast<std::byte*>(last.iov_base);
  const std::byte* sink = transfer.direction == Direction::ToPeer
                              ? remote.memory + remote.size - last.iov_len
                              : last_start;
  const std::size_t tail = tail_size(sink, last.iov_len);
  if (tail < remote.size && offset + remote.size == transfer.buffers.length) {
    last.iov_len -= tail;
    if constexpr (kVectorsLandInOrder) {
      local[count++] = {last_start + last.iov_len, tail};
    } else {
      remote.size -= static_cast<std::uint32_t>(tail);  // the next part, after a fence
    }
  }
  return wire.peer_memory.copy(transfer.direction, remote, {local.data(), count});
}

}  // namespace

Copy transfer_directly(Wire& wire, const Transfer& transfer, std::uint32_t& offset) {
  Grant grant;
  if (!wire.peer_memory.find_region(transfer.key, grant)) return Copy::Declined;
  const transport::Access access =
      transfer.direction == Direction::ToPeer ? transport::kRemoteWrite : transport::kRemoteRead;
  const Reach reach = check_access(grant, {transfer.key, transfer.address, transfer.buffers.length},
                                   access, wire.peer_domain, 0);
  if (reach.refusal != Refusal::None) return Copy::Declined;

  Piece remote{reach.memory + offset, std::min(transfer.buffers.length - offset, kLongestCopy),
               transfer.key};
  std::byte* shared = find_shared(wire, grant, remote);
  if (shared != nullptr && transfer.direction == Direction::ToPeer) {
    wire.peer_memory.note_write(transfer.key, wire.peer_domain, transfer.address + offset, shared);
  }
  const Copy result = shared != nullptr ? copy_shared(wire, transfer, offset, shared, remote.size,
                                                      place_in_file(grant, remote))
                                        : copy_by_kernel(wire, transfer, offset, remote);
  if (result == Copy::Done) offset += remote.size;
  return result;
}

bool touches_shared_pages(Wire& wire, const Work& work) {
  Grant grant;
  if (!wire.peer_memory.find_region(work.remote_key, grant) || grant.shared_offset == 0) {
    return false;
  }
  const PageRange pages = whole_pages(grant.address, grant.length);
  const std::uint64_t start = work.remote_address + (grant.zero_based ? grant.address : 0);
  return start < pages.end && start + work.buffers.length > pages.begin;
}

bool apply_atomic_directly(Wire& wire, const Work& work) {
  constexpr std::uint32_t kSize = sizeof(std::uint64_t);
  Grant grant;
  if (!wire.peer_memory.find_region(work.remote_key, grant)) return false;
  const Reach reach = check_access(grant, {work.remote_key, work.remote_address, kSize},
                                   transport::kRemoteAtomic, wire.peer_domain, 0);
  if (reach.refusal != Refusal::None || !is_word_aligned(reach.memory)) return false;
  Piece remote{reach.memory, kSize, work.remote_key};
  std::byte* shared = find_shared(wire, grant, remote);
  if (shared == nullptr) return false;

  const PeerMemory::Hold hold(wire.peer_memory, work.remote_key, place_in_file(grant, remote));
  if (!hold) return false;
  const std::uint64_t old = apply_atomic(shared, work.opcode, work.operand, work.swap);
  if (hold.cut_off()) return false;
  work.buffers.scatter(0, reinterpret_cast<const std::byte*>(&old), kSize);
  return true;
}

Copy copy_part(Wire& wire, Direction direction, std::byte* local, const Piece& remote) {
  Grant grant;
  if (!wire.peer_memory.find_region(remote.key, grant) || !covers(grant, remote)) {
    return Copy::Declined;
  }
  const iovec vector{local, remote.size};
  return wire.peer_memory.copy(direction, remote, {&vector, 1});
}

}  // namespace dapl::soft::shm
