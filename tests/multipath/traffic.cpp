#include "traffic.hpp"

#include "tools/common/pattern.hpp"

namespace multipath_test {
namespace {

using iwarp_test::Side;

constexpr std::size_t kAreaSize = 160 << 10;
enum Area : std::size_t {
  kSource = 0,
  kWritten = kAreaSize,
  kAnnounced = 2 * kAreaSize,  // by immediate data
  kReceived = 3 * kAreaSize,
  kFetched = 4 * kAreaSize,
  kCounter = 5 * kAreaSize,
  kBeforeAdd = kCounter + 8,
  kBeforeSwap = kCounter + 16,
};
enum Cookie : std::uint8_t { kImmediate = 1, kOther };
constexpr int kCompletionsOfARound = 8;
// Enough for the kernel to have tried each subflow.
constexpr std::uint64_t kRoundsOfProof = 20;
// A kernel may take many retransmission timeouts to give up on a link.
constexpr auto kLongestStall = 3 * iwarp_test::kLimit;

std::size_t length_in(std::uint64_t round) {
  return 1 + (round * 2654435761U >> 7) % (round % 3 == 0 ? 100 : kAreaSize);
}

void post(const Side& side, const client::RemoteBuffer& peer, std::uint64_t round) {
  const std::size_t length = length_in(round);
  const auto own = [&](Area area, std::size_t size) { return side.memory.segment(area, size); };
  const client::Endpoint& endpoint = side.endpoint;
  endpoint.receive({}, kImmediate);
  endpoint.receive(own(kReceived, kAreaSize), kOther);
  endpoint.write(own(kSource, length), peer.segment(kWritten, length), kOther);
  endpoint.write_immediate(own(kSource, length), peer.segment(kAnnounced, length),
                           static_cast<std::uint32_t>(round), kOther);
  endpoint.send(own(kSource, length), kOther);
  endpoint.read(own(kFetched, length), peer.segment(kSource, length), kOther);
  endpoint.fetch_add(own(kBeforeAdd, 8), peer.segment(kCounter, 8), 1, kOther);
  endpoint.compare_swap(own(kBeforeSwap, 8), peer.segment(kCounter, 8), 2 * round + 1,
                        2 * round + 2, kOther);
}

void check(const Side& side, const client::Pattern& peers, std::uint64_t round) {
  for (int count = 0; count < kCompletionsOfARound; ++count) {
    const DAT_EVENT event = side.transfers.complete("the traffic", kLongestStall);
    if (client::transfer(event).user_cookie.as_64 == kImmediate &&
        client::extension(event).val.immed.data != round) {
      client::fail("wrong immediate data in round {}", round);
    }
  }
  for (const Area area : {kWritten, kAnnounced, kReceived, kFetched}) {
    peers.verify(side.memory.bytes(area, length_in(round)), "the traffic");
  }
  std::array<std::uint64_t, 2> before{};
  std::memcpy(before.data(), side.memory.data() + kBeforeAdd, sizeof before);
  if (before != std::array{2 * round, 2 * round + 1}) client::fail("wrong atomics in {}", round);
}

}  // namespace

Traffic::Traffic(const Side& one, const Side& other)
    : sides_{&one, &other}, thread_(std::async(std::launch::async, [this] { run(); })) {}

void Traffic::run() {
  for (std::uint64_t round = 0; !stopping_; rounds_ = ++round) {
    for (const std::size_t end : {0U, 1U}) {
      client::Pattern{end, round}.fill(sides_[end]->memory.bytes(kSource, length_in(round)));
    }
    for (const std::size_t end : {0U, 1U})
      post(*sides_[end], sides_[1 - end]->memory.remote(), round);
    for (const std::size_t end : {0U, 1U}) check(*sides_[end], {1 - end, round}, round);
  }
}

void Traffic::goes_on() {
  for (const std::uint64_t enough = rounds_ + 1 + kRoundsOfProof; rounds_ < enough;) {
    if (thread_.wait_for(std::chrono::milliseconds(1)) == std::future_status::ready) thread_.get();
  }
}

void Traffic::finish() {
  stopping_ = true;
  thread_.get();
}

}  // namespace multipath_test
