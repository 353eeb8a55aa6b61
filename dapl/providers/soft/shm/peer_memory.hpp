// Copying to and from another process by ourselves, in a way that it can revoke.
#pragma once

#include <sys/types.h>

#include <span>
#include <unordered_map>

#include "dapl/providers/soft/key_table.hpp"
#include "dapl/providers/soft/placement.hpp"
#include "dapl/providers/soft/shm/layout.hpp"

namespace dapl::soft::shm {

enum class Direction : std::uint8_t { ToPeer, FromPeer };

enum class Copy : std::uint8_t {
  Done,
  Declined,  // forbidden or revoked: the rings will tell
  Fault,     // registered memory is not mapped
};

// The peer's end of the connection that a copy belongs to.
struct Gate {
  const Counter* state;
  std::uint16_t channel;
};

// Offsets in the peer's file of shared pages.
struct FilePlace {
  std::uint64_t region = 0;
  std::uint64_t access = 0;
};

class PeerMemory {
 public:
  // Until open(), it finds no key and so copies nothing. `key_table` is the peer's file.
  void open(int key_table, SessionMemory& session, Role role, pid_t process);
  // Tries a real copy, and tells the peer whether long sends can be pulled.
  void probe();
  // Lets share() map the pages that the peer keeps in this file.
  void open_shared_pages(support::Descriptor pages) { pages_ = std::move(pages); }

  bool allows(Direction direction) const { return allowed_[static_cast<std::size_t>(direction)]; }
  bool shares_pages() const { return static_cast<bool>(pages_); }
  bool known_dead() const { return keys_ != nullptr && !alive(); }
  bool peer_pulls() const {
    return peer_ != nullptr && peer_->pulls.load(std::memory_order_relaxed) != 0;
  }

  // A snapshot, which copy() and Hold confirm. Windows are left to their owner.
  bool find_region(std::uint32_t key, Grant& grant) {
    const PublishedKeys::Entry* entry = find(key);
    if (entry == nullptr && follow_growth()) entry = find(key);
    if (entry == nullptr) return false;
    grant = entry->grant;
    std::atomic_thread_fence(std::memory_order_acquire);
    return entry->key.load(std::memory_order_relaxed) == key && grant.kind == GrantKind::Region;
  }

  // `remote` lies in the peer's address space, and `local` has the same size in all.
  Copy copy(Direction direction, const Gate& gate, const Piece& remote,
            std::span<const iovec> local);

  // Where the shared pages of a region are mapped here, or null.
  std::byte* share(std::uint32_t key, std::uint64_t offset, std::uint64_t size) {
    const bool known = latest_ != nullptr && latest_->offset == offset && latest_->size == size;
    return known ? latest_->start : map_pages(key, offset, size);
  }

  // The pages that share() gave last have passed the checks of a write from `domain`, which names
  // `shared` by `address`.
  void note_write(std::uint32_t key, std::uint32_t domain, std::uint64_t address,
                  const std::byte* shared) {
    std::byte* const pages = latest_->start;
    written_ = {.key = key,
                .domain = domain,
                .address = address - static_cast<std::uint64_t>(shared - pages),
                .size = latest_->size,
                .offset = latest_->offset,
                .pages = pages};
  }
  // Another write to those pages, whose grant cannot change while it lasts. Returns whether it was
  // one.
  bool write_again(const Gate& gate, std::uint32_t domain, const RemoteRange& range,
                   const std::byte* from) {
    const std::uint64_t start = range.address - written_.address;
    if (range.key != written_.key || domain != written_.domain || start >= written_.size ||
        range.length > written_.size - start) {
      return false;
    }
    std::byte* const to = written_.pages + start;
    prefetch_for_writing(to);  // the line travels during the fence
    const Hold hold(*this, gate, range.key, {written_.offset, written_.offset + start});
    if (!hold) return false;
    place_last(to, from, range.length);
    return !hold.cut_off();
  }

  // Announces an access, so that revoking its key or closing its gate waits for it.
  class Hold {
   public:
    Hold(PeerMemory& peer, const Gate& gate, std::uint32_t key, const FilePlace& place = {})
        : copier_(peer.own_->copier) {
      copier_.in_file.store(place.access, std::memory_order_relaxed);
      copier_.thread.store(calling_thread(), std::memory_order_relaxed);
      copier_.target.store(std::uint64_t{gate.channel} << 32 | key, std::memory_order_release);
      // Either we see the revocation, or the peer sees the target.
      std::atomic_thread_fence(std::memory_order_seq_cst);
      // A key may be drawn again, or outlast its shared pages. No place in the file is used twice.
      valid_ = peer.keys_->paused.load(std::memory_order_acquire) == 0 && peer.admits(gate, key) &&
               peer.alive() &&
               (place.region == 0 || peer.entry_of(key).grant.shared_offset == place.region);
    }
    ~Hold() { copier_.target.store(0, std::memory_order_release); }
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;

    explicit operator bool() const { return valid_; }
    // After an access to shared pages: whether their owner may have left them meanwhile. The key or
    // the gate is then revoked for good, so the rings will refuse what is tried again.
    bool cut_off() const {
      std::atomic_thread_fence(std::memory_order_acquire);
      return (copier_.target.load(std::memory_order_relaxed) & kCutOff) != 0;
    }

   private:
    Copier& copier_;
    bool valid_;
  };

 private:
  struct MappedPages {
    Mapping mapping;
    std::byte* start = nullptr;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };

  struct WrittenPages {
    std::uint32_t key = 0;
    std::uint32_t domain = 0;
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    std::uint64_t offset = 0;
    std::byte* pages = nullptr;
  };

  const PublishedKeys::Entry& entry_of(std::uint32_t key) const {
    return keys_->entries[key & mask_];
  }
  const PublishedKeys::Entry* find(std::uint32_t key) const {
    if (keys_ == nullptr || key == 0) return nullptr;
    const PublishedKeys::Entry& entry = entry_of(key);
    return entry.key.load(std::memory_order_acquire) == key ? &entry : nullptr;
  }

  // Whether neither the key nor the connection has been revoked.
  bool admits(const Gate& gate, std::uint32_t key) const {
    return find(key) != nullptr && (gate.state->load(std::memory_order_relaxed) & kClosed) == 0;
  }

  bool follow_growth();
  bool alive() const { return keys_->owner_lives(); }
  bool aim_at_service_thread();
  static pid_t calling_thread();
  long transfer(Direction direction, std::span<const iovec> local, const iovec& remote) const;
  void set_allowed(Direction direction, bool allowed);
  std::byte* map_pages(std::uint32_t key, std::uint64_t offset, std::uint64_t size);

  const PublishedKeys* keys_ = nullptr;
  std::uint32_t mask_ = 0;  // only the entries that it selects are mapped
  SessionSide* own_ = nullptr;
  SessionSide* peer_ = nullptr;
  pid_t process_ = 0;
  pid_t copy_target_ = 0;  // that process, or a thread of it
  std::array<bool, 2> allowed_{};

  Mapping key_mapping_;
  support::Descriptor pages_;
  const MappedPages* latest_ = nullptr;
  WrittenPages written_;
  std::unordered_map<std::uint32_t, MappedPages> mapped_;
  std::size_t sweep_at_ = 0;  // the count at which mappings of freed regions are dropped
  std::size_t misses_ = 0;
};

// The calling thread shows peers that this process lives, until the thread ends.
void vouch_for_process(Mapping life);

}  // namespace dapl::soft::shm
