// Which way a write or read takes through shared memory, and that it takes effect once and in
// order.
#include <algorithm>
#include <random>

#include "tests/catch.hpp"
#include "tests/unit/soft/shm_ends.hpp"

namespace unit {
namespace {

constexpr std::size_t kRegionSize = std::size_t{4} << 20;
constexpr std::byte kData{7};

// Tests are built without optimisation, so the C library does the loops over bytes.
void fill(std::span<std::byte> bytes, std::byte value) {
  std::memset(bytes.data(), static_cast<int>(value), bytes.size());
}

// Of bytes that are kData or 0.
long count_data(std::span<const std::byte> bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  long count = 0;
  for (std::size_t at = 0; (at = text.find(static_cast<char>(kData), at)) != text.npos;) {
    const std::size_t end = std::min(text.find('\0', at), text.size());
    count += static_cast<long>(end - std::exchange(at, end));
  }
  return count;
}

struct Offers : Ends {
  explicit Offers(bool copies = true) : Ends(copies) {
    fill(source.bytes, kData);
    writer.set_leased(true);
  }

  void write(std::size_t offset, std::uint32_t size, bool signalled = true) {
    REQUIRE(
        writer.post(Opcode::Write, offset, source.segment(offset, size), sink, offset, signalled));
  }
  long landed() const { return count_data(sink.bytes); }
  void wipe() { fill(sink.bytes, std::byte{}); }
  void await_completion() {
    while (writer.requests.empty()) writer.poll();
    const auto completion = writer.take();
    CHECK((completion && completion->status == DAT_DTO_SUCCESS));
  }
  void let_target_catch_up() {
    for (int turn = 0; turn < 1000; ++turn) target.poll();
  }

  Registered source{kRegionSize};
  Registered sink{kRegionSize};
};

TEST_CASE_METHOD(Offers, "a lone write to a target that does not poll is copied at once") {
  write(0, 8);
  CHECK(landed() == 8);
  CHECK(writer.take());
  CHECK_FALSE(target.wire.own.armed == 0);
}

TEST_CASE_METHOD(Offers,
                 "a write to a poller is left to it, and completes only once it has landed") {
  const std::uint32_t size = GENERATE(8U, 33U, 5000U, 100'000U, 1U << 20);
  target.set_leased(true);
  write(0, size);
  CHECK(landed() == 0);
  CHECK_FALSE(writer.take());
  let_target_catch_up();
  CHECK(landed() == size);
  await_completion();
}

TEST_CASE_METHOD(Offers, "writes that a poller leaves lying land by the writer, and never again") {
  const std::uint32_t size = GENERATE(8U, 5000U, 100'000U, 1U << 20);
  target.set_leased(true);
  write(0, size);
  writer.set_leased(GENERATE(false, true));
  write(size, size, false);
  while (landed() != 2 * size) writer.poll();
  await_completion();
  CHECK(landed() == 2 * size);
  CHECK(writer.nudges == 0);
  wipe();
  let_target_catch_up();
  CHECK(landed() == 0);

  // The target has shown that it polls again.
  writer.set_leased(true);
  write(0, 8);
  CHECK(landed() == 0);
  let_target_catch_up();
  CHECK(landed() == 8);
}

TEST_CASE_METHOD(Offers, "a withdrawn write goes on where the target stopped") {
  constexpr std::uint32_t kSize = 400'000;
  target.set_leased(true);
  write(0, kSize);
  target.poll();
  const long by_target = landed();
  REQUIRE((by_target > 0 && by_target < kSize));
  wipe();
  await_completion();
  CHECK(landed() == kSize - by_target);
}

TEST_CASE_METHOD(Offers, "a withdrawn read is not answered too") {
  target.set_leased(true);
  REQUIRE(writer.post(Opcode::Read, 1, sink.segment(0, 100), source, 0));
  CHECK(landed() == 0);
  await_completion();
  CHECK(landed() == 100);
  let_target_catch_up();
  CHECK(target.wire.own.responses_written == 0);
}

TEST_CASE_METHOD(Offers, "a withdrawn short write has the bytes that it had at its post") {
  target.set_leased(true);
  write(0, 8);
  write(8, 200, false);
  write(208, 100, false);
  fill(source.bytes, std::byte{});
  source.region.reset();
  await_completion();
  CHECK(landed() == 308);
}

TEST_CASE_METHOD(Offers, "a read that a faulty peer has begun to answer is not withdrawn") {
  target.set_leased(true);
  REQUIRE(writer.post(Opcode::Read, 1, sink.segment(0, 8192), source, 0));
  target.wire.own.responses_written = 4096;
  while (writer.nudges == 0 && writer.requests.empty()) writer.poll();
  CHECK(writer.requests.empty());
}

TEST_CASE_METHOD(Offers,
                 "after an atomic, a read from a target that does not poll is copied at once") {
  REQUIRE(writer.post(Opcode::FetchAdd, 1, sink.segment(64, 8), sink, 128));
  while (target.due) target.serve();
  await_completion();
  REQUIRE(writer.post(Opcode::Read, 2, sink.segment(0, 8), source, 0));
  CHECK(landed() == 8);
}

TEST_CASE_METHOD(Offers, "a request that waits behind silent ones needs no poll") {
  target.set_leased(true);
  write(0, 8);
  write(8, 4, false);
  writer.set_leased(false);
  let_target_catch_up();
  write(12, 2, false);
  write(14, 2, false);
  while (writer.due) writer.serve();
  REQUIRE(writer.take());
  let_target_catch_up();
  REQUIRE(writer.requester.drained());
  write(16, 1U << 20);
  for (int turn = 0; turn < 100; ++turn) {
    target.poll();
    writer.serve();
  }
  CHECK(landed() == 16 + (1U << 20));
  CHECK(writer.take());
}

TEST_CASE_METHOD(Offers,
                 "a copied write that is left to a poll keeps no later one from the kernel") {
  target.set_leased(true);
  writer.set_leased(true);
  write(0, 8);
  await_completion();  // withdrawn, so the next ones are copied
  writer.wire.reply.note_peer_write();
  write(8, 8);
  CHECK_FALSE(writer.take());
  write(16, 8);
  CHECK(landed() == 24);
}

TEST_CASE_METHOD(Offers, "a lone unsignalled write lands with no further call at either end") {
  const std::uint32_t size = GENERATE(8U, 5000U, 300'000U);
  target.set_leased(true);
  writer.set_leased(GENERATE(false, true));
  write(0, size, false);
  CHECK(landed() == size);
}

TEST_CASE_METHOD(Offers, "a writer with no lease leaves no offer behind, and is not rung for one") {
  target.set_leased(true);
  writer.set_leased(false);
  writer.serve();
  write(0, 8);
  CHECK(landed() == 8);
  CHECK(writer.take());
  let_target_catch_up();
  CHECK_FALSE(writer.due);
}

TEST_CASE("a write that cannot be withdrawn nudges its target") {
  const bool copies = GENERATE(false, true);
  Offers ends(copies);
  ends.target.set_leased(true);
  ends.write(0, 8);
  if (copies)
    REQUIRE(ends.writer.post(Opcode::FetchAdd, 1, ends.sink.segment(64, 8), ends.sink, 128));
  while (ends.writer.nudges == 0) ends.writer.poll();
  CHECK(ends.landed() == 0);
  CHECK_FALSE(ends.writer.take());
  ends.let_target_catch_up();
  CHECK(ends.landed() == 8);
  ends.await_completion();
}

TEST_CASE_METHOD(Offers, "a reply acknowledges the write before it") {
  target.set_leased(true);
  writer.set_leased(true);
  write(0, 8);
  target.poll();
  REQUIRE(target.post(Opcode::Write, 1, source.segment(0, 8), sink, 64));
  target.wire.own.consumed = 0;  // so that only the reply can tell
  writer.poll();
  CHECK(writer.take());
}

TEST_CASE_METHOD(Offers, "a long write whose region is freed after the offer does not land") {
  target.set_leased(true);
  write(0, 1U << 20);
  sink.region.reset();
  let_target_catch_up();
  CHECK(landed() == 0);
  CHECK(target.responder.refusal() == DAT_DTO_ERR_REMOTE_ACCESS);
}

// Each request has a place of its own, and the target wipes a write once it has seen its last byte.
class Run : Offers {
 public:
  explicit Run(unsigned seed) : Offers(seed % 4 != 0), random_(seed) { post_receive(); }

  void play() {
    for (int step = 0; step < 1500; ++step) {
      End& end = draw(2) == 0 ? writer : target;
      const unsigned move = draw(100);
      if (move < 4) {
        end.set_leased(end.wire.armed);
      } else if (move < 25) {
        for (unsigned more = draw(10) == 0 ? 150 : 1; more != 0; --more) post(draw(3) == 0);
      } else if (move < 27) {
        post_receive();
      } else if (move < 60) {
        end.serve();
      } else if (&end == &writer || draw(3) == 0) {
        for (unsigned polls = draw(4) == 0 ? 200 : 1; polls != 0; --polls) end.poll();
      }
      look();
    }
    // Both programs stop calling, and no timer helps.
    post(true, true);
    while (receives_ < sends_) post_receive();
    for (End* end : {&writer, &target}) {
      if (!end->wire.armed) end->set_leased(false);
    }
    for (look(); writer.due || target.due; look()) {
      writer.serve();
      target.serve();
    }
    REQUIRE(completed_ == posted_.size());
    REQUIRE(landed() == 0);
    REQUIRE(*reinterpret_cast<std::uint64_t*>(counter_.bytes.data()) == adds_);
  }

 private:
  struct Posted {
    Opcode opcode;
    std::size_t offset;
    std::uint32_t size;
  };

  unsigned draw(unsigned limit) { return static_cast<unsigned>(random_() % limit); }

  void post(bool signalled, bool is_last = false) {
    const unsigned kind = draw(20);
    const Opcode opcode = kind == 0   ? Opcode::Send
                          : kind == 1 ? Opcode::FetchAdd
                          : kind < 6  ? Opcode::Read
                                      : Opcode::Write;
    const std::uint32_t size = opcode == Opcode::FetchAdd || is_last
                                   ? 8
                                   : 1 + draw(draw(30) == 0 ? 700'000 : 2U << draw(13));
    if (!is_last && (next_offset_ + size + 8 > kRegionSize || sends_ == End::kDepth - 1 ||
                     posted_.size() - completed_ >= End::kDepth - 1)) {
      return;
    }
    const bool fetches = opcode == Opcode::Read || opcode == Opcode::FetchAdd;
    const bool adds = opcode == Opcode::FetchAdd;
    REQUIRE(writer.post(opcode, posted_.size(),
                        (fetches ? fetched_ : source).segment(next_offset_, size),
                        adds      ? counter_
                        : fetches ? source
                                  : sink,
                        adds ? 0 : next_offset_, signalled));
    posted_.push_back({opcode, next_offset_, size});
    next_offset_ += size;
    sends_ += opcode == Opcode::Send ? 1 : 0;
    adds_ += adds ? 1 : 0;
  }

  void post_receive() {
    if (receives_ == End::kDepth) return;
    const dapl::transport::Segment whole = received_.segment(0, 1U << 20);
    REQUIRE(target.pair.post_receive(receives_++, &whole, 1) == DAT_SUCCESS);
  }

  static std::span<std::byte> place(Registered& region, const Posted& request) {
    return std::span(region.bytes).subspan(request.offset, request.size);
  }
  static bool is_full(std::span<const std::byte> bytes) {
    return count_data(bytes) == std::ssize(bytes);
  }

  void look() {
    for (; seen_ < posted_.size(); ++seen_) {
      if (posted_[seen_].opcode != Opcode::Write) continue;
      const std::span bytes = place(sink, posted_[seen_]);
      if (bytes.back() != kData) break;
      if (!is_full(bytes)) FAIL("the last byte landed early");
      fill(bytes, std::byte{});
    }
    for (std::size_t later = seen_ + 1; later < posted_.size(); ++later) {
      if (place(sink, posted_[later]).front() == kData) FAIL("a write overtook another");
    }
    while (const auto completion = writer.take()) {
      REQUIRE(completion->status == DAT_DTO_SUCCESS);
      REQUIRE((completion->id >= completed_ && completion->id < seen_));
      for (; completed_ <= completion->id; ++completed_) {
        const Posted& request = posted_[completed_];
        if (request.opcode == Opcode::Read) REQUIRE(is_full(place(fetched_, request)));
      }
    }
  }

  std::mt19937 random_;
  Registered fetched_{kRegionSize};
  Registered received_{1U << 20};
  Registered counter_{8};
  std::vector<Posted> posted_;
  std::size_t next_offset_ = 0;
  std::size_t seen_ = 0;
  std::size_t completed_ = 0;
  std::uint32_t sends_ = 0;
  std::uint32_t receives_ = 0;
  std::uint64_t adds_ = 0;
};

TEST_CASE("whoever polls or stops, each request takes effect once and in order, and completes") {
  const unsigned seed = GENERATE(range(0U, 60U));
  CAPTURE(seed);
  Run(seed).play();
}

}  // namespace
}  // namespace unit
