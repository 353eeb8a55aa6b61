// Copying to and from another process by ourselves, in a way that it can revoke.
#pragma once

#include <sys/types.h>

#include <span>
#include <utility>

#include "dapl/providers/soft/placement.hpp"
#include "dapl/providers/soft/shm/peer_files.hpp"

namespace dapl::soft::shm {

enum class Copy : std::uint8_t {
  Done,
  Declined,  // forbidden or revoked: the rings will tell
  Fault,     // registered memory is not mapped
};

// Offsets in the peer's file of shared pages.
struct FilePlace {
  std::uint64_t region = 0;
  std::uint64_t access = 0;
};

// One connection's. It needs the lock of that connection's group.
class PeerMemory {
 public:
  // `gate` is the state of the peer's end of the connection.
  PeerMemory(PeerFiles& files, Copier& copier, const Counter& gate)
      : files_(files), copier_(copier), gate_(gate) {}

  // Before any copy: what the peer calls this connection.
  void set_number(std::uint16_t number) { number_ = number; }

  bool allows(Direction direction) const { return files_.allows(direction); }
  bool shares_pages() const { return files_.shares_pages(); }
  bool peer_pulls() const { return files_.peer_pulls(); }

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
  Copy copy(Direction direction, const Piece& remote, std::span<const iovec> local);

  // Where the shared pages of a region are mapped here, or null.
  std::byte* share(std::uint32_t key, std::uint64_t offset, std::uint64_t size) {
    used_pages_ = true;
    const bool known = latest_ != nullptr && latest_->offset == offset && latest_->size == size;
    return known ? latest_->start : map_pages(key, offset, size);
  }
  // Lets go of those mappings, which the session keeps while their regions live.
  void forget_pages();
  // Whether any was used since the last call.
  bool take_use_of_pages() { return std::exchange(used_pages_, false); }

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
  bool wrote_last(std::uint32_t key) const { return key == written_.key; }
  // Another write to those pages, whose grant cannot change while it lasts. Returns whether it was
  // one.
  bool write_again(std::uint32_t domain, const RemoteRange& range, const std::byte* from) {
    const std::uint64_t start = range.address - written_.address;
    if (range.key != written_.key || domain != written_.domain || start >= written_.size ||
        range.length > written_.size - start) {
      return false;
    }
    used_pages_ = true;
    std::byte* const to = written_.pages + start;
    prefetch_for_writing(to);  // the line travels during the fence
    const Hold hold(*this, range.key, {written_.offset, written_.offset + start});
    if (!hold) return false;
    place_last(to, from, range.length);
    return !hold.cut_off();
  }

  // Announces an access, so that revoking its key or closing its gate waits for it.
  class Hold {
   public:
    Hold(PeerMemory& peer, std::uint32_t key, const FilePlace& place = {}) : copier_(peer.copier_) {
      copier_.in_file.store(place.access, std::memory_order_release);
      copier_.thread.store(calling_thread(), std::memory_order_release);
      copier_.target.store(key, std::memory_order_release);
      // Either we see the revocation, or the peer sees the target.
      std::atomic_thread_fence(std::memory_order_seq_cst);
      if ((peer.copying_->load(std::memory_order_relaxed) & bit_in_word(peer.number_)) == 0)
          [[unlikely]] {
        peer.ask_to_be_watched();
      }
      // A key may be drawn again, or outlast its shared pages. No place in the file is used twice.
      valid_ = peer.keys_->paused.load(std::memory_order_acquire) == 0 && peer.admits(key) &&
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
  bool admits(std::uint32_t key) const {
    return find(key) != nullptr && (gate_.load(std::memory_order_relaxed) & kClosed) == 0;
  }

  bool follow_growth();
  void ask_to_be_watched();
  bool alive() const { return keys_->owner_lives(); }
  bool aim_at_service_thread();
  static pid_t calling_thread();
  std::byte* map_pages(std::uint32_t key, std::uint64_t offset, std::uint64_t size);

  PeerFiles& files_;
  Copier& copier_;
  const Counter& gate_;
  std::atomic<std::uint64_t>* copying_ = nullptr;  // its word of SessionSide::copying
  const PublishedKeys* keys_ = nullptr;            // of `mapped_keys_`, as is the mask
  std::uint32_t mask_ = 0;
  std::uint16_t number_ = 0;
  bool used_pages_ = false;
  pid_t copy_target_ = 0;  // the peer's process, or a thread of it
  const MappedPages* latest_ = nullptr;
  WrittenPages written_;
  std::shared_ptr<const MappedKeys> mapped_keys_;
  PagesByKey mapped_pages_;
};

// The calling thread shows peers that this process lives, until the thread ends.
void vouch_for_process(Mapping life);

}  // namespace dapl::soft::shm
