#include "dapl/providers/soft/iwarp/port_query.hpp"

#include "dapl/providers/soft/iwarp/socket.hpp"
#include "support/random.hpp"

namespace dapl::soft::iwarp {
namespace {

constexpr unsigned kRequests = 3;
// A firewall may drop the requests, and then a connect that must fail waits for them all.
constexpr std::chrono::milliseconds kWaitForStranger{100};
constexpr std::chrono::milliseconds kWaitForKnownMapper{2000};
constexpr std::chrono::seconds kAbsenceHolds{10};
constexpr std::size_t kMostFindings = 16384;

}  // namespace

bool KnownMappers::moves_ports(const support::SocketAddress& host) const {
  const auto found = findings_.find(MapperMessage::host_of(host));
  return found != findings_.end() && found->second.moves_ports;
}

bool KnownMappers::lacks_mapper(const support::SocketAddress& host) const {
  const auto found = findings_.find(MapperMessage::host_of(host));
  return found != findings_.end() && !found->second.moves_ports &&
         support::Clock::now() - found->second.time < kAbsenceHolds;
}

void KnownMappers::note(const support::SocketAddress& host, bool moves_ports) try {
  if (findings_.size() == kMostFindings) findings_.clear();
  findings_[MapperMessage::host_of(host)] = {moves_ports, support::Clock::now()};
} catch (const std::bad_alloc&) {
  // A finding only saves time.
}

PortQuery::PortQuery(support::EventLoop& loop, KnownMappers& known,
                     const support::SocketAddress& caller, const support::SocketAddress& listener,
                     Done done)
    : known_(known),
      mapper_(listener.with_port(kMapperPort)),
      request_(MapperMessage::request(caller, listener, support::random_number())),
      done_(std::move(done)),
      socket_(open_datagram_socket(caller.with_port(0))),
      watch_(loop, socket_.get(), EPOLLIN, [this](std::uint32_t) { read(); }),
      repeat_(loop, [this] { ask(); }) {
  // Only a connected socket learns that nothing has the port. It hears no other sender either.
  support::checked(connect(socket_.get(), mapper_.get(), mapper_.size()), "connect");
  repeat_.start({});
  ++known_.queries_under_way;
}

// iwpmd ignores a handle that it has seen, so each request has its own.
void PortQuery::ask() {
  if (asked_ == kRequests) {
    // Or each later attempt would wait as long for a mapper that has gone.
    if (known_.moves_ports(mapper_)) known_.forget(mapper_);
    return finish(0);
  }
  MapperMessage request = request_;
  request.handle += asked_++;
  if (request.send(socket_.get(), mapper_) == ECONNREFUSED) return finish(0);
  repeat_.start(known_.moves_ports(mapper_) ? kWaitForKnownMapper : kWaitForStranger);
}

void PortQuery::read() {
  support::SocketAddress sender;
  int error = 0;
  std::optional<MapperMessage> answer = MapperMessage::receive(socket_.get(), sender, error);
  if (error == ECONNREFUSED) known_.note(mapper_, false);
  if (error != 0 && error != EAGAIN) return finish(0);
  if (!answer || !is_answered_by(*answer)) return;
  if (answer->kind == MapperMessage::Kind::Reject) return finish(0);

  answer->kind = MapperMessage::Kind::Acknowledge;
  answer->send(socket_.get(), mapper_);
  const bool moved = answer->listener_port != request_.listener_port;
  if (moved) known_.note(mapper_, true);
  finish(moved ? answer->listener_port : 0);
}

// No answer can send the caller to another host.
bool PortQuery::is_answered_by(const MapperMessage& message) const {
  const bool accepts = message.kind == MapperMessage::Kind::Accept && message.listener_port != 0;
  return (accepts || message.kind == MapperMessage::Kind::Reject) &&
         message.handle - request_.handle < asked_ && message.ipv6 == request_.ipv6 &&
         message.listener == request_.listener;
}

}  // namespace dapl::soft::iwarp
