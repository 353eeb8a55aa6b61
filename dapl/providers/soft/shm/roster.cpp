#include "dapl/providers/soft/shm/roster.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "dapl/providers/soft/shm/local_connection.hpp"

namespace dapl::soft::shm {
namespace {

// A connection that is forgotten pays an atomic instruction at its next copy.
constexpr std::uint32_t kSearchesPerSweep = 16;

bool is_idle(const Copier& copier) { return copier.target.load(std::memory_order_acquire) == 0; }

}  // namespace

void Roster::open(SessionMemory& memory, Role role) {
  own_ = &memory.sides[role];
  peer_ = &memory.sides[opposite(role)];
}

std::uint16_t Roster::enrol(LocalConnection& connection, SharedCopier copier) {
  if (free_numbers_.empty()) {
    if (entries_.size() == kMaxConnections) {
      throw std::system_error(ENOMEM, std::generic_category(), "too many connections to one peer");
    }
    free_numbers_.reserve(std::bit_ceil(entries_.size() + 1));  // so that release() cannot throw
    entries_.emplace_back();
    free_numbers_.push_back(static_cast<std::uint16_t>(entries_.size() - 1));
  }
  const std::uint16_t number = free_numbers_.back();
  free_numbers_.pop_back();
  entries_[number] = {&connection, std::move(copier)};
  return number;
}

void Roster::withdraw(std::uint16_t number, bool peer_may_store) {
  entries_[number].connection = nullptr;
  if (!peer_may_store) return release(number);
  peer_->copying[number / 64].fetch_or(bit_in_word(number));  // a sweep releases it
}

void Roster::release(std::size_t number) {
  entries_[number].copier.reset();
  free_numbers_.push_back(static_cast<std::uint16_t>(number));
}

// Waking

BellBit Roster::take_bell(Group& group, Source& connection) {
  auto place = std::ranges::find_if(bells_, [&group](const std::unique_ptr<Bell>& bell) {
    return bell && &bell->group() == &group && !bell->is_full();
  });
  if (place == bells_.end()) place = std::ranges::find(bells_, std::unique_ptr<Bell>());
  const auto index = static_cast<std::uint16_t>(place - bells_.begin());
  if (index == kBells) return kNoBell;
  if (place == bells_.end()) place = bells_.emplace(place);
  if (*place) return {index, (*place)->add(connection)};
  auto bell = std::make_unique<Bell>(group, own_->bells[index]);
  const std::uint16_t bit = bell->add(connection);
  *place = std::move(bell);
  return {index, bit};
}

void Roster::leave_bell(BellBit place) {
  if (!place.exists()) return;
  std::unique_ptr<Bell>& bell = bells_[place.bell];
  bell->remove(place.bit);
  if (bell->is_empty()) bell.reset();
}

void Roster::wake_rung() {
  own_->rung.take_each(kBells + entries_.size(), [this](std::size_t bit) {
    if (bit >= kBells) {
      if (LocalConnection* connection = entries_[bit - kBells].connection) connection->wake();
    } else if (bit < bells_.size() && bells_[bit]) {
      bells_[bit]->wake();
    }
  });
}

// The peer's copies

SharedCopier Roster::find_copier(std::size_t& number) const {
  while (number < entries_.size()) {
    const std::uint64_t rest = peer_->copying[number / 64].load() >> number % 64;
    if (rest == 0) {
      number = (number | 63) + 1;
      continue;
    }
    const std::size_t found = number + static_cast<std::size_t>(std::countr_zero(rest));
    number = found + 1;
    if (found >= entries_.size()) break;
    const SharedCopier& copier = entries_[found].copier;
    if (copier && !is_idle(*copier)) return copier;
  }
  return nullptr;
}

// Either the peer sees its bit cleared and sets it again, or we see its copy.
void Roster::forget_idle_copiers() {
  if (++searches_ % kSearchesPerSweep != 0) return;
  for (std::size_t word = 0; 64 * word < entries_.size(); ++word) {
    std::atomic<std::uint64_t>& bits = peer_->copying[word];
    if (bits.load(std::memory_order_relaxed) == 0) continue;
    const std::uint64_t cleared = bits.exchange(0);
    std::atomic_thread_fence(std::memory_order_seq_cst);
    for_each_bit(cleared, [&](std::size_t bit) {
      const std::size_t number = 64 * word + bit;
      if (number >= entries_.size() || !entries_[number].copier) return;
      if (!is_idle(*entries_[number].copier)) {
        bits.fetch_or(bit_in_word(number));
      } else if (entries_[number].connection == nullptr) {
        release(number);
      }
    });
  }
}

}  // namespace dapl::soft::shm
