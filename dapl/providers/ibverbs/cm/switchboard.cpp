#include "dapl/providers/ibverbs/cm/switchboard.hpp"

#include <algorithm>
#include <random>

namespace dapl::ibverbs::cm {
namespace {

// A connecting end's port is its id. These are above every listener's port, so connecting takes no
// qualifier from the program.
constexpr std::uint32_t kFirstId = 0x10000, kLastId = 0xffffff;

constexpr unsigned kFarewells = 3;
constexpr std::chrono::milliseconds kLongestFarewell{250};

std::uint32_t service_port(DAT_CONN_QUAL qualifier) { return qualifier & (kFirstId - 1); }

// At random, so that a peer does not take us for an earlier process with the same mailbox number.
std::uint32_t first_id() {
  std::random_device source;
  return std::uniform_int_distribution(kFirstId, kLastId)(source);
}

}  // namespace

struct Switchboard::Service final : transport::Listener {
  Service(Switchboard& board, DAT_CONN_QUAL qualifier, RequestHandler handler)
      : board(board), qualifier(qualifier), handler(std::move(handler)) {
    board.services_.emplace(service_port(qualifier), this);
  }
  ~Service() override { board.services_.erase(service_port(qualifier)); }

  Switchboard& board;
  DAT_CONN_QUAL qualifier;
  RequestHandler handler;
};

Switchboard::Switchboard(Device& device, std::uint32_t depth, const ResendPolicy& policy)
    : mailbox_(device, depth,
               [this](const Message& message, const MailboxAddress& sender) {
                 dispatch(message, sender);
               }),
      lookout_(device.loop(), mailbox_, policy.heartbeat),
      context_{device.loop(), device.observer(), mailbox_, lookout_, *this, policy},
      last_id_(first_id()) {}

// By now every exchange that is not merely remembered is disconnecting.
Switchboard::~Switchboard() {
  const auto all_confirmed = [this] { return remembered_count_ == exchanges_.size(); };
  const ResendPolicy::Rule& rule = context_.policy.disconnect;
  try {
    for (unsigned round = 1;; ++round) {
      mailbox_.serve_until(support::Clock::now() + std::min(rule.first_wait, kLongestFarewell),
                           all_confirmed);
      if (all_confirmed() || round == std::min(rule.sends, kFarewells)) break;
      for (auto& [key, exchange] : exchanges_) {
        if (!exchange.is_linked()) exchange.resend();
      }
    }
  } catch (const std::exception& error) {
    support::log_trace("some peers may not learn of their disconnect: {}", error.what());
  }
}

std::unique_ptr<transport::Listener> Switchboard::listen(DAT_CONN_QUAL qualifier,
                                                         RequestHandler handler) {
  if (services_.contains(service_port(qualifier))) return nullptr;
  return std::make_unique<Service>(*this, qualifier, std::move(handler));
}

std::unique_ptr<HandshakeLine> Switchboard::open(const MailboxAddress& peer,
                                                 DAT_CONN_QUAL qualifier) {
  ExchangeKey key{.local_port = 0, .remote_port = service_port(qualifier), .peer = peer.identity()};
  do {
    key.local_port = next_id();
  } while (exchanges_.contains(key));
  return add(key, peer, key.local_port, {to_ia_address(peer), key.local_port, qualifier});
}

void Switchboard::dispatch(const Message& message, const MailboxAddress& sender) {
  const ExchangeKey key{message.to.port, message.from.port, sender.identity()};
  if (const auto found = exchanges_.find(key); found != exchanges_.end()) {
    Exchange& exchange = found->second;
    // OpenFabrics DAPL soon uses a port again, and marks only its resends.
    const bool port_reused = exchange.is_linked() && message.operation == Operation::Request &&
                             message.resends == 0 && (message.flags & kUniqueId) == 0;
    if (!port_reused) return exchange.receive(message);
    forget(exchange);
  }
  try {
    meet_stranger(message, key, sender);
    context_.lookout.set_answering(true);
  } catch (const std::exception& error) {
    context_.lookout.set_answering(false);
    context_.counters.count(DCNT_IA_CM_ERR);
    support::log_trace("cannot answer queue pair {:#x}: {}", sender.number, error.what());
  }
}

void Switchboard::meet_stranger(const Message& message, const ExchangeKey& key,
                                const MailboxAddress& sender) {
  const auto answer = [&](Operation operation, DAT_IA_COUNTERS counter) {
    context_.counters.count(counter);
    mailbox_.send(mailbox_.route_to_sender(sender),
                  {.operation = operation, .from = message.to, .to = message.from});
  };
  const auto service = services_.find(key.local_port);
  if (message.operation == Operation::Request && service != services_.end()) {
    // A request that cannot be answered is not offered. The peer sends it again.
    static_cast<void>(mailbox_.route_to_sender(sender));
    const LineEnds ends{to_ia_address(sender), service->second->qualifier, key.remote_port};
    service->second->handler(add(key, sender, next_id(), ends, &message), message);
  } else if (message.operation == Operation::Request || message.operation == Operation::Reply) {
    answer(Operation::ProviderReject, DCNT_IA_CM_ERR_REJ_TX);
  } else if (message.operation == Operation::Disconnect) {
    answer(Operation::DisconnectReply, DCNT_IA_CM_DREP_TX);
  } else {
    context_.counters.count(DCNT_IA_CM_ERR_UNEXPECTED);
  }
}

std::unique_ptr<HandshakeLine> Switchboard::add(const ExchangeKey& key, const MailboxAddress& peer,
                                                std::uint32_t id, const LineEnds& ends,
                                                const Message* request) {
  const auto place = exchanges_.try_emplace(key, context_, key, peer, id).first;
  try {
    return place->second.attach(ends, request);
  } catch (const std::bad_alloc&) {
    // Without a line, nothing would end it. One that had a line is remembered.
    place->second.is_linked() ? forget(place->second) : void(exchanges_.erase(place));
    throw;
  }
}

std::uint32_t Switchboard::next_id() {
  last_id_ = last_id_ == kLastId ? kFirstId : last_id_ + 1;
  return last_id_;
}

void Switchboard::remember(Exchange& exchange) {
  if (remembered_count_ == kMaxRemembered) forget(remembered_.front());
  remembered_.push_back(exchange);
  ++remembered_count_;
}

void Switchboard::forget(Exchange& exchange) {
  --remembered_count_;
  exchanges_.erase(exchanges_.find(exchange.key()));
}

}  // namespace dapl::ibverbs::cm
