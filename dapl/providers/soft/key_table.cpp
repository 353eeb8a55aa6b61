#include "dapl/providers/soft/key_table.hpp"

#include <sys/mman.h>

#include <system_error>

#include "dapl/providers/soft/signpost.hpp"
#include "support/log.hpp"
#include "support/random.hpp"

namespace dapl::soft {
namespace {

constexpr std::uint32_t kFirstTableSize = 64;

// A KeyView may still be reading what the entry held before.
template <typename Field>
void store(Field& field, Field value) {
  __atomic_store(&field, &value, __ATOMIC_RELAXED);
}

std::uint64_t word_of(const PublishedKeys::Entry& entry) {
  return entry.key.with_readers.load(std::memory_order_relaxed);
}

void set_word(PublishedKeys::Entry& entry, std::uint64_t word) {
  entry.key.with_readers.store(word, std::memory_order_release);
}

void fill(PublishedKeys::Entry& entry, std::uint64_t word, const Grant& grant) {
  store(entry.grant.address, grant.address);
  store(entry.grant.length, grant.length);
  store(entry.grant.shared_offset, grant.shared_offset);
  store(entry.grant.domain, grant.domain);
  store(entry.grant.pair, grant.pair);
  store(entry.grant.kind, grant.kind);
  store(entry.grant.access, grant.access);
  store(entry.grant.zero_based, grant.zero_based);
  set_word(entry, word);
}

// A window's identity is a reserved key, whose grant has the bound key in place of an address.
std::uint32_t bound_key(const PublishedKeys::Entry& identity) {
  return static_cast<std::uint32_t>(identity.grant.address);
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

KeyTable::KeyTable()
    : mask_(kFirstTableSize - 1), reader_locks_(kMostReaders * sizeof(support::Lock*)) {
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
  const std::lock_guard held(mutex_);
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

PublishedKeys::Entry* KeyTable::entry_of(std::uint32_t key) const {
  PublishedKeys::Entry& entry = table_->entries[key & mask_];
  return entry.key.load(std::memory_order_relaxed) == key && key != 0 ? &entry : nullptr;
}

std::optional<Grant> KeyTable::find(std::uint32_t key) const {
  const std::lock_guard held(mutex_);
  const PublishedKeys::Entry* entry = entry_of(key);
  return entry != nullptr ? std::optional(entry->grant) : std::nullopt;
}

Readers KeyTable::erase(std::uint32_t key) {
  if (key == 0) return 0;
  const std::lock_guard held(mutex_);
  return erase_entry(key);
}

Readers KeyTable::erase_entry(std::uint32_t key) {
  const PublishedKeys::Entry* entry = entry_of(key);
  if (entry == nullptr) return 0;
  const Readers readers = word_of(*entry) ^ key;
  change_both([&](PublishedKeys& keys) { set_word(keys.entries[key & mask_], 0); });
  // Before the entry is reused, and before the look at what peers are copying.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  --count_;
  return readers;
}

// Peers never copy through a window by themselves, so the mirror need not know.
std::optional<Readers> KeyTable::bind(std::uint32_t window, std::uint32_t region, std::uint32_t key,
                                      GrantKind kind) {
  const std::lock_guard held(mutex_);
  PublishedKeys::Entry* identity = entry_of(window);
  if (identity == nullptr) {
    erase_entry(key);
    return 0;
  }
  if (region != 0 && entry_of(region) == nullptr) return std::nullopt;
  // Those of earlier keys stay, since the binds that replaced them may not be complete.
  const Readers readers = erase_entry(bound_key(*identity));
  set_word(*identity, word_of(*identity) | readers);
  store(identity->grant.address, std::uint64_t{key});
  if (region != 0) store(entry_of(key)->grant.kind, kind);
  return readers;
}

Readers KeyTable::erase_window(std::uint32_t window) {
  const std::lock_guard held(mutex_);
  const Readers readers = erase_entry(bound_key(*entry_of(window)));
  return readers | erase_entry(window);
}

void KeyTable::set_paused(bool paused) {
  change_both(
      [&](PublishedKeys& keys) { keys.paused.store(paused ? 1 : 0, std::memory_order_release); });
  std::atomic_thread_fence(std::memory_order_seq_cst);  // before the look at what peers are copying
}

void KeyTable::replace_shared_offset(std::uint32_t key, std::uint64_t old, std::uint64_t offset) {
  const std::lock_guard held(mutex_);
  const PublishedKeys::Entry* const entry = entry_of(key);
  if (entry == nullptr || entry->grant.shared_offset != old) return;
  change_both([&](PublishedKeys& keys) { keys.entries[key & mask_].grant.shared_offset = offset; });
}

// A peer that reads meanwhile may miss a key. It then leaves the check to this side.
void KeyTable::grow() {
  const std::uint32_t size = mask_ + 1;
  for (std::uint32_t index = 0; index < size; ++index) {
    const PublishedKeys::Entry& entry = table_->entries[index];
    const std::uint64_t word = word_of(entry);
    if ((word & size) == 0) continue;
    change_both([&](PublishedKeys& keys) {
      fill(keys.entries[index + size], word, entry.grant);
      set_word(keys.entries[index], 0);
    });
  }
  mask_ |= size;
  change_both([this](PublishedKeys& keys) { keys.mask.store(mask_, std::memory_order_relaxed); });
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

KeyReader::KeyReader(KeyTable& table, support::Lock& lock) : table_(table) {
  const std::lock_guard held(table.mutex_);
  std::vector<std::uint32_t>& free = table.free_places_;
  if (free.empty()) {
    const std::uint32_t used = table.places_used_.load(std::memory_order_relaxed);
    if (used == KeyTable::kMostReaders) throw std::bad_alloc();
    free.reserve(std::bit_ceil(used + 1));  // so that giving a place back cannot fail
    free.push_back(used);
    table.places_used_.store(used + 1, std::memory_order_release);
  }
  place_ = free.back();
  free.pop_back();
  table.reader_lock(place_).store(&lock, std::memory_order_release);
}

KeyReader::~KeyReader() {
  const std::lock_guard held(table_.mutex_);
  table_.reader_lock(place_).store(nullptr, std::memory_order_release);
  table_.free_places_.push_back(place_);
}

KeyView::KeyView(const KeyReader& reader)
    : entries_(reader.table_.table_->entries.data()),
      reader_(Readers{1} << (32 + reader.place_ % KeyTable::kReaderBits)),
      table_(&reader.table_) {}

std::optional<Grant> KeyView::enter(std::uint32_t key) const {
  const std::lock_guard held(table_->mutex_);
  mask_ = table_->mask_;
  PublishedKeys::Entry* entry = table_->entry_of(key);
  if (entry == nullptr) return std::nullopt;
  set_word(*entry, word_of(*entry) | reader_);
  return entry->grant;
}

}  // namespace dapl::soft
