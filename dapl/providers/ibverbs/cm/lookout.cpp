#include "dapl/providers/ibverbs/cm/lookout.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cinttypes>
#include <cstddef>
#include <cstdio>
#include <random>

namespace dapl::ibverbs::cm {
namespace {

constexpr std::chrono::milliseconds kLookInterval{500};
// A disconnect that the peer sent just before it exited must be read first.
constexpr std::chrono::milliseconds kSecondLookDelay{50};

std::uint64_t random_beacon() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>(1)(source);
}

// `call` is bind or connect.
template <typename Call>
int call_with_name(Call call, int socket, std::uint64_t beacon) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  const int length = std::snprintf(address.sun_path + 1, sizeof address.sun_path - 1,
                                   "dapl-ucm/%016" PRIx64, beacon);
  const auto size =
      static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1) + static_cast<socklen_t>(length);
  return call(socket, reinterpret_cast<const sockaddr*>(&address), size);
}

support::Descriptor open_socket() {
  return support::Descriptor(
      support::checked(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket"));
}

}  // namespace

Lookout::Lookout(support::EventLoop& loop, std::chrono::milliseconds heartbeat_interval)
    : beacon_(random_beacon()),
      socket_(open_socket()),
      heartbeat_interval_(heartbeat_interval),
      next_look_(loop, [this] { look_for_beacons(); }),
      next_heartbeat_(loop, [this] { send_heartbeats(); }) {
  support::checked(call_with_name(bind, socket_.get(), beacon_), "bind");
}

// A beacon that has connected to another refuses with EPERM, which shows that it is there.
bool Lookout::is_lit(std::uint64_t beacon) const {
  return call_with_name(connect, socket_.get(), beacon) == 0 || errno != ECONNREFUSED;
}

void Lookout::watch(Ward& ward, std::uint64_t peer_beacon) {
  if (neighbours_.contains(peer_beacon) || (peer_beacon != 0 && is_lit(peer_beacon))) {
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
  for (auto& [beacon, neighbour] : neighbours_) {
    while (neighbour.missed && !neighbour.wards.empty()) {
      Ward& ward = neighbour.wards.front();
      ward.unlink();
      ward.on_peer_died();
    }
    if (!neighbour.missed && !is_lit(beacon)) {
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
