#include "dapl/providers/soft/key_table.hpp"

#include <sys/mman.h>

#include <system_error>

#include "dapl/providers/soft/signpost.hpp"
#include "support/log.hpp"
#include "support/random.hpp"

namespace dapl::soft {
namespace {

constexpr std::uint32_t kFirstTableSize = 64;

void fill(PublishedKeys::Entry& entry, std::uint32_t key, const Grant& grant) {
  entry.grant = grant;
  entry.key.store(key, std::memory_order_release);
}

}  // namespace

std::string_view describe(Refusal refusal) {
  switch (refusal) {
    case Refusal::None: break;
    case Refusal::UnknownKey: return "the peer used a key that is not, or is no longer, valid";
    case Refusal::OtherDomain: return "the peer used a key of another protection zone";
    case Refusal::OtherEndpoint: return "the peer used the key of another endpoint's window";
    case Refusal::Rights: return "the peer's access needs a right that the region lacks";
    case Refusal::Bounds: return "the peer's access passes the bounds of the region";
  }
  return {};
}

template <typename Change>
void KeyTable::change_both(Change change) {
  change(*table_);
  if (mirror_) change(*mirror_.as<PublishedKeys>());
}

KeyTable::KeyTable() : mask_(kFirstTableSize - 1) {
  try {
    publish();
  } catch (const std::system_error& error) {
    support::log_trace("peers cannot copy by themselves: {}", error.what());
    mapping_ = Mapping(sizeof(PublishedKeys));
  }
  table_ = mapping_.as<PublishedKeys>();
  change_both([this](PublishedKeys& keys) { keys.mask.store(mask_, std::memory_order_relaxed); });
}

void KeyTable::publish() {
  support::Descriptor memory = create_fixed_memory("dapl-keys", sizeof(PublishedKeys));
  Mapping shared(memory.get(), sizeof(PublishedKeys), PROT_READ | PROT_WRITE);
  Mapping life(memory.get(), 2 * kLargestPage, PROT_READ | PROT_WRITE);
  life.unshare_from(kLargestPage);
  if (seal_against_writers(memory.get())) {
    mapping_ = std::move(shared);
  } else {
    mapping_ = Mapping(sizeof(PublishedKeys));
    signpost_ = create_signpost(memory.get());
    mirror_ = std::move(shared);
  }
  memory_ = std::move(memory);
  life_ = std::move(life);
}

bool KeyTable::draw(std::uint32_t& key) {
  if (random_left_ == 0) {
    if (!support::fill_randomly(random_.data(), sizeof random_)) return false;
    random_left_ = random_.size();
  }
  key = random_[--random_left_];
  return true;
}

std::uint32_t KeyTable::insert(const Grant& grant) {
  if (count_ == kMaxKeys) return 0;
  if (count_ > mask_ / 2) grow();
  for (std::uint32_t key = 0; draw(key);) {
    const std::uint32_t index = key & mask_;
    if (key == 0 || table_->entries[index].key.load(std::memory_order_relaxed) != 0) continue;
    change_both([&](PublishedKeys& keys) { fill(keys.entries[index], key, grant); });
    ++count_;
    return key;
  }
  return 0;
}

void KeyTable::erase(std::uint32_t key) {
  if (find(key) == nullptr) return;
  change_both([&](PublishedKeys& keys) {
    keys.entries[key & mask_].key.store(0, std::memory_order_relaxed);
  });
  // Before the entry is reused, and before the look at what peers are copying.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  --count_;
}

void KeyTable::set_paused(bool paused) {
  change_both(
      [&](PublishedKeys& keys) { keys.paused.store(paused ? 1 : 0, std::memory_order_release); });
  std::atomic_thread_fence(std::memory_order_seq_cst);  // before the look at what peers are copying
}

void KeyTable::set_shared_offset(std::uint32_t key, std::uint64_t offset) {
  change_both([&](PublishedKeys& keys) { keys.entries[key & mask_].grant.shared_offset = offset; });
}

// A peer that reads meanwhile may miss a key. It then leaves the check to this side.
void KeyTable::grow() {
  const std::uint32_t size = mask_ + 1;
  for (std::uint32_t index = 0; index < size; ++index) {
    const PublishedKeys::Entry& entry = table_->entries[index];
    const std::uint32_t key = entry.key.load(std::memory_order_relaxed);
    if ((key & size) == 0) continue;
    change_both([&](PublishedKeys& keys) {
      fill(keys.entries[index + size], key, entry.grant);
      keys.entries[index].key.store(0, std::memory_order_relaxed);
    });
  }
  mask_ |= size;
  change_both([this](PublishedKeys& keys) { keys.mask.store(mask_, std::memory_order_relaxed); });
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

}  // namespace dapl::soft
