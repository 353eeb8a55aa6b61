// The connections of one session, by number, and the bells that wake them. All of it needs the IA's
// lock.
#pragma once

#include <memory>
#include <vector>

#include "dapl/providers/soft/shm/bell.hpp"

namespace dapl::soft::shm {

class LocalConnection;

// It keeps the connection's memory mapped.
using SharedCopier = std::shared_ptr<Copier>;

class Roster {
 public:
  // Before any connection.
  void open(SessionMemory& memory, Role role);

  // Returns the connection's number. `copier` is the peer's.
  std::uint16_t enrol(LocalConnection& connection, SharedCopier copier);
  // With `peer_may_store`, find_copier() goes on giving its copier until that is idle.
  void withdraw(std::uint16_t number, bool peer_may_store);

  template <typename Action>
  void for_each(Action action) const {
    for (const Entry& entry : entries_) {
      if (entry.connection != nullptr) action(*entry.connection);
    }
  }

  // Both with the group's lock too. A connection gets none while other groups have all the bells.
  BellBit take_bell(Group& group, Source& connection);
  Bell* bell_at(BellBit place) const { return place.exists() ? bells_[place.bell].get() : nullptr; }
  void leave_bell(BellBit place);
  // Wakes the bells and connections that the peer has rung the socket for.
  void wake_rung();

  // After a fence: the peer's next copier that is not idle, from `number` on, or null. Advances
  // `number` past it.
  SharedCopier find_copier(std::size_t& number) const;
  // Now and then has find_copier() forget the connections that copy nothing.
  void forget_idle_copiers();

 private:
  struct Entry {
    LocalConnection* connection = nullptr;
    SharedCopier copier;  // null where the number is free
  };

  void release(std::size_t number);

  SessionSide* own_ = nullptr;
  SessionSide* peer_ = nullptr;
  std::vector<Entry> entries_;
  std::vector<std::uint16_t> free_numbers_;
  std::vector<std::unique_ptr<Bell>> bells_;  // null where free
  std::uint32_t searches_ = 0;
};

}  // namespace dapl::soft::shm
