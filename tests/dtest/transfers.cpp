#include "tests/dtest/transfers.hpp"

#include <algorithm>
#include <atomic>

#include "tools/common/pattern.hpp"
#include "tools/common/program.hpp"

namespace dtest {
namespace {

using client::Clock;
using client::Endpoint;
using client::Pattern;
using client::say;

constexpr std::size_t kRoundBytes = 2 << 20;
constexpr std::size_t kMostSlots = 128;
constexpr std::size_t kMessageSize = 64;
constexpr int kReceives = 4;
constexpr std::size_t kOutboxOffset = kReceives * kMessageSize;
constexpr client::Timeout kLivenessInterval = std::chrono::milliseconds(100);

// The first part of each pattern's identity.
enum Phase : std::uint64_t { kWritten, kRead, kMessage, kPingPong };

std::size_t slots_for(const Plan& plan) {
  if (plan.mode >= kWritePingPong) return 1;
  return std::clamp<std::size_t>(std::min(kRoundBytes / plan.size, plan.count), 1, kMostSlots);
}

// The last byte of a ping-pong write: never zero, and never the same twice running.
std::byte tag(std::uint64_t round) { return static_cast<std::byte>(round % 255 + 1); }

void report_latency(const char* what, std::uint64_t count, std::size_t size, double seconds) {
  const double one_way = seconds / static_cast<double>(2 * count);
  say("{}: {} x {} bytes, {:.2f} us one way, {:.2f} MB/s", what, count, size, one_way * 1e6,
      static_cast<double>(size) / one_way / 1e6);
}

}  // namespace

Transfers::Transfers(client::Meeting& meeting, const Plan& plan, client::Wait wait, bool verbose)
    : meeting_(meeting),
      plan_(plan),
      verbose_(verbose),
      me_(meeting.is_client()),
      peer_(!meeting.is_client()),
      slots_(slots_for(plan)),
      depth_(static_cast<int>(std::max(slots_, plan.signal_rate) + 1)),
      source_(meeting.adapter(), slots_ * plan.size),
      sink_(meeting.adapter(), slots_ * plan.size),
      messages_(meeting.adapter(), kOutboxOffset + kMessageSize),
      receives_(meeting.adapter(), 2 * kReceives, DAT_EVD_DTO_FLAG, wait),
      requests_(meeting.adapter(), depth_, DAT_EVD_DTO_FLAG, wait),
      endpoint_(meeting.adapter(), receives_, requests_,
                {.receives = kReceives, .requests = depth_}) {}

void Transfers::connect(client::Timeout accept_delay) {
  peer_source_ = meeting_.channel().exchange(source_.remote());
  peer_sink_ = meeting_.channel().exchange(sink_.remote());
  for (int number = 0; number < kReceives; ++number) post_receive(number);
  meeting_.join(endpoint_, accept_delay);
  if (verbose_) {
    say("connected; the peer's buffer is at {:#x} with key {:#x}", peer_sink_.address,
        peer_sink_.key);
  }
}

void Transfers::run() {
  if (plan_.mode == kWritePingPong) return write_ping_pong(plan_.size);
  if (plan_.mode == kAllSizes) {
    for (std::size_t size = 1; size <= plan_.size;
         size += plan_.increment ? plan_.increment : size) {
      write_ping_pong(size);
    }
    return;
  }
  stream(Stream::Write);
  if (plan_.mode == kWriteStream) return;
  stream(Stream::Read);
  message_ping_pong();
}

void Transfers::disconnect() {
  meeting_.part(endpoint_);
  if (verbose_) say("disconnected");
}

void Transfers::stream(Stream kind) {
  const bool writing = kind == Stream::Write;
  const char* name = writing ? "RDMA write" : "RDMA read";
  const Phase phase = writing ? kWritten : kRead;
  const bool posts = meeting_.is_client() || !plan_.one_way;
  const bool peer_posts = !meeting_.is_client() || !plan_.one_way;
  const bool supplies = writing ? posts : peer_posts;
  const bool checks = writing ? peer_posts : posts;

  double seconds = 0;
  for (std::uint64_t first = 0; first < plan_.count; first += slots_) {
    const std::size_t slots = std::min<std::uint64_t>(slots_, plan_.count - first);
    const std::size_t bytes = slots * plan_.size;
    if (supplies) Pattern{phase, me_, first}.fill(source_.bytes(0, bytes));
    synchronise();
    const auto start = Clock::now();
    if (posts) post_round(kind, first, slots);
    synchronise();
    seconds += client::seconds_since(start);
    if (checks) Pattern{phase, peer_, first}.verify(sink_.bytes(0, bytes), name);
    if (verbose_) say("{}: {} of {} done", name, first + slots, plan_.count);
  }
  const double bytes = static_cast<double>(plan_.count * plan_.size) * (plan_.one_way ? 1 : 2);
  say("{}, {}: {} x {} bytes, {:.2f} MB/s", name, plan_.one_way ? "one way" : "both ways",
      plan_.count, plan_.size, bytes / seconds / 1e6);
}

void Transfers::post_round(Stream kind, std::uint64_t first, std::size_t slots) {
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
  for (std::size_t slot = 0; slot < slots; ++slot) {
    if (!signalled(slot)) continue;
    client::expect_transfer(requests_.complete(what), what, first + slot, plan_.size);
  }
}

void Transfers::message_ping_pong() {
  synchronise();
  const auto start = Clock::now();
  for (std::uint64_t round = 0; round < plan_.count; ++round) synchronise();
  report_latency("Message ping-pong", plan_.count, kMessageSize, client::seconds_since(start));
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
  report_latency("RDMA write ping-pong", plan_.count, size, seconds);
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

void Transfers::synchronise() {
  if (meeting_.is_client()) send_message();
  receive_message();
  if (!meeting_.is_client()) send_message();
}

void Transfers::send_message() {
  Pattern{kMessage, me_, sent_}.fill(messages_.bytes(kOutboxOffset, kMessageSize));
  endpoint_.send(messages_.segment(kOutboxOffset, kMessageSize), sent_);
  client::expect_transfer(requests_.complete("a send"), "a send", sent_++, kMessageSize);
}

void Transfers::receive_message() {
  client::expect_transfer(receives_.complete("a receive"), "a receive", received_, kMessageSize);
  Pattern{kMessage, peer_, received_}.verify(
      messages_.bytes(received_ % kReceives * kMessageSize, kMessageSize), "a message");
  post_receive(received_++ + kReceives);
}

void Transfers::post_receive(std::uint64_t number) {
  endpoint_.receive(messages_.segment(number % kReceives * kMessageSize, kMessageSize), number);
}

}  // namespace dtest
