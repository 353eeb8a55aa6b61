// From the keys that programs pass to the LMRs and RMRs of one IA. Each enters and removes itself.
#pragma once

#include <array>
#include <boost/intrusive/set.hpp>
#include <cstdint>
#include <mutex>
#include <unordered_map>

#include "support/event_loop.hpp"

namespace dapl {

class Lmr;
class Rmr;

// An RMR's place in an index. It needs no memory, since nothing may fail once a bind is posted.
struct WindowEntry : boost::intrusive::set_base_hook<support::AutoUnlink> {
  explicit WindowEntry(Rmr& rmr) : rmr(rmr) {}

  Rmr& rmr;
  std::uint64_t key = 0;
};

struct KeyOfWindowEntry {
  using type = std::uint64_t;
  type operator()(const WindowEntry& entry) const { return entry.key; }
};

using WindowIndex =
    boost::intrusive::multiset<WindowEntry, boost::intrusive::constant_time_size<false>,
                               boost::intrusive::key_of_value<KeyOfWindowEntry>>;

class Keys {
 public:
  static constexpr std::uint32_t kShards = 32;

  // A part of the local keys, which posts of any group look up. It changes under the IA's lock and
  // its mutex, so either is enough for reading.
  struct alignas(64) Shard {
    Lmr* find(std::uint32_t key) const {
      const auto found = lmrs.find(key);
      return found != lmrs.end() ? found->second : nullptr;
    }

    std::mutex mutex;
    std::unordered_map<std::uint32_t, Lmr*> lmrs;
  };

  // Verbs drivers put a region's index above the low byte.
  static std::uint32_t index_of(std::uint32_t key) { return key >> 8; }
  Shard& local(std::uint32_t key) { return shards_[index_of(key) % kShards]; }

  // The rest is under the IA's lock.
  std::unordered_map<std::uint32_t, Lmr*> remote;
  // By the key of each RMR's latest bind, which the peer may have invalidated since.
  WindowIndex windows;
  std::uint32_t last_bind_serial = 0;

 private:
  std::array<Shard, kShards> shards_;
};

}  // namespace dapl
