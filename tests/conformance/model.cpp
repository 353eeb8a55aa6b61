// Random calls on both ends of a connection, against a model of their queues: every accepted post
// ends exactly once, in order, and what succeeded has moved the right bytes.
#include <sched.h>

#include <deque>
#include <random>

#include "tests/conformance/check.hpp"

namespace conformance {
namespace {

// Shallow, and no power of two, so that the rings wrap often.
constexpr DAT_COUNT kModelDepth = 7;
// Each post has a slot of memory to itself, chosen by its cookie.
constexpr std::size_t kSlots = 32;
constexpr std::size_t kSlotSize = 10 * kPage;

enum class Kind { Send, Write, Read, Immediate, Add };

struct Posted {
  std::uint64_t cookie;
  Kind kind;
  std::size_t length;
  bool suppressed;
};

std::size_t slot(std::uint64_t cookie) { return cookie % kSlots * kSlotSize; }

class End {
 public:
  End(Side& side, std::mt19937& random) : side(side), random_(random) {
    side.replace_ep(attributes(kModelDepth));
    readable_.fill(0, kSlotSize, 1);
  }

  void begin_connection(End& peer) {
    peer_ = &peer;
    may_fail = request_failed_ = receive_failed_ = false;
    messages_.clear();
    credit_ = 0;
    added_ = 0;
    side.memory.word(0) = 0;
  }

  void step() {
    const auto choice = random_() % 100;
    if (choice < 35) return post_request(random_kind(), random_() % 2);
    if (choice < 55) return post_receive();
    if (choice < 99) return reap();
    DAT_EVD_HANDLE evd = random_() % 2 ? side.requests : side.receives;
    OK(dat_evd_resize(evd, static_cast<DAT_COUNT>(kSlots + random_() % 100)));
  }

  void post_receive() {
    if (receives_.size() == kSlots) return;
    const std::uint64_t cookie = next_receive_;
    const DAT_RETURN code =
        fixture::post_receive(side.ep, incoming_.local(slot(cookie), kSlotSize), cookie);
    if (is_full(code, receives_.size())) return;
    receives_.push_back(next_receive_++);
    ++peer_->credit_;
  }

  void reap() {
    DAT_EVENT event;
    const bool of_requests = random_() % 2;
    const DAT_RETURN code = dat_evd_dequeue(of_requests ? side.requests : side.receives, &event);
    if (is(code, DAT_QUEUE_EMPTY)) return static_cast<void>(sched_yield());
    OK(code);
    of_requests ? on_request(event) : on_receive(event);
  }

  // Once the connection has ended, all that is left is in the EVDs.
  void finish() {
    DAT_EVENT event;
    while (dat_evd_dequeue(side.requests, &event) == DAT_SUCCESS) on_request(event);
    while (dat_evd_dequeue(side.receives, &event) == DAT_SUCCESS) on_receive(event);
    EXPECT(receives_.empty());
    while (!requests_.empty()) retire_suppressed();
  }

  bool lacks_credit() const { return credit_ < 0; }
  bool all_delivered() const { return messages_.empty(); }
  std::uint64_t posts() const { return next_request_ + next_receive_; }

  Side& side;
  bool may_fail = false;

 private:
  Kind random_kind() {
    const auto kind = static_cast<Kind>(random_() % 5);
    if (kind == Kind::Immediate && !has_immediate_) return Kind::Send;
    return kind == Kind::Add && !has_atomics_ ? Kind::Write : kind;
  }

  std::size_t random_length() {
    constexpr std::size_t kLimits[] = {16, 16, 300, 300, 300, 5000, 5000, kSlotSize};
    const std::size_t limit = kLimits[random_() % std::size(kLimits)];
    return random_() % (limit + 1);
  }

  // A queue may refuse only when the model has it full.
  static bool is_full(DAT_RETURN code, std::size_t outstanding) {
    if (code == DAT_SUCCESS) return false;
    if (outstanding < kModelDepth || !is(code, DAT_INSUFFICIENT_RESOURCES)) OK(code);
    return true;
  }

  void post_request(Kind kind, bool suppressed) {
    const bool is_message = kind == Kind::Send || kind == Kind::Immediate;
    // On a device, each message that finds no receive costs a retry timer.
    if (is_message && credit_ <= (runs_ahead_ ? -3 : 0)) return;
    if (requests_.size() == kSlots) return;
    if (!messages_.empty() && next_request_ - messages_.front().cookie >= kSlots) return;
    const Posted posted{next_request_, kind, kind == Kind::Add ? 8 : random_length(),
                        suppressed && next_request_ % (kSlots / 2) != 0};
    if (kind == Kind::Read && posted.length == 0 && !answers_empty_reads_) return;
    if (is_full(post(posted), requests_.size())) return;
    ++next_request_;
    requests_.push_back(posted);
    if (is_message) {
      messages_.push_back(posted);
      --credit_;
    }
  }

  DAT_RETURN post(const Posted& posted) const {
    const std::uint64_t cookie = posted.cookie;
    const DAT_LMR_TRIPLET local = outgoing_.local(slot(cookie), posted.length);
    const DAT_RMR_TRIPLET target = peer_->writable_.remote(slot(cookie), posted.length);
    const int flags = posted.suppressed ? DAT_COMPLETION_SUPPRESS_FLAG : 0;
    outgoing_.fill(slot(cookie), posted.length, cookie + 2);
    switch (posted.kind) {
      case Kind::Send: return post_send(side.ep, local, cookie, flags);
      case Kind::Write: return post_write(side.ep, local, target, cookie, flags);
      case Kind::Read:
        return post_read(side.ep, local, peer_->readable_.remote(0, posted.length), cookie, flags);
      case Kind::Immediate:
        return post_immediate(side.ep, local, target, static_cast<std::uint32_t>(cookie), cookie,
                              flags);
      case Kind::Add:
        return post_add(side.ep, local, peer_->side.memory.remote(0, 8), 1, cookie, flags);
    }
    fail("no such kind");
  }

  void check_effect(const Posted& posted) {
    const std::size_t offset = slot(posted.cookie);
    if (posted.kind == Kind::Read) EXPECT(outgoing_.holds(offset, posted.length, 1));
    if (posted.kind == Kind::Add) EXPECT(outgoing_.word(offset) == added_++);
    if (posted.kind == Kind::Write && writes_are_confirmed_) {
      EXPECT(peer_->writable_.holds(offset, posted.length, posted.cookie + 2));
    }
  }

  // Silence means success, so nothing is silent after a failure.
  void retire_suppressed() {
    EXPECT(requests_.front().suppressed && !request_failed_);
    check_effect(requests_.front());
    requests_.pop_front();
  }

  void on_request(const DAT_EVENT& event) {
    const Completion& got = event.event_data.dto_completion_event_data;
    while (!requests_.empty() && requests_.front().cookie < got.user_cookie.as_64) {
      retire_suppressed();
    }
    EXPECT(!requests_.empty() && requests_.front().cookie == got.user_cookie.as_64);
    const Posted posted = requests_.front();
    requests_.pop_front();
    if (got.status != DAT_DTO_SUCCESS) {
      EXPECT(may_fail);
      request_failed_ = true;
      return;
    }
    EXPECT(!request_failed_ && !posted.suppressed);
    EXPECT(got.ep_handle == side.ep && got.transfered_length == posted.length);
    check_effect(posted);
  }

  void on_receive(const DAT_EVENT& event) {
    const Completion& got = event.event_data.dto_completion_event_data;
    EXPECT(!receives_.empty() && receives_.front() == got.user_cookie.as_64);
    receives_.pop_front();
    if (got.status != DAT_DTO_SUCCESS) {
      expect(got.status == DAT_DTO_ERR_FLUSHED,
             ("a flush, not status " + std::to_string(got.status)).c_str());
      EXPECT(may_fail || peer_->may_fail);
      receive_failed_ = true;
      return;
    }
    EXPECT(!receive_failed_ && !peer_->messages_.empty());
    const Posted sent = peer_->messages_.front();
    peer_->messages_.pop_front();
    EXPECT(got.transfered_length == sent.length);
    if (sent.kind == Kind::Send) {
      EXPECT(incoming_.holds(slot(got.user_cookie.as_64), sent.length, sent.cookie + 2));
    } else {
      EXPECT(extension_of(event).val.immed.data == sent.cookie);
      EXPECT(writable_.holds(slot(sent.cookie), sent.length, sent.cookie + 2));
    }
  }

  std::mt19937& random_;
  End* peer_ = nullptr;
  const bool has_immediate_ = side.has(DAT_IB_ATTR_IMMED_DATA);
  const bool has_atomics_ = side.has(DAT_IB_ATTR_FETCH_AND_ADD);
  const bool runs_ahead_ = side.is_software();
  const bool writes_are_confirmed_ = !side.is_iwarp_device();
  // A busy siw answers an empty read with the length of an earlier message.
  const bool answers_empty_reads_ = !side.is_iwarp_device();
  const Memory outgoing_ = side.make_memory(kSlots * kSlotSize);
  const Memory incoming_ = side.make_memory(kSlots * kSlotSize);
  const Memory writable_ = side.make_memory(kSlots * kSlotSize);
  const Memory readable_ = side.make_memory(kSlotSize);

  std::deque<Posted> requests_;
  std::deque<Posted> messages_;  // those that the peer has yet to receive
  std::deque<std::uint64_t> receives_;
  std::uint64_t next_request_ = 0;
  std::uint64_t next_receive_ = 0;
  std::uint64_t added_ = 0;
  int credit_ = 0;  // the peer's receives, less the messages for them
  bool request_failed_ = false;
  bool receive_failed_ = false;
};

enum class Ending { Graceful, Abrupt, Freed };

void end_connection(End& closer, End& other, Ending ending) {
  if (ending == Ending::Graceful) {
    while (closer.lacks_credit() || other.lacks_credit()) {
      for (End* end : {&closer, &other}) {
        end->post_receive();
        end->reap();
      }
    }
  }
  other.may_fail = true;
  closer.may_fail = ending != Ending::Graceful;
  if (ending == Ending::Freed) {
    OK(dat_ep_free(closer.side.ep));
  } else {
    OK(dat_ep_disconnect(closer.side.ep,
                         closer.may_fail ? DAT_CLOSE_ABRUPT_FLAG : DAT_CLOSE_GRACEFUL_FLAG));
    expect_event(closer.side.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  }
  expect_ending(other.side.connections);
  closer.finish();
  other.finish();
  if (ending == Ending::Graceful) EXPECT(closer.all_delivered());
  if (ending == Ending::Freed) closer.side.ep = closer.side.make_ep(attributes(kModelDepth));
}

}  // namespace

TEST_CASE_METHOD(Pair, "every accepted post ends exactly once, in order", "[model]") {
  constexpr int kConnections = 12;
  const std::uint64_t posts_per_connection = client.is_software() ? 3000 : 300;
  const unsigned seed = Catch::rngSeed();
  std::mt19937 random(seed);
  End ends[] = {End(client, random), End(server, random)};
  for (int connection = 0; connection < kConnections; ++connection) {
    CAPTURE(seed, connection);
    ends[0].begin_connection(ends[1]);
    ends[1].begin_connection(ends[0]);
    reconnect();
    const std::uint64_t goal = ends[0].posts() + ends[1].posts() + posts_per_connection;
    while (ends[0].posts() + ends[1].posts() < goal) ends[random() % 2].step();
    end_connection(ends[connection % 2], ends[1 - connection % 2],
                   static_cast<Ending>(connection % 3));
  }
  expect_empty(client.async);
  expect_empty(server.async);
  CHECK(std::min(ends[0].posts(), ends[1].posts()) > 100 * kModelDepth);
}

}  // namespace conformance
