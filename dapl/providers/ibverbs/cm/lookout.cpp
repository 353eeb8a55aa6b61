#include "dapl/providers/ibverbs/cm/lookout.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <random>

#include "support/abstract_address.hpp"

namespace dapl::ibverbs::cm {
namespace {

constexpr std::chrono::milliseconds kLookInterval{500};
// A disconnect that the peer sent just before it exited may still be on its way.
constexpr std::chrono::milliseconds kSecondLookDelay{50};

std::uint64_t random_beacon() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>(1)(source);
}

// `call` is bind or connect.
template <typename Call>
int call_with_name(Call call, int socket, std::uint64_t beacon) {
  std::array<char, 32> name{};
  std::snprintf(name.data(), name.size(), "dapl-ucm/%016" PRIx64, beacon);
  const support::AbstractAddress address(name.data());
  return call(socket, address.get(), address.size());
}

}  // namespace

Lookout::Lookout(support::EventLoop& loop, Mailbox& mailbox,
                 std::chrono::milliseconds heartbeat_interval)
    : mailbox_(mailbox),
      beacon_(random_beacon()),
      heartbeat_interval_(heartbeat_interval),
      next_look_(loop, [this] { look_for_beacons(); }),
      next_heartbeat_(loop, [this] { send_heartbeats(); }) {
  socket_ = support::Descriptor(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  // If looking is refused, every beacon seems lit, even ours before it is.
  if (socket_ && look_for(beacon_) == Sighting::Dark &&
      call_with_name(bind, socket_.get(), beacon_) == 0) {
    return;
  }
  // A sandbox may forbid it.
  if (errno != EPERM && errno != EACCES && errno != EAFNOSUPPORT) {
    support::throw_errno("making ucm's beacon");
  }
  beacon_ = 0;
}

// A beacon that has connected to another refuses with EPERM, which shows that it is there.
Lookout::Sighting Lookout::look_for(std::uint64_t beacon) const {
  if (beacon == 0 || beacon_ == 0) return Sighting::Unclear;
  if (call_with_name(connect, socket_.get(), beacon) == 0 || errno == EPERM) return Sighting::Lit;
  return errno == ECONNREFUSED ? Sighting::Dark : Sighting::Unclear;
}

void Lookout::watch(Ward& ward, std::uint64_t peer_beacon) {
  if (neighbours_.contains(peer_beacon) || look_for(peer_beacon) == Sighting::Lit) {
    neighbours_[peer_beacon].wards.push_back(ward);
    if (!next_look_.running()) next_look_.start(kLookInterval);
  } else if (heartbeat_interval_.count() != 0) {
    distant_.push_back(ward);
    if (!next_heartbeat_.running()) next_heartbeat_.start(heartbeat_interval_);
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
  if (!distant_.empty()) next_heartbeat_.start(heartbeat_interval_);
  for (Ward& ward : distant_) ward.on_heartbeat_due();
}

}  // namespace dapl::ibverbs::cm
