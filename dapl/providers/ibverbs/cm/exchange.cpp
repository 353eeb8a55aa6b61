#include "dapl/providers/ibverbs/cm/exchange.hpp"

#include <algorithm>
#include <cstring>

#include "dapl/providers/ibverbs/cause.hpp"

namespace dapl::ibverbs::cm {
namespace {

constexpr unsigned kMostDoublings = 12;

bool is_reject(Operation operation) {
  return operation == Operation::ConsumerReject || operation == Operation::ProviderReject;
}

std::uint8_t beacon_flag(Operation operation) {
  if (operation == Operation::Request) return kRequestHasBeacon;
  return operation == Operation::Reply ? kReplyHasBeacon : 0;
}

std::uint64_t beacon_of(const Message& offer) {
  return (offer.flags & beacon_flag(offer.operation)) != 0 ? offer.beacon : 0;
}

}  // namespace

class Exchange::MailboxLine final : public HandshakeLine, public Lookout::Ward {
 public:
  MailboxLine(Exchange& exchange, const LineEnds& ends) : exchange_(&exchange) { ends_ = ends; }
  ~MailboxLine() override { close(); }

  void send(Message message) override { exchange_->send(message); }
  void close() override {
    unlink();
    if (exchange_ != nullptr) std::exchange(exchange_, nullptr)->detach();
  }
  std::string_view stage() const override { return "waiting for the peer's IA to answer"; }

  LineObserver& observer() const { return *observer_; }

 private:
  void on_peer_died() override {
    observer_->on_lost(transport::Ending::Refused,
                       "the peer's process ended without disconnecting");
  }
  void on_heartbeat_due() override { observer_->on_heartbeat_due(); }

  Exchange* exchange_;
};

Exchange::Exchange(const ExchangeContext& context, const ExchangeKey& key,
                   const MailboxAddress& peer, std::uint32_t id)
    : context_(context), key_(key), id_(id), timer_(context.loop, [this] { on_timer(); }) {
  route_waiter_.peer = peer;
  route_waiter_.handler = [this](const Mailbox::Route& route, int error) {
    on_route(route, error);
  };
  context_.mailbox.find_route(route_waiter_);
}

void Exchange::on_route(const Mailbox::Route& route, int error) {
  route_ = route;
  route_error_ = error;
  if (error != 0) return timer_.start({});
  if (last_sent_.operation != Operation{}) send(last_sent_);  // it has waited for this
}

std::unique_ptr<HandshakeLine> Exchange::attach(const LineEnds& ends, const Message* request) {
  auto line = std::make_unique<MailboxLine>(*this, ends);
  line_ = line.get();
  if (request != nullptr) {
    phase_ = Phase::Offered;
    peer_id_ = request->from.id;
    context_.lookout.watch(*line, beacon_of(*request));
  }
  return line;
}

void Exchange::send(const Message& message) {
  last_sent_ = message;
  if (!route_.path) return;
  if (message.operation == Operation::Request) last_sent_.flags |= kUniqueId;
  last_sent_.flags |= beacon_flag(message.operation);
  last_sent_.beacon = context_.lookout.beacon();
  transmit(last_sent_);
  switch (message.operation) {
    case Operation::Request: return await_answer();
    case Operation::Reply: phase_ = Phase::Replying; return await_answer();
    case Operation::Disconnect: phase_ = Phase::Disconnecting; return await_answer();
    case Operation::Ready: sent_ready_ = true; return;
    default: return;  // the peer's own resends recover a lost reject
  }
}

void Exchange::transmit(Message message) {
  message.from = {.port = key_.local_port, .id = id_};
  message.to = {.port = key_.remote_port, .id = peer_id_};
  context_.mailbox.send(route_, message);
}

void Exchange::resend() {
  context_.counters.count(phase_ == Phase::Requesting ? DCNT_IA_CM_ERR_REQ_RETRY
                          : phase_ == Phase::Replying ? DCNT_IA_CM_ERR_REP_RETRY
                                                      : DCNT_IA_CM_ERR_DREQ_RETRY);
  ++last_sent_.resends;
  transmit(last_sent_);
}

void Exchange::detach() {
  line_ = nullptr;
  route_waiter_.unlink();
  if (phase_ != Phase::Disconnecting) enter_ended();
}

void Exchange::deliver(const Message& message) {
  if (line_ != nullptr) line_->observer().on_message(message);
}

void Exchange::receive(const Message& message) {
  if (!route_.path) return;
  switch (message.operation) {
    case Operation::Request: return on_request_again();
    case Operation::Reply: return on_reply(message);
    case Operation::Ready: return on_ready(message);
    case Operation::Disconnect: return on_disconnect(message);
    case Operation::ConsumerReject:
    case Operation::ProviderReject: return on_reject(message);
    case Operation::DisconnectReply:
      if (phase_ != Phase::Disconnecting) return context_.counters.count(DCNT_IA_CM_ERR_DREP_DUP);
      context_.counters.count(DCNT_IA_CM_DREP_RX);
      return enter_ended();
  }
}

void Exchange::on_request_again() {
  context_.counters.count(DCNT_IA_CM_ERR_REQ_DUP);
  if (phase_ == Phase::Replying || is_reject(last_sent_.operation)) {
    transmit(last_sent_);
  } else if (phase_ == Phase::Ended && last_sent_.operation == Operation::Reply) {
    transmit({.operation = Operation::ProviderReject});
  }
}

void Exchange::on_reply(const Message& reply) {
  if (phase_ == Phase::Requesting) {
    context_.lookout.watch(*line_, beacon_of(reply));
    peer_id_ = reply.from.id;
    enter_open();
    return deliver(reply);
  }
  context_.counters.count(DCNT_IA_CM_ERR_REP_DUP);
  if (phase_ == Phase::Open && !sent_ready_) return;  // the queue pair is being made ready
  transmit({.operation = sent_ready_ ? Operation::Ready : Operation::ProviderReject});
}

void Exchange::on_reject(const Message& reject) {
  // By now it can only be the answer to a stray copy of the request.
  if (phase_ >= Phase::Open) return;
  // A reject with an id is from a listener that took the request in, and would only repeat it.
  if (phase_ != Phase::Requesting || reject.from.id != 0 ||
      reject.operation != Operation::ProviderReject) {
    return deliver(reject);
  }
  context_.counters.count(DCNT_IA_CM_ERR_REJ_RX);
  line_->observer().on_lost(transport::Ending::NoListener, "nothing listens on that qualifier");
}

void Exchange::on_ready(const Message& ready) {
  if (phase_ != Phase::Replying) return context_.counters.count(DCNT_IA_CM_ERR_RTU_DUP);
  enter_open();
  deliver(ready);
}

void Exchange::on_disconnect(const Message& message) {
  context_.counters.count(DCNT_IA_CM_DREP_TX);
  transmit({.operation = Operation::DisconnectReply});
  if (phase_ == Phase::Ended) return context_.counters.count(DCNT_IA_CM_ERR_DREQ_DUP);
  if (phase_ == Phase::Disconnecting) return enter_ended();
  // A connecting end disconnects only once it has confirmed, so its confirmation is lost or late.
  if (phase_ == Phase::Replying) on_ready({.operation = Operation::Ready});
  deliver(message);
}

void Exchange::on_timer() {
  if (phase_ == Phase::Ended) return context_.owner.forget(*this);
  if (!route_.path) {
    return line_->observer().on_lost(
        transport::Ending::Unreachable,
        Cause("cannot find a path to the peer's port: {}", std::strerror(route_error_)));
  }
  if (has_sends_left()) {
    resend();
    return await_answer();
  }
  if (phase_ != Phase::Disconnecting && context_.lookout.is_open_here(key_.peer)) {
    // The peer is only stopped, or its program is slow to accept.
    transmit(last_sent_);
    return await_answer();
  }
  context_.counters.count(DCNT_IA_CM_ERR_TIMEOUT);
  if (phase_ == Phase::Disconnecting) return enter_ended();
  line_->observer().on_lost(transport::Ending::Unreachable,
                            Cause("queue pair {:#x} did not answer {} messages (DAPL_UCM_RETRY)",
                                  key_.peer.number, rule().sends));
}

const ResendPolicy::Rule& Exchange::rule() const {
  if (phase_ == Phase::Requesting) return context_.policy.request;
  return phase_ == Phase::Replying ? context_.policy.reply : context_.policy.disconnect;
}

bool Exchange::has_sends_left() const { return last_sent_.resends + 1U < rule().sends; }

void Exchange::await_answer() {
  timer_.start(rule().first_wait * (1U << std::min<unsigned>(last_sent_.resends, kMostDoublings)));
}

void Exchange::enter_open() {
  phase_ = Phase::Open;
  timer_.cancel();
}

void Exchange::enter_ended() {
  phase_ = Phase::Ended;
  timer_.start(context_.policy.memory);
  context_.owner.remember(*this);
}

}  // namespace dapl::ibverbs::cm
