// Each violation gives an error and leaves the target's memory alone.
#include "tests/conformance/check.hpp"

namespace conformance {
namespace {

enum class Access { Write, Read, Immediate, Add, Swap };

// A region with registered-looking neighbours: mapped pages that must stay as they are.
struct Target {
  Target(Side& side, std::size_t size) : pages(side.allocate(size + 2 * kPage)), side(side) {}

  Memory enroll(int privileges = kAllRights, DAT_PZ_HANDLE pz = nullptr) const {
    const Memory inner{.bytes = pages.bytes + kPage, .size = pages.size - 2 * kPage};
    return side.enroll(inner, pz ? pz : side.pz, rights(privileges));
  }

  Memory pages;
  Side& side;
};

DAT_RETURN post_access(Access access, DAT_EP_HANDLE ep, DAT_LMR_TRIPLET local,
                       DAT_RMR_TRIPLET remote) {
  switch (access) {
    case Access::Write: return post_write(ep, local, remote, 1);
    case Access::Read: return post_read(ep, local, remote, 1);
    case Access::Immediate: return post_immediate(ep, local, remote, 7, 1);
    case Access::Add: return post_add(ep, local, remote, 1, 1);
    case Access::Swap: return post_swap(ep, local, remote, 0xeeee'eeee'eeee'eeee, 0, 1);
  }
  fail("no such access");
}

int right_for(Access access) {
  if (access == Access::Read) return DAT_MEM_PRIV_REMOTE_READ_FLAG;
  if (access == Access::Add || access == Access::Swap) return DAT_IB_MEM_PRIV_REMOTE_ATOMIC;
  return DAT_MEM_PRIV_REMOTE_WRITE_FLAG;
}

// `step` is the least distance by which this access can miss.
void check_remote_violations(Pair& pair, Access access, std::size_t length, std::size_t step = 1) {
  Side& client = pair.client;
  Side& server = pair.server;
  const Memory local = client.make_memory(length);
  local.fill(0, length, 1);
  const Target target(server, (length + kPage - 1) / kPage * kPage);
  const Memory region = target.enroll();
  const DAT_RMR_TRIPLET valid = region.remote(0, length);

  const auto refused = [&](const char* violation, DAT_RMR_TRIPLET remote) {
    INFO(violation << ", " << length << " bytes");
    OK(post_receive(server.ep, server.memory.local(0, 8), 2));
    OK(post_access(access, client.ep, local.local(0, length), remote));
    const auto status = expect_completion(client.requests, 1).status;
    // An iWARP device completes a write once it is sent, and gives no cause for a refused read.
    if (!client.is_iwarp_device()) {
      CHECK(status == DAT_DTO_ERR_REMOTE_ACCESS);
    } else if (access == Access::Read) {
      CHECK(status != DAT_DTO_SUCCESS);
    }
    if (client.is_iwarp_device()) {
      expect_ending(client.connections);
    } else {
      expect_event(client.connections, DAT_CONNECTION_EVENT_BROKEN);
    }
    expect_ending(server.connections);
    CHECK(expect_completion(server.receives, 2).status != DAT_DTO_SUCCESS);
    CHECK((target.pages.untouched() && local.holds(0, length, 1)));
    target.pages.wipe();
    pair.reconnect();
  };

  refused("a wrong key", {valid.virtual_address, valid.segment_length, valid.rmr_context ^ 0x55});
  refused("before the start", region.remote(-step, length));
  refused("past the end", region.remote(region.size - length + step, length));
  refused("a wrapping address", {DAT_VADDR{0} - 8, valid.segment_length, valid.rmr_context});
  refused("a missing right", target.enroll(kAllRights & ~right_for(access)).remote(0, length));
  refused("another PZ", target.enroll(kAllRights, server.make_pz()).remote(0, length));

  // A key that has worked may have been cached.
  const auto use = [&](DAT_RMR_TRIPLET remote) {
    OK(post_receive(server.ep, server.memory.local(0, 8), 3));
    OK(post_access(access, client.ep, local.local(0, length), remote));
    expect_done(client.requests, 1);
    if (access != Access::Immediate) {
      OK(post_send(client.ep, local.local(0, 8), 4));
      expect_done(client.requests, 4);
    }
    expect_done(server.receives, 3);
    target.pages.wipe();
    local.fill(0, length, 1);
  };
  use(valid);
  refused("before the start, once used", region.remote(-step, length));
  use(valid);
  refused("past the end, once used", region.remote(region.size - length + step, length));
  use(valid);
  OK(dat_lmr_free(region.lmr));
  refused("a freed region", valid);

  const DAT_RMR_TRIPLET of_first_pz = target.enroll().remote(0, length);
  use(of_first_pz);
  pair.disconnect();
  server.pz = server.make_pz();
  server.memory = server.make_memory(kPage);
  server.replace_ep();
  pair.reconnect();
  refused("another PZ, once used", of_first_pz);
}

}  // namespace

TEST_CASE_METHOD(ConnectedPair, "a short write that violates protection changes nothing",
                 "[protection]") {
  check_remote_violations(*this, Access::Write, 16);
}

TEST_CASE_METHOD(ConnectedPair, "a long write that violates protection changes nothing",
                 "[protection]") {
  if (client.is_iwarp_device()) return skip("an iWARP device places a write segment by segment");
  check_remote_violations(*this, Access::Write, 32 * kPage);
}

TEST_CASE_METHOD(ConnectedPair, "a short read that violates protection reveals nothing",
                 "[protection]") {
  check_remote_violations(*this, Access::Read, 16);
}

TEST_CASE_METHOD(ConnectedPair, "a long read that violates protection reveals nothing",
                 "[protection]") {
  check_remote_violations(*this, Access::Read, 32 * kPage);
}

TEST_CASE_METHOD(ConnectedPair, "a write with immediate data that violates protection is not seen",
                 "[protection]") {
  if (lacks_immediate_data(client)) return;
  check_remote_violations(*this, Access::Immediate, 16);
}

TEST_CASE_METHOD(ConnectedPair, "an atomic that violates protection changes nothing",
                 "[protection]") {
  if (lacks_atomics(client)) return;
  for (const std::size_t offset : {1, 4}) {
    for (const Access access : {Access::Add, Access::Swap}) {
      FAILS(post_access(access, client.ep, client.memory.local(0, 8),
                        server.memory.remote(offset, 8)),
            DAT_INVALID_PARAMETER);
    }
  }
  CHECK(server.memory.untouched());
  check_remote_violations(*this, Access::Add, 8, 8);
  check_remote_violations(*this, Access::Swap, 8, 8);
}

TEST_CASE_METHOD(ConnectedPair, "a post refuses local segments that it may not use",
                 "[protection]") {
  const Target target(client, kPage);
  const Memory region = target.enroll();
  const Memory freed = target.enroll();
  OK(post_write(client.ep, freed.local(0, 16), server.memory.remote(0, 16), 1));
  expect_done(client.requests, 1);
  OK(dat_lmr_free(freed.lmr));
  const DAT_RMR_TRIPLET remote = server.memory.remote(0, 16);
  server.memory.fill(0, 16, 1);

  const auto refused = [&](const char* violation, DAT_LMR_TRIPLET local, DAT_RETURN_TYPE type) {
    INFO(violation);
    FAILS(post_send(client.ep, local, 1), type);
    FAILS(post_receive(client.ep, local, 1), type);
    FAILS(post_write(client.ep, local, remote, 1), type);
    FAILS(post_read(client.ep, local, remote, 1), type);
  };
  refused("a wrong key", {region.local(0, 16).virtual_address, 16, region.lmr_context ^ 0x55},
          DAT_PRIVILEGES_VIOLATION);
  refused("a freed region", freed.local(0, 16), DAT_PRIVILEGES_VIOLATION);
  refused("another PZ", target.enroll(kAllRights, client.make_pz()).local(0, 16),
          DAT_PROTECTION_VIOLATION);
  refused("before the start", region.local(std::size_t{0} - 1, 16), DAT_INVALID_PARAMETER);
  refused("past the end", region.local(kPage - 15, 16), DAT_INVALID_PARAMETER);
  refused("a wrapping address", {DAT_VADDR{0} - 8, 16, region.lmr_context}, DAT_INVALID_PARAMETER);

  const Memory read_only = target.enroll(DAT_MEM_PRIV_LOCAL_READ_FLAG);
  FAILS(post_receive(client.ep, read_only.local(0, 16), 1), DAT_PRIVILEGES_VIOLATION);
  FAILS(post_read(client.ep, read_only.local(0, 16), remote, 1), DAT_PRIVILEGES_VIOLATION);

  CHECK((target.pages.untouched() && server.memory.holds(0, 16, 1)));
  exchange();
}

TEST_CASE_METHOD(ConnectedPair, "a message longer than its receive breaks the connection",
                 "[protection]") {
  const Memory from = client.make_memory(33 * kPage);
  const Memory to = server.make_memory(33 * kPage);
  from.fill(0, from.size, 1);
  for (const std::size_t room : {std::size_t{15}, 32 * kPage}) {
    CAPTURE(room);
    OK(post_receive(server.ep, to.local(0, room), 1));
    OK(post_receive(server.ep, to.local(room, 64), 2));
    OK(post_send(client.ep, from.local(0, room + 1), 3));
    CHECK(expect_completion(server.receives, 1).status == DAT_DTO_ERR_LOCAL_LENGTH);
    expect_flushed(server.receives, 2);
    expect_event(server.connections, DAT_CONNECTION_EVENT_BROKEN);
    expect_completion(client.requests, 3);  // it may have completed before it arrived
    expect_ending(client.connections);
    CHECK(to.untouched(room, to.size - room));
    reconnect();
  }
}

TEST_CASE_METHOD(ConnectedPair, "nothing lands in a receive whose LMR was freed", "[protection]") {
  const Memory from = client.make_memory(32 * kPage);
  from.fill(0, from.size, 1);
  for (const std::size_t length : {std::size_t{16}, from.size}) {
    const Memory to = server.make_memory(length);
    OK(post_receive(server.ep, to.local(0, length), 1));
    OK(dat_lmr_free(to.lmr));
    OK(post_send(client.ep, from.local(0, length), 2));
    CHECK(expect_completion(server.receives, 1).status != DAT_DTO_SUCCESS);
    expect_ending(server.connections);
    expect_completion(client.requests, 2);
    expect_ending(client.connections);
    CHECK(to.untouched());
    reconnect();
  }
}

TEST_CASE_METHOD(ConnectedPair, "requests behind a refused one are flushed and have no effect",
                 "[protection]") {
  client.memory.fill(0, 64, 1);
  OK(post_receive(client.ep, client.memory.local(64, 64), 9));
  OK(post_write(client.ep, client.memory.local(0, 64), server.memory.remote(0, 64), 1));
  OK(post_write(client.ep, client.memory.local(0, 64), server.memory.remote(4 * kPage, 64), 2));
  OK(post_write(client.ep, client.memory.local(0, 64), server.memory.remote(64, 64), 3));
  expect_ending(client.connections);  // without anyone reaping the failure
  expect_ending(server.connections);
  expect_done(client.requests, 1);
  if (!client.is_iwarp_device()) {
    CHECK(expect_completion(client.requests, 2).status == DAT_DTO_ERR_REMOTE_ACCESS);
    expect_flushed(client.requests, 3);
  }
  expect_flushed(client.receives, 9);
  CHECK((server.memory.holds(0, 64, 1) && server.memory.untouched(64, 64)));
  CHECK(state_of(client.ep) == DAT_EP_STATE_DISCONNECTED);
}

}  // namespace conformance
