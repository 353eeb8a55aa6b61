#include "dapl/providers/soft/iwarp/nudge_port.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include "dapl/providers/soft/iwarp/socket.hpp"
#include "support/log.hpp"
#include "support/random.hpp"

namespace dapl::soft::iwarp {

std::optional<Nudge> Nudge::decode(Bytes datagram) {
  FieldReader fields(datagram);
  if (datagram.size() != kSize || fields.get<std::uint32_t>() != NudgeOffer::kKey) return {};
  return Nudge{fields.get<std::uint32_t>(), fields.get<std::uint32_t>()};
}

std::uint32_t NudgePort::enrol(NudgeTarget& target) noexcept try {
  if (!watch_) open();
  for (std::uint32_t token = 0; support::fill_randomly(&token, sizeof token);) {
    if (token != 0 && targets_.emplace(token, &target).second) return token;
  }
  return 0;
} catch (const std::exception& error) {
  support::log_trace("a connection goes without nudges: {}", error.what());
  return 0;
}

void NudgePort::open() {
  support::Descriptor socket = open_datagram_socket(address_);
  watch_.emplace(loop_, socket.get(), EPOLLIN, [this](std::uint32_t) { receive(); });
  port_ = local_address(socket.get()).port();
  socket_ = std::move(socket);
}

// One that is lost leaves the request to the lease's timer.
void NudgePort::send(const Nudge& nudge, const support::SocketAddress& receiver) const {
  const Body body = nudge.encode();
  syscall(SYS_sendto, socket_.get(), body.bytes().data(), body.bytes().size(), 0, receiver.get(),
          receiver.size());
}

// One in each turn of the loop, so that a flood starves nothing.
void NudgePort::receive() {
  std::array<std::byte, Nudge::kSize + 1> bytes;
  support::SocketAddress sender;
  socklen_t size = sizeof sender;
  const long got =
      syscall(SYS_recvfrom, socket_.get(), bytes.data(), bytes.size(), 0, sender.get(), &size);
  if (got < 0) return;
  const auto nudge = Nudge::decode(Bytes(bytes).first(static_cast<std::size_t>(got)));
  if (!nudge) return;
  if (const auto found = targets_.find(nudge->token); found != targets_.end()) {
    found->second->on_nudge(sender, nudge->sequence);
  }
}

}  // namespace dapl::soft::iwarp
