// Sends, receives, writes and reads.
#include <cstring>

#include "tests/conformance/check.hpp"

namespace conformance {
namespace {

// Either side of the usual inline, slot, page and segment sizes.
constexpr std::size_t kSizes[] = {1,    7,    8,    63,    64,    65,    200,          257,
                                  1000, 4096, 4097, 16385, 65536, 70001, (1 << 20) + 3};
constexpr std::size_t kRoom = (1 << 20) + kPage;

bool holds_only(const Memory& memory, std::size_t offset, std::size_t length, std::uint64_t seed) {
  return memory.untouched(0, offset) && memory.holds(offset, length, seed) &&
         memory.untouched(offset + length, 64);
}

void check_completion(const Completion& completion, DAT_EP_HANDLE ep, DAT_DTOS operation,
                      std::size_t length) {
  CHECK(completion.ep_handle == ep);
  CHECK(completes(completion, operation));
  CHECK(completion.transfered_length == length);
}

}  // namespace

TEST_CASE_METHOD(ConnectedPair, "sends of every size arrive whole", "[transfer][stock-bug-3]") {
  const Memory from = client.make_memory(kRoom);
  const Memory to = server.make_memory(kRoom);
  for (const std::size_t size : kSizes) {
    CAPTURE(size);
    from.fill(1, size, size);
    OK(post_receive(server.ep, to.local(3, size + 32), ~size));
    OK(post_send(client.ep, from.local(1, size), size));
    check_completion(expect_done(client.requests, size), client.ep, DAT_DTO_SEND, size);
    check_completion(expect_done(server.receives, ~size), server.ep, DAT_DTO_RECEIVE, size);
    CHECK(holds_only(to, 3, size, size));
  }
}

TEST_CASE_METHOD(ConnectedPair, "writes of every size are placed when they complete",
                 "[transfer][stock-bug-3]") {
  const Memory from = client.make_memory(kRoom);
  const Memory to = server.make_memory(kRoom);
  for (const std::size_t size : kSizes) {
    CAPTURE(size);
    from.fill(1, size, size);
    OK(post_write(client.ep, from.local(1, size), to.remote(3, size + 32), size));
    check_completion(expect_done(client.requests, size), client.ep, DAT_DTO_RDMA_WRITE, size);
    await_placement_on_iwarp(client, client.ep, to);
    CHECK(holds_only(to, 3, size, size));
  }
  expect_empty(server.receives);
  expect_empty(server.requests);
}

TEST_CASE_METHOD(ConnectedPair, "reads of every size move the remote triplet's length",
                 "[transfer][stock-bug-3]") {
  const Memory to = client.make_memory(kRoom);
  const Memory from = server.make_memory(kRoom);
  for (const std::size_t size : kSizes) {
    CAPTURE(size);
    from.fill(1, size + 32, size);
    OK(post_read(client.ep, to.local(3, size + 32), from.remote(1, size), size));
    check_completion(expect_done(client.requests, size), client.ep, DAT_DTO_RDMA_READ, size);
    CHECK(holds_only(to, 3, size, size));
  }
}

TEST_CASE_METHOD(ConnectedPair, "the passive side can be the first to write, read and send",
                 "[transfer]") {
  server.memory.fill(0, 64, 1);
  OK(post_write(server.ep, server.memory.local(0, 64), client.memory.remote(0, 64), 1));
  OK(post_read(server.ep, server.memory.local(64, 64), client.memory.remote(0, 64), 2));
  expect_done(server.requests, 1);
  expect_done(server.requests, 2);
  CHECK(server.memory.holds(64, 64, 1));
  deliver(server, server.ep, client, client.ep);
}

TEST_CASE_METHOD(Pair, "segments are gathered and scattered in order", "[transfer]") {
  if (usual_segments() < 4) return skip("the IA takes fewer than four segments");
  const DAT_COUNT read_segments = std::min(4, client.limits.max_iov_segments_per_rdma_read);
  DAT_EP_ATTR attr = attributes();
  attr.max_rdma_read_iov = read_segments;
  client.replace_ep(attr);
  connect();
  const Memory near = client.make_memory(64 * kPage);
  const Memory far = server.make_memory(64 * kPage);
  const auto gathered = [](const DAT_LMR_TRIPLET* segments, DAT_COUNT count) {
    std::string bytes;
    for (DAT_COUNT i = 0; i < count; ++i) {
      bytes.append(reinterpret_cast<const char*>(segments[i].virtual_address),
                   segments[i].segment_length);
    }
    return bytes;
  };

  for (const std::size_t unit : {3, 500, 20'000}) {
    CAPTURE(unit);
    near.fill(0, near.size, unit);
    far.wipe();
    DAT_LMR_TRIPLET local[] = {near.local(5 * unit, unit), near.local(0, 0),
                               near.local(1, 3 * unit), near.local(8 * unit, 2 * unit)};
    DAT_LMR_TRIPLET buffers[] = {far.local(7 * unit, 2 * unit), far.local(0, unit),
                                 far.local(unit, 0), far.local(2 * unit, 3 * unit)};
    const std::string message = gathered(local, 4);
    OK(dat_ep_post_recv(server.ep, 4, buffers, cookie_of(1), DAT_COMPLETION_DEFAULT_FLAG));
    OK(dat_ep_post_send(client.ep, 4, local, cookie_of(2), DAT_COMPLETION_DEFAULT_FLAG));
    CHECK(expect_done(server.receives, 1).transfered_length == 6 * unit);
    CHECK(expect_done(client.requests, 2).transfered_length == 6 * unit);
    EXPECT(gathered(buffers, 4) == message && far.untouched(unit, unit));

    DAT_RMR_TRIPLET remote = far.remote(0, 6 * unit);
    OK(dat_ep_post_rdma_write(client.ep, 4, local, cookie_of(3), &remote,
                              DAT_COMPLETION_DEFAULT_FLAG));
    expect_done(client.requests, 3);
    await_placement_on_iwarp(client, client.ep, far);
    EXPECT(std::memcmp(far.bytes, message.data(), message.size()) == 0);

    near.wipe();
    remote = far.remote(0, gathered(local, read_segments).size());
    OK(dat_ep_post_rdma_read(client.ep, read_segments, local, cookie_of(4), &remote,
                             DAT_COMPLETION_DEFAULT_FLAG));
    expect_done(client.requests, 4);
    EXPECT(message.starts_with(gathered(local, read_segments)));
  }
}

TEST_CASE_METHOD(ConnectedPair, "zero segments with a NULL vector are a transfer of no bytes",
                 "[transfer][consumers]") {
  const DAT_RMR_TRIPLET nothing = server.memory.remote(0, 0);
  const auto flags = DAT_COMPLETION_DEFAULT_FLAG;
  OK(dat_ep_post_recv(server.ep, 0, nullptr, cookie_of(1), flags));
  OK(post_receive(server.ep, server.memory.local(0, 64), 2));
  OK(dat_ep_post_send(client.ep, 0, nullptr, cookie_of(1), flags));
  OK(post_send(client.ep, client.memory.local(0, 0), 2));
  OK(dat_ep_post_rdma_write(client.ep, 0, nullptr, cookie_of(3), &nothing, flags));
  OK(dat_ep_post_rdma_read(client.ep, 0, nullptr, cookie_of(4), &nothing, flags));
  for (int i = 1; i <= 4; ++i) CHECK(expect_done(client.requests, i).transfered_length == 0);
  for (int i = 1; i <= 2; ++i) CHECK(expect_done(server.receives, i).transfered_length == 0);
  CHECK(server.memory.untouched());
}

TEST_CASE_METHOD(Pair, "the segment array is the program's again when a post returns",
                 "[transfer]") {
  DAT_LMR_TRIPLET segment = server.memory.local(0, 64);
  OK(dat_ep_post_recv(server.ep, 1, &segment, cookie_of(1), DAT_COMPLETION_DEFAULT_FLAG));
  segment = {};
  connect();
  client.memory.fill(0, 64, 5);
  OK(post_send(client.ep, client.memory.local(0, 64), 2));
  expect_done(server.receives, 1);
  CHECK(server.memory.holds(0, 64, 5));
}

TEST_CASE_METHOD(ConnectedPair, "short and long requests take effect in the order posted",
                 "[transfer]") {
  constexpr std::size_t kLong = 256 << 10;
  const Memory near = client.make_memory(2 * kLong);
  const Memory far = server.make_memory(kLong);
  for (std::uint64_t round = 0; round < 8; ++round) {
    near.fill(0, kLong, round);
    client.memory.fill(0, 8, round + 100);
    OK(post_receive(server.ep, server.memory.local(0, 8), 1));
    OK(post_write(client.ep, client.memory.local(0, 8), far.remote(0, 8), 1));
    OK(post_write(client.ep, near.local(0, kLong), far.remote(0, kLong), 2));
    OK(post_write(client.ep, client.memory.local(0, 8), far.remote(kLong - 8, 8), 3));
    OK(post_send(client.ep, client.memory.local(0, 8), 4));
    OK(post_read(client.ep, near.local(kLong, kLong), far.remote(0, kLong), 5));
    expect_done(server.receives, 1);
    CHECK((far.holds(0, kLong - 8, round) && far.holds(kLong - 8, 8, round + 100)));
    for (int i = 1; i <= 5; ++i) expect_done(client.requests, i);
    CHECK(std::memcmp(near.bytes + kLong, far.bytes, kLong) == 0);
  }
}

TEST_CASE_METHOD(ConnectedPair, "more reads than max_rdma_read_out wait their turn", "[transfer]") {
  server.memory.fill(0, 512, 9);
  for (std::size_t i = 0; i < kDepth; ++i) {
    OK(post_read(client.ep, client.memory.local(i * 512, 512), server.memory.remote(0, 512), i));
  }
  for (std::size_t i = 0; i < kDepth; ++i) {
    expect_done(client.requests, i);
    CHECK(client.memory.holds(i * 512, 512, 9));
  }
}

TEST_CASE_METHOD(ConnectedPair, "long messages cross without either side waiting for the other",
                 "[transfer]") {
  constexpr std::size_t kLong = 1 << 20;
  const Memory memories[] = {client.make_memory(2 * kLong), server.make_memory(2 * kLong)};
  const Side* sides[] = {&client, &server};
  for (int i : {0, 1}) {
    memories[i].fill(0, kLong, i);
    OK(post_receive(sides[i]->ep, memories[i].local(kLong, kLong), 1));
  }
  for (int i : {0, 1}) OK(post_send(sides[i]->ep, memories[i].local(0, kLong), 2));
  for (int i : {0, 1}) {
    expect_done(sides[i]->requests, 2);
    expect_done(sides[i]->receives, 1);
    CHECK(memories[i].holds(kLong, kLong, 1 - i));
  }
}

TEST_CASE_METHOD(ConnectedPair, "a send that finds no receive waits for one",
                 "[transfer][consumers]") {
  if (lacks_receiver_retry(client)) return;
  const Memory from = client.make_memory(64 * kPage);
  const Memory to = server.make_memory(64 * kPage);
  for (const std::size_t size : {std::size_t{40}, from.size}) {
    from.fill(0, size, size);
    OK(post_send(client.ep, from.local(0, size), 1));
    pause_a_moment();
    // The response travels the same way as the waiting send.
    OK(post_read(server.ep, server.memory.local(0, 40), from.remote(0, 40), 2));
    expect_done(server.requests, 2);
    expect_empty(server.receives);
    OK(post_receive(server.ep, to.local(0, size), 3));
    expect_done(server.receives, 3);
    expect_done(client.requests, 1);
    CHECK(to.holds(0, size, size));
  }
}

TEST_CASE_METHOD(Side, "a full receive queue refuses a post and keeps the earlier ones",
                 "[transfer][stock-bug-5]") {
  const DAT_COUNT depth = parameters_of(ep).ep_attr.max_recv_dtos;
  for (DAT_COUNT i = 0; i < depth; ++i) OK(post_receive(ep, memory.local(0, 8), i));
  FAILS(post_receive(ep, memory.local(0, 8), 99), DAT_INSUFFICIENT_RESOURCES);
  OK(dat_ep_free(ep));
  for (DAT_COUNT i = 0; i < depth; ++i) expect_flushed(receives, i);
  expect_empty(receives);
}

TEST_CASE_METHOD(ConnectedPair, "a full request queue refuses a post and keeps the earlier ones",
                 "[transfer][stock-bug-5]") {
  if (lacks_receiver_retry(client)) return;
  stall(*this);
  const auto write = [this](std::uint64_t cookie) {
    return post_write(client.ep, client.memory.local(0, 8), server.memory.remote(0, 8), cookie);
  };
  std::uint64_t next = kStalledWrite + 1;
  while (next < kStalledWrite + 1000 && write(next) == DAT_SUCCESS) ++next;
  CHECK(next >= kStalledWrite - 1 + kDepth);
  CHECK(next <= kStalledWrite + parameters_of(client.ep).ep_attr.max_request_dtos);
  OK(post_receive(server.ep, server.memory.local(0, 8), 1));
  for (auto cookie = kStalledWrite - 1; cookie < next; ++cookie)
    expect_done(client.requests, cookie);
  OK(write(1));
  expect_done(client.requests, 1);
}

TEST_CASE_METHOD(ConnectedPair, "posts check their arguments", "[transfer]") {
  const auto flags = DAT_COMPLETION_DEFAULT_FLAG;
  const DAT_CONTEXT cookie = cookie_of(1);
  DAT_EP_HANDLE ep = client.ep;
  std::vector<DAT_LMR_TRIPLET> many(100, client.memory.local(0, 1));
  const DAT_RMR_TRIPLET remote = server.memory.remote(0, 100);
  for (const auto& [count, segments] : {std::pair{-1, many.data()}, std::pair{100, many.data()},
                                        std::pair<int, DAT_LMR_TRIPLET*>{1, nullptr}}) {
    FAILS(dat_ep_post_send(ep, count, segments, cookie, flags), DAT_INVALID_PARAMETER);
    FAILS(dat_ep_post_recv(ep, count, segments, cookie, flags), DAT_INVALID_PARAMETER);
    FAILS(dat_ep_post_rdma_write(ep, count, segments, cookie, &remote, flags),
          DAT_INVALID_PARAMETER);
    FAILS(dat_ep_post_rdma_read(ep, count, segments, cookie, &remote, flags),
          DAT_INVALID_PARAMETER);
  }
  FAILS(dat_ep_post_rdma_write(ep, 1, many.data(), cookie, nullptr, flags), DAT_INVALID_PARAMETER);
  FAILS(dat_ep_post_rdma_read(ep, 1, many.data(), cookie, nullptr, flags), DAT_INVALID_PARAMETER);
  FAILS(post_write(ep, client.memory.local(0, 101), remote, 1), DAT_LENGTH_ERROR);
  FAILS(post_read(ep, client.memory.local(0, 99), remote, 1), DAT_LENGTH_ERROR);
  CHECK(server.memory.untouched());
  exchange();
}

TEST_CASE_METHOD(Side, "two endpoints of one IA connect to each other", "[transfer]") {
  DAT_EP_HANDLE passive = make_ep();
  OK(start_connect(ep, listen(arrivals).destination));
  OK(accept(expect_request(arrivals), passive));
  for (int i = 0; i < 2; ++i) expect_event(connections, DAT_CONNECTION_EVENT_ESTABLISHED);
  deliver(*this, ep, *this, passive);
  OK(post_write(passive, memory.local(0, 100), memory.remote(2 * kPage, 100), 1));
  expect_done(requests, 1);
  await_placement_on_iwarp(*this, passive, memory);
  CHECK(std::memcmp(memory.bytes, memory.bytes + 2 * kPage, 100) == 0);
}

}  // namespace conformance
