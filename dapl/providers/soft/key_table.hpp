// What each key of a device grants. Peers on the same host map the table and read it. They cannot
// write it: where the kernel has no seal for that, they get a mirror, which the device never reads.
#pragma once

#include <linux/futex.h>
#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "dapl/providers/soft/mapping.hpp"
#include "dapl/providers/soft/placement.hpp"
#include "dapl/transport/work.hpp"

namespace dapl::soft {

enum class Refusal : std::uint8_t { None, UnknownKey, OtherDomain, OtherEndpoint, Rights, Bounds };
std::string_view describe(Refusal refusal);

enum class GrantKind : std::uint8_t {
  Reserved,  // holds a key, and grants nothing
  Region,
  DomainWindow,
  EndpointWindow,
};

struct Grant {
  std::uint64_t address = 0;
  std::uint64_t length = 0;
  std::uint64_t shared_offset = 0;  // Region: if not 0, where SharedPages has its whole pages
  std::uint32_t domain = 0;
  std::uint32_t pair = 0;  // EndpointWindow: the number of the queue pair that bound it
  GrantKind kind = GrantKind::Reserved;
  transport::Access access = 0;
  std::uint8_t zero_based = 0;  // not a bool, since a crashed peer's table may hold any byte
};

struct RemoteRange {
  std::uint32_t key;
  std::uint64_t address;
  std::uint64_t length;
};

struct Reach {
  std::byte* memory;  // in the process that owns the grant; null if refused
  Refusal refusal;
};

// Every check of a peer's access, whichever side makes it.
inline Reach check_access(const Grant& grant, const RemoteRange& range, transport::Access access,
                          std::uint32_t domain, std::uint32_t pair) {
  if (grant.kind == GrantKind::Reserved) return {nullptr, Refusal::UnknownKey};
  if (grant.domain != domain) return {nullptr, Refusal::OtherDomain};
  if (grant.kind == GrantKind::EndpointWindow && grant.pair != pair) {
    return {nullptr, Refusal::OtherEndpoint};
  }
  if ((grant.access & access) != access) return {nullptr, Refusal::Rights};
  const std::uint64_t offset = range.address - (grant.zero_based ? 0 : grant.address);
  if (offset > grant.length || range.length > grant.length - offset) {
    return {nullptr, Refusal::Bounds};
  }
  return {reinterpret_cast<std::byte*>(grant.address + offset), Refusal::None};
}

// Whether a region holds a piece of a local buffer.
inline bool covers(const Grant& grant, const Piece& piece) {
  const std::uint64_t offset = reinterpret_cast<std::uintptr_t>(piece.memory) - grant.address;
  return grant.kind == GrantKind::Region && offset <= grant.length &&
         piece.size <= grant.length - offset;
}

// A key is 32 random bits, drawn until its low bits name a free entry. So a lookup is one compare,
// and a doubling of the table moves entries without collisions.
struct PublishedKeys {
  static constexpr std::uint32_t kCapacity = 1U << 19;

  struct Entry {
    std::atomic<std::uint32_t> key;  // 0 if free; stored after `grant`
    Grant grant;
  };

  // Of the table's start, up to the last entry that `mask` selects.
  static std::size_t size_for(std::uint32_t mask) {
    return sizeof(PublishedKeys) - (kCapacity - 1 - mask) * sizeof(Entry);
  }

  // 0 once it has ended.
  pid_t service_thread() const { return life.load(std::memory_order_relaxed) & FUTEX_TID_MASK; }
  bool owner_lives() const { return service_thread() != 0; }

  std::array<std::byte, kLargestPage - 16> padding;
  std::atomic<std::uint32_t> mask;
  std::atomic<std::uint32_t> paused;  // peers start no copy, and use the rings
  // The first word of a robust mutex that the owner's service thread holds. The kernel marks it
  // when the process exits or execs, which is before its id can name another process. It lies at
  // the end of a page, so that the mutex's pointers can lie in a private one.
  alignas(8) std::atomic<pid_t> life;
  alignas(64) std::array<Entry, kCapacity> entries;
};

static_assert(offsetof(PublishedKeys, entries) == kLargestPage);

class KeyTable {
 public:
  static constexpr std::uint32_t kMaxKeys = PublishedKeys::kCapacity / 2;

  KeyTable();

  bool published() const { return static_cast<bool>(memory_); }
  // For peers: the table, or a signpost to its mirror.
  int descriptor() const { return signpost_ ? signpost_.get() : memory_.get(); }
  // Once, if published: a writable mapping of the start of what peers read, which may outlive the
  // table. What follows the page of PublishedKeys::life is private.
  Mapping take_life() { return std::move(life_); }

  // Returns the new key, or 0 if the table is full. Does not allocate.
  std::uint32_t insert(const Grant& grant);
  // Ignores a key that is not there.
  void erase(std::uint32_t key);
  void set_paused(bool paused);
  // For a key that is there.
  void set_shared_offset(std::uint32_t key, std::uint64_t offset);

  // Valid until the next insert or erase. Peers may miss what is changed through it.
  Grant* find(std::uint32_t key) const {
    PublishedKeys::Entry& entry = table_->entries[key & mask_];
    return entry.key.load(std::memory_order_relaxed) == key && key != 0 ? &entry.grant : nullptr;
  }

  // Whether the regions of these local segments are all still registered.
  bool intact(const transport::Segment* segments, std::uint32_t count) const {
    for (std::uint32_t i = 0; i < count; ++i) {
      if (find(segments[i].lmr_context) == nullptr) [[unlikely]] {
        return false;
      }
    }
    return true;
  }

 private:
  void publish();
  bool draw(std::uint32_t& key);
  void grow();
  template <typename Change>
  void change_both(Change change);

  support::Descriptor memory_;
  support::Descriptor signpost_;
  Mapping life_;
  Mapping mirror_;
  Mapping mapping_;
  PublishedKeys* table_ = nullptr;
  std::uint32_t mask_;
  std::uint32_t count_ = 0;
  std::array<std::uint32_t, 64> random_{};
  std::size_t random_left_ = 0;
};

}  // namespace dapl::soft
