#include "dapl/providers/ibverbs/cm/lookout.hpp"

#include <endian.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <random>

namespace dapl::ibverbs::cm {
namespace {

constexpr std::chrono::milliseconds kLookInterval{500};
// A disconnect that the peer sent just before it exited may still be on its way.
constexpr std::chrono::milliseconds kSecondLookDelay{50};

std::uint64_t random_beacon() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>(1)(source);
}

support::AbstractAddress name_of(std::uint64_t beacon) {
  std::array<char, 32> name{};
  std::snprintf(name.data(), name.size(), "dapl-ucm/%016" PRIx64, beacon);
  return support::AbstractAddress(name.data());
}

support::AbstractAddress name_of(const MailboxAddress& mailbox) {
  const MailboxAddress identity = mailbox.identity();
  const auto gid = std::bit_cast<std::array<std::uint64_t, 2>>(identity.gid);
  std::array<char, 64> name{};
  std::snprintf(name.data(), name.size(), "dapl-ucm/%04x/%016" PRIx64 "%016" PRIx64 "/%06x",
                identity.lid, be64toh(gid[0]), be64toh(gid[1]), identity.number);
  return support::AbstractAddress(name.data());
}

support::Descriptor open_local_socket() {
  return support::Descriptor(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
}

bool take_name(const support::Descriptor& socket, const support::AbstractAddress& name) {
  return bind(socket.get(), name.get(), name.size()) == 0;
}

}  // namespace

Lookout::Lookout(support::EventLoop& loop, Mailbox& mailbox,
                 std::chrono::milliseconds heartbeat_interval)
    : mailbox_(mailbox),
      beacon_(random_beacon()),
      heartbeat_interval_(heartbeat_interval),
      next_look_(loop, [this] { look_for_beacons(); }),
      next_heartbeat_(loop, [this] { send_heartbeats(); }) {
  socket_ = open_local_socket();
  // If looking is refused, every beacon seems lit, even ours before it is.
  if (socket_ && look_for(beacon_) == Sighting::Dark && take_name(socket_, name_of(beacon_))) {
    nameplate_ = open_local_socket();
    // Whoever has the name already keeps it lit for us.
    if (nameplate_ && (take_name(nameplate_, name_of(mailbox.address())) || errno == EADDRINUSE)) {
      return;
    }
  }
  // A sandbox may forbid it.
  if (errno != EPERM && errno != EACCES && errno != EAFNOSUPPORT) {
    support::throw_errno("making ucm's beacon");
  }
  beacon_ = 0;
}

Lookout::Sighting Lookout::look_for(std::uint64_t beacon) const {
  return beacon == 0 ? Sighting::Unclear : look_at(name_of(beacon));
}

bool Lookout::is_open_here(const MailboxAddress& mailbox) const {
  return look_at(name_of(mailbox)) == Sighting::Lit;
}

void Lookout::set_answering(bool answering) {
  if (!answering) return nameplate_.reset();
  if (nameplate_ || beacon_ == 0) return;
  nameplate_ = open_local_socket();
  if (!take_name(nameplate_, name_of(mailbox_.address()))) nameplate_.reset();
}

// A beacon that has connected to another refuses with EPERM, which shows that it is there.
Lookout::Sighting Lookout::look_at(const support::AbstractAddress& name) const {
  if (beacon_ == 0) return Sighting::Unclear;
  if (connect(socket_.get(), name.get(), name.size()) == 0 || errno == EPERM) return Sighting::Lit;
  return errno == ECONNREFUSED ? Sighting::Dark : Sighting::Unclear;
}

void Lookout::watch(Ward& ward, std::uint64_t peer_beacon) {
  if (neighbours_.contains(peer_beacon) || look_for(peer_beacon) == Sighting::Lit) {
    neighbours_[peer_beacon].wards.push_back(ward);
    if (!next_look_.running()) next_look_.start(kLookInterval);
  } else {
    distant_.push_back(ward);
  }
  if (heartbeat_interval_.count() != 0 && !next_heartbeat_.running()) {
    next_heartbeat_.start(heartbeat_interval_);
  }
}

void Lookout::look_for_beacons() {
  std::erase_if(neighbours_, [](const auto& entry) { return entry.second.wards.empty(); });
  if (neighbours_.empty()) return;
  next_look_.start(kLookInterval);
  if (std::ranges::any_of(neighbours_, [](const auto& entry) { return entry.second.missed; })) {
    mailbox_.catch_up();
  }
  for (auto& [beacon, neighbour] : neighbours_) {
    while (neighbour.missed && !neighbour.wards.empty()) {
      Ward& ward = neighbour.wards.front();
      ward.unlink();
      ward.on_peer_died();
    }
    if (!neighbour.missed && look_for(beacon) == Sighting::Dark) {
      neighbour.missed = true;
      next_look_.start(kSecondLookDelay);
    }
  }
}

void Lookout::send_heartbeats() {
  if (!distant_.empty() || !neighbours_.empty()) next_heartbeat_.start(heartbeat_interval_);
  for (Ward& ward : distant_) ward.on_heartbeat_due();
  for (auto& [beacon, neighbour] : neighbours_) {
    for (Ward& ward : neighbour.wards) ward.on_heartbeat_due();
  }
}

}  // namespace dapl::ibverbs::cm
