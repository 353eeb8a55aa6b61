// Protection domains, regions and windows: entries of the key table.
#pragma once

#include <algorithm>
#include <optional>
#include <thread>

#include "dapl/providers/soft/key_table.hpp"
#include "dapl/providers/soft/shared_pages.hpp"
#include "dapl/transport/transport.hpp"
#include "support/thread.hpp"

namespace dapl::soft {

// What has become of copies that were cancelled.
enum class Copies : std::uint8_t {
  Over,
  Stopped,  // the kernel makes none, but a peer may yet store to shared pages
  UnderWay,
};

// Peers that copy to and from regions by themselves. Called with the IA's lock alone, and never
// waits. The calls that take `waited` release that lock while they look at a peer.
class DirectAccess {
 public:
  // `key` has left the table: cuts off the copies that use it. Returns whether there were none.
  virtual bool start_revoking(std::uint32_t key) = 0;
  // Otherwise this is asked at growing intervals, with no lock held between. Whether no copy that
  // used `key` can touch memory any more, but for a stopped peer's to shared pages.
  virtual bool has_revoked(std::uint32_t key, support::Clock::duration waited) = 0;
  // The table is paused: cancels the copies that may reach `pages`. It is asked in the same way.
  virtual Copies pause_copies(const PageRange& pages, support::Clock::duration waited) = 0;
  // Whether a peer is in the middle of an access to that range of the file of shared pages.
  virtual bool is_copying(const PageRange& in_file) const = 0;

 protected:
  ~DirectAccess() = default;
};

// Asks `is_done`, which is told how long it has been, at growing intervals. `held` is released
// between.
template <typename Question>
void await_unlocked(support::Lock& held, Question is_done) {
  constexpr std::chrono::microseconds kFirstPause{50};
  constexpr std::chrono::milliseconds kLongestPause{10};
  if (is_done(support::Clock::duration{})) return;
  const support::CancelState uncancellable(PTHREAD_CANCEL_DISABLE);
  const auto start = support::Clock::now();
  for (support::Clock::duration waited{};;) {
    {
      const support::Unlocked unlocked(held);
      std::this_thread::sleep_for(
          std::clamp<support::Clock::duration>(waited / 8, kFirstPause, kLongestPause));
    }
    waited = support::Clock::now() - start;
    if (is_done(waited)) return;
  }
}

// What the domains of one device share.
struct Memory {
  explicit Memory(support::Lock& lock) : lock(lock) {}

  support::Lock& lock;  // the IA's
  KeyTable keys;
  std::optional<SharedPages> shared_pages;
  DirectAccess* direct_access = nullptr;  // set while the device opens
  std::uint32_t last_domain = 0;
};

class Domain final : public transport::ProtectionDomain {
 public:
  explicit Domain(Memory& memory) : memory_(memory), number_(++memory.last_domain) {}

  std::unique_ptr<transport::Region> register_region(const transport::RegionSpec& spec) override;
  std::unique_ptr<transport::Window> create_window(transport::WindowScope scope) override;

  KeyTable& keys() const { return memory_.keys; }
  std::uint32_t number() const { return number_; }

 private:
  Memory& memory_;
  std::uint32_t number_;
};

// A bind between its post and its turn. It names keys only, since the objects may go meanwhile.
struct PendingBind {
  std::uint32_t window;  // the window's identity
  std::uint32_t region;  // 0 unbinds
  std::uint32_t key;     // reserved, with all of its grant but the kind
  GrantKind kind;
};

// Leaves `key` 0 if the table is full.
PendingBind prepare_bind(const transport::Bind& bind, const Domain& domain, std::uint32_t pair);

// Both are for the readers of a key that was erased, which then no longer use it.
// With the IA's lock: returns once each has been seen outside a call.
void await_readers(const KeyTable& keys, Readers readers);
// With a group's lock, which is `held`: whether each of the others is outside a call just now.
bool have_left(const KeyTable& keys, Readers readers, const support::Lock& held);

}  // namespace dapl::soft
