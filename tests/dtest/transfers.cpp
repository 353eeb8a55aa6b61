#include "tests/dtest/transfers.hpp"

#include <algorithm>
#include <atomic>

#include "tools/common/markers.hpp"
#include "tools/common/pattern.hpp"

namespace dtest {
namespace {

using client::Clock;
using client::Endpoint;
using client::Pattern;
using client::say;

constexpr std::size_t kRoundBytes = 2 << 20;
constexpr std::size_t kMostSlots = 128;
constexpr int kReceives = 4;
constexpr std::size_t kOutboxOffset = kReceives * kShortMessage;
constexpr client::Timeout kLivenessInterval = std::chrono::milliseconds(100);

// The first part of each pattern's identity.
enum Phase : std::uint64_t { kWritten, kRead, kMessage, kPingPong, kMessageTail };

std::size_t slots_for(const Plan& plan) {
  if (plan.mode >= kWritePingPong) return 1;
  return std::clamp<std::size_t>(std::min(kRoundBytes / plan.size, plan.count), 1, kMostSlots);
}

// The last byte of a ping-pong write: never zero, and never the same twice running.
std::byte tag(std::uint64_t round) { return static_cast<std::byte>(round % 255 + 1); }

std::size_t head_of(std::size_t message_size) {
  return std::min<std::size_t>(message_size, kShortMessage);
}

// Leaves out an empty tail.
std::span<const DAT_LMR_TRIPLET> used_part(const std::array<DAT_LMR_TRIPLET, 2>& message) {
  return std::span(message).first(message[1].segment_length == 0 ? 1 : 2);
}

}  // namespace

Transfers::Transfers(client::Meeting& meeting, const Plan& plan, client::Wait wait, bool verbose)
    : meeting_(meeting),
      plan_(plan),
      polls_(wait == client::Wait::Poll),
      verbose_(verbose),
      me_(meeting.is_client()),
      peer_(!meeting.is_client()),
      slots_(slots_for(plan)),
      depth_(static_cast<int>(std::max(slots_, plan.signal_rate) + 1)),
      source_(meeting.adapter(), slots_ * plan.size),
      sink_(meeting.adapter(), slots_ * plan.size),
      messages_(meeting.adapter(), kOutboxOffset + kShortMessage),
      receives_(meeting.adapter(), 2 * kReceives, DAT_EVD_DTO_FLAG, wait),
      requests_(meeting.adapter(), depth_, DAT_EVD_DTO_FLAG, wait),
      endpoint_(meeting.adapter(), receives_, requests_,
                {.receives = kReceives,
                 .requests = depth_,
                 .segments = plan.message_size > kShortMessage ? 2 : 1}) {}

double Transfers::connect(client::Timeout accept_delay) {
  peer_source_ = meeting_.channel().exchange(source_.remote());
  peer_sink_ = meeting_.channel().exchange(sink_.remote());
  for (int number = 0; number < kReceives; ++number) post_receive(number);
  const auto start = Clock::now();
  meeting_.join(endpoint_, accept_delay);
  const double seconds = client::seconds_since(start);
  if (verbose_) {
    say("connected; the peer's buffer is at {:#x} with key {:#x}", peer_sink_.address,
        peer_sink_.key);
  }
  return seconds;
}

void Transfers::run(bool times) {
  if (plan_.mode >= kWritePingPong) {
    say(" {} RDMA WRITE PINGPONG with{} DATA CHECK", client::pid(), plan_.verify_each ? "" : "out");
  }
  if (plan_.mode == kWritePingPong) return write_ping_pong(plan_.size);
  if (plan_.mode == kAllSizes) {
    for (std::size_t size = 1; size <= plan_.size;
         size += plan_.increment ? plan_.increment : size) {
      write_ping_pong(size);
    }
    return;
  }
  const StreamResult writes = stream(Stream::Write);
  StreamResult reads;
  if (plan_.mode != kWriteStream) {
    reads = stream(Stream::Read);
    if (posts()) report_read_rate(reads);
    message_ping_pong();
  }
  if (!posts()) return;
  report_writes(writes);
  if (times && reads.transfers != 0) report_read_times(reads);
}

void Transfers::disconnect() {
  meeting_.part(endpoint_);
  if (verbose_) say("disconnected");
}

StreamResult Transfers::stream(Stream kind) {
  const bool writing = kind == Stream::Write;
  const char* name = writing ? "RDMA write" : "RDMA read";
  const Phase phase = writing ? kWritten : kRead;
  const bool peer_posts = !meeting_.is_client() || !plan_.one_way;
  const bool supplies = writing ? posts() : peer_posts;
  const bool checks = writing ? peer_posts : posts();

  StreamResult result{.transfers = plan_.count * (plan_.one_way ? 1 : 2),
                      .size = plan_.size,
                      .one_way = plan_.one_way != 0};
  for (std::uint64_t first = 0; first < plan_.count; first += slots_) {
    const std::size_t slots = std::min<std::uint64_t>(slots_, plan_.count - first);
    const std::size_t bytes = slots * plan_.size;
    if (supplies) Pattern{phase, me_, first}.fill(source_.bytes(0, bytes));
    synchronise();
    const auto start = Clock::now();
    if (posts()) result.empty_polls += post_round(kind, first, slots);
    synchronise();
    result.seconds += client::seconds_since(start);
    if (checks) Pattern{phase, peer_, first}.verify(sink_.bytes(0, bytes), name);
    if (verbose_) say("{}: {} of {} done", name, first + slots, plan_.count);
  }
  if (checks) {
    say("{0} {1}: {2}{3} buffer contains: {4} {3} data...", client::pid(),
        meeting_.is_client() ? "CLIENT" : "SERVER", writing ? "" : "RCV ", name,
        meeting_.is_client() ? "server" : "client");
  }
  return result;
}

std::uint64_t Transfers::post_round(Stream kind, std::uint64_t first, std::size_t slots) {
  const auto signalled = [&](std::size_t slot) {
    return (first + slot + 1) % plan_.signal_rate == 0 || slot + 1 == slots;
  };
  for (std::size_t slot = 0; slot < slots; ++slot) {
    const std::size_t offset = slot * plan_.size;
    const auto flags = signalled(slot) ? Endpoint::kSignal : Endpoint::kSuppress;
    if (kind == Stream::Write) {
      endpoint_.write(source_.segment(offset, plan_.size), peer_sink_.segment(offset, plan_.size),
                      first + slot, flags);
    } else {
      endpoint_.read(sink_.segment(offset, plan_.size), peer_source_.segment(offset, plan_.size),
                     first + slot, flags);
    }
  }
  const char* what = kind == Stream::Write ? "an RDMA write" : "an RDMA read";
  std::uint64_t empty_polls = 0;
  for (std::size_t slot = 0; slot < slots; ++slot) {
    if (!signalled(slot)) continue;
    DAT_EVENT event;
    const auto arrived = [&] {
      const bool found = requests_.poll(event);
      empty_polls += found ? 0 : 1;
      return found;
    };
    if (!polls_) {
      event = requests_.next(what);
    } else if (!client::spin_until(arrived)) {
      client::fail("polled in vain for {}", what);
    }
    client::EventQueue::check_transfer(event, what);
    client::expect_transfer(event, what, first + slot, plan_.size);
  }
  return empty_polls;
}

void Transfers::message_ping_pong() {
  const std::size_t size = plan_.message_size;
  const std::size_t tail = size - head_of(size);
  Pattern{kMessageTail, me_}.fill(source_.bytes(0, tail));
  synchronise();
  const auto start = Clock::now();
  for (std::uint64_t round = 0; round < plan_.count; ++round) synchronise(size);
  const double seconds = client::seconds_since(start);
  Pattern{kMessageTail, peer_}.verify(sink_.bytes(0, tail), "the end of a message");
  report_ping_pong("Message", plan_.count, size, seconds);
}

void Transfers::write_ping_pong(std::size_t size) {
  const char* what = "an RDMA write";
  const auto payload = source_.bytes(0, size - 1);
  const auto arrived = sink_.bytes(0, size - 1);
  const auto pattern = [&](std::uint64_t side, std::uint64_t round) {
    return Pattern{kPingPong, side, size, plan_.verify_each ? round : 0};
  };
  const auto take = [&](std::uint64_t round) {
    await_write(size, round);
    if (plan_.verify_each) pattern(peer_, round).verify(arrived, what);
  };

  pattern(me_, 0).fill(payload);
  sink_.data()[size - 1] = std::byte{0};
  synchronise();
  const auto start = Clock::now();
  for (std::uint64_t round = 0; round < plan_.count; ++round) {
    const bool signalled = (round + 1) % plan_.signal_rate == 0 || round + 1 == plan_.count;
    if (!meeting_.is_client()) take(round);
    if (plan_.verify_each) pattern(me_, round).fill(payload);
    source_.data()[size - 1] = tag(round);
    endpoint_.write(source_.segment(0, size), peer_sink_.segment(0, size), round,
                    signalled ? Endpoint::kSignal : Endpoint::kSuppress);
    if (meeting_.is_client()) take(round);
    if (signalled) client::expect_transfer(requests_.complete(what), what, round, size);
  }
  const double seconds = client::seconds_since(start);
  pattern(peer_, plan_.count - 1).verify(arrived, what);
  report_ping_pong("RDMA write", plan_.count, size, seconds);
}

void Transfers::await_write(std::size_t size, std::uint64_t round) {
  const std::atomic_ref last(sink_.data()[size - 1]);
  const std::byte before = round == 0 ? std::byte{0} : tag(round - 1);
  const auto changed = [&] { return last.load(std::memory_order_acquire) != before; };
  for (client::Timeout waited{}; !client::spin_until(changed, kLivenessInterval);) {
    // No message is due now, so an event is a receive flushed by the end of the connection.
    DAT_EVENT event;
    if (receives_.poll(event)) client::fail("the connection ended before an RDMA write arrived");
    waited += kLivenessInterval;
    if (waited >= client::kPatience) client::fail("the peer's RDMA write did not arrive");
  }
  if (last.load() != tag(round)) client::fail("corrupt data in the last byte of an RDMA write");
}

void Transfers::synchronise(std::size_t size) {
  if (meeting_.is_client()) send_message(size);
  receive_message(size);
  if (!meeting_.is_client()) send_message(size);
}

std::array<DAT_LMR_TRIPLET, 2> Transfers::message(std::size_t offset, const client::Buffer& tail,
                                                  std::size_t size) const {
  return {messages_.segment(offset, head_of(size)), tail.segment(0, size - head_of(size))};
}

void Transfers::send_message(std::size_t size) {
  Pattern{kMessage, me_, sent_}.fill(messages_.bytes(kOutboxOffset, head_of(size)));
  endpoint_.send(used_part(message(kOutboxOffset, source_, size)), sent_);
  client::expect_transfer(requests_.complete("a send"), "a send", sent_++, size);
}

void Transfers::receive_message(std::size_t size) {
  client::expect_transfer(receives_.complete("a receive"), "a receive", received_, size);
  Pattern{kMessage, peer_, received_}.verify(
      messages_.bytes(received_ % kReceives * kShortMessage, head_of(size)), "a message");
  post_receive(received_++ + kReceives);
}

void Transfers::post_receive(std::uint64_t number) {
  const std::size_t longest = std::max(plan_.message_size, kShortMessage);
  endpoint_.receive(used_part(message(number % kReceives * kShortMessage, sink_, longest)), number);
}

}  // namespace dtest
