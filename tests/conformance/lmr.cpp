// Protection zones and local memory regions.
#include <sys/mman.h>

#include <cstring>

#include "tests/conformance/check.hpp"

namespace conformance {
namespace {

DAT_LMR_PARAM query_lmr(DAT_LMR_HANDLE lmr) {
  DAT_LMR_PARAM parameters;
  std::memset(&parameters, 0xa5, sizeof parameters);
  OK(dat_lmr_query(lmr, DAT_LMR_FIELD_ALL, &parameters));
  return parameters;
}

// Registers `memory` as the description says, and gives it the new handle and contexts.
DAT_RETURN create_lmr(const Side& side, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION description,
                      Memory& memory, DAT_VA_TYPE addressing = DAT_VA_TYPE_VA) {
  return dat_lmr_create(side.ia, type, description, memory.size, side.pz, kAllRights, addressing,
                        &memory.lmr, &memory.lmr_context, &memory.rmr_context, nullptr, nullptr);
}

// The client writes all of the server's `region`, and reads it back.
void check_reachable(Pair& pair, const Memory& region) {
  const Memory near = pair.client.make_memory(2 * region.size);
  near.fill(0, region.size, region.rmr_context);
  const DAT_RMR_TRIPLET whole = region.remote(0, region.size);
  OK(post_write(pair.client.ep, near.local(0, region.size), whole, 1));
  OK(post_read(pair.client.ep, near.local(region.size, region.size), whole, 2));
  expect_done(pair.client.requests, 1);
  expect_done(pair.client.requests, 2);
  CHECK(region.holds(0, region.size, region.rmr_context));
  CHECK(near.holds(region.size, region.size, region.rmr_context));
}

void map_afresh(const Memory& memory) {
  EXPECT(mmap(memory.bytes, memory.size, PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == memory.bytes);
}

[[gnu::noinline]] DAT_LMR_HANDLE enroll_own_frame(const Side& side) {
  std::uint8_t frame[16 * kPage] = {};
  return side.enroll({.bytes = frame, .size = sizeof frame}, side.pz, kAllRights).lmr;
}

}  // namespace

TEST_CASE_METHOD(Side, "a PZ is in use while anything belongs to it", "[pz]") {
  FAILS(dat_pz_create(ia, nullptr), DAT_INVALID_PARAMETER);
  pz = make_pz();
  DAT_PZ_PARAM parameters{};
  OK(dat_pz_query(pz, DAT_PZ_FIELD_ALL, &parameters));
  CHECK(parameters.ia_handle == ia);
  FAILS(dat_pz_query(pz, DAT_PZ_FIELD_ALL, nullptr), DAT_INVALID_PARAMETER);

  const auto in_use_until = [this](DAT_RETURN (*free)(DAT_HANDLE), DAT_HANDLE member) {
    FAILS(dat_pz_free(pz), DAT_INVALID_STATE, DAT_INVALID_STATE_PZ_IN_USE);
    OK(free(member));
  };
  in_use_until(dat_ep_free, make_ep());
  in_use_until(dat_lmr_free, make_memory(kPage).lmr);
  if (provider.srq_supported) in_use_until(dat_srq_free, make_srq());
  if (has_rmrs(DAT_RMR_SCOPE_PZ)) {
    DAT_RMR_HANDLE rmr = nullptr;
    OK(dat_rmr_create(pz, &rmr));
    in_use_until(dat_rmr_free, rmr);
  }
  OK(dat_pz_free(pz));
}

TEST_CASE_METHOD(Side, "an LMR is exactly the range asked for", "[lmr]") {
  Memory region{.bytes = memory.bytes + 5, .size = 1001};
  DAT_VLEN size = 0;
  DAT_VADDR address = 0;
  OK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, {.for_va = region.bytes}, region.size, pz,
                    DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &region.lmr, &region.lmr_context,
                    &region.rmr_context, &size, &address));
  CHECK((size == region.size && address == region.local(0, 0).virtual_address));
  const DAT_LMR_PARAM got = query_lmr(region.lmr);
  CHECK((got.ia_handle == ia && got.pz_handle == pz));
  CHECK((got.mem_type == DAT_MEM_TYPE_VIRTUAL && got.region_desc.for_va == region.bytes));
  CHECK((got.mem_priv == DAT_MEM_PRIV_ALL_FLAG && got.va_type == DAT_VA_TYPE_VA));
  CHECK((got.lmr_context == region.lmr_context && got.rmr_context == region.rmr_context));
  CHECK((got.length == size && got.registered_size == size && got.registered_address == address));
  FAILS(dat_lmr_query(region.lmr, DAT_LMR_FIELD_ALL, nullptr), DAT_INVALID_PARAMETER);
}

TEST_CASE_METHOD(Pair, "dat_lmr_create checks its arguments", "[lmr]") {
  const auto create = [this](void* address, DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_HANDLE* lmr) {
    return dat_lmr_create(client.ia, DAT_MEM_TYPE_VIRTUAL, {.for_va = address}, length, pz,
                          kAllRights, DAT_VA_TYPE_VA, lmr, nullptr, nullptr, nullptr, nullptr);
  };
  DAT_LMR_HANDLE lmr = nullptr;
  void* bytes = client.memory.bytes;
  FAILS(create(bytes, 8, nullptr, &lmr), DAT_INVALID_HANDLE);
  FAILS(create(bytes, 8, server.pz, &lmr), DAT_INVALID_HANDLE);
  FAILS(create(bytes, 8, client.pz, nullptr), DAT_INVALID_PARAMETER);
  FAILS(create(bytes, 0, client.pz, &lmr), DAT_INVALID_PARAMETER);
  FAILS(create(bytes, ~DAT_VLEN{0}, client.pz, &lmr), DAT_INVALID_PARAMETER);
  FAILS(create(nullptr, 8, client.pz, &lmr), DAT_INVALID_PARAMETER);
  Memory region = client.memory;
  CHECK(create_lmr(client, static_cast<DAT_MEM_TYPE>(9), {.for_va = bytes}, region) != DAT_SUCCESS);

  // A peer's write to either of these would otherwise crash this process.
  const Memory pages = client.allocate(2 * kPage);
  for (const int protection : {PROT_NONE, PROT_READ}) {
    CAPTURE(protection);
    EXPECT(mprotect(pages.bytes + kPage, kPage, protection) == 0);
    CHECK(create(pages.bytes, pages.size, client.pz, &lmr) != DAT_SUCCESS);
  }
  CHECK(lmr == nullptr);
  client.enroll(pages, client.pz, DAT_MEM_PRIV_LOCAL_READ_FLAG);
}

TEST_CASE_METHOD(ConnectedPair, "memory registered twice keeps working when one LMR is freed",
                 "[lmr][consumers]") {
  Memory first = server.allocate(8 * kPage);
  OK(dat_lmr_create(server.ia, DAT_MEM_TYPE_VIRTUAL, {.for_va = first.bytes}, first.size, server.pz,
                    kAllRights, DAT_VA_TYPE_VA, &first.lmr, nullptr, nullptr, nullptr, nullptr));
  first.rmr_context = query_lmr(first.lmr).rmr_context;
  const Memory second =
      server.enroll({.bytes = first.bytes + 100, .size = 5 * kPage}, server.pz, kAllRights);
  check_reachable(*this, first);
  check_reachable(*this, second);
  OK(dat_lmr_free(first.lmr));
  check_reachable(*this, second);
  OK(dat_lmr_free(second.lmr));
  CHECK(second.holds(0, second.size, second.rmr_context));
}

TEST_CASE_METHOD(ConnectedPair, "an LMR of type LMR covers the same memory, on its own", "[lmr]") {
  const Memory source = server.enroll(server.allocate(2 * kPage), server.make_pz(), kLocalRights);
  Memory region = source;
  FAILS(create_lmr(server, DAT_MEM_TYPE_LMR, {.for_lmr_handle = server.pz}, region),
        DAT_INVALID_HANDLE);
  region.size = 1;  // ignored for this type
  OK(create_lmr(server, DAT_MEM_TYPE_LMR, {.for_lmr_handle = source.lmr}, region));
  const DAT_LMR_PARAM got = query_lmr(region.lmr);
  CHECK((got.mem_type == DAT_MEM_TYPE_LMR && got.registered_size == source.size));
  OK(dat_lmr_free(source.lmr));
  region.size = source.size;
  check_reachable(*this, region);
}

TEST_CASE_METHOD(ConnectedPair, "an LMR of type SHARED_VIRTUAL stays shared", "[lmr]") {
  Memory region = server.allocate(2 * kPage);
  EXPECT(mmap(region.bytes, region.size, PROT_READ | PROT_WRITE,
              MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == region.bytes);
  Memory alias = server.allocate(region.size);
  EXPECT(mremap(region.bytes, 0, region.size, MREMAP_MAYMOVE | MREMAP_FIXED, alias.bytes) ==
         alias.bytes);
  char identifier[DAT_LMR_COOKIE_SIZE] = "conformance";
  OK(create_lmr(server, DAT_MEM_TYPE_SHARED_VIRTUAL,
                {.for_shared_memory{region.bytes, &identifier}}, region));
  CHECK(query_lmr(region.lmr).mem_type == DAT_MEM_TYPE_SHARED_VIRTUAL);
  check_reachable(*this, region);
  CHECK(alias.holds(0, alias.size, region.rmr_context));
}

TEST_CASE_METHOD(ConnectedPair, "a zero-based LMR is addressed from 0", "[lmr][dat2]") {
  Memory region = server.allocate(2 * kPage);
  const DAT_RETURN code =
      create_lmr(server, DAT_MEM_TYPE_VIRTUAL, {.for_va = region.bytes}, region, DAT_VA_TYPE_ZB);
  if (!server.limits.zb_supported) {
    FAILS(code, DAT_MODEL_NOT_SUPPORTED);
    return skip("the IA has no zero-based addresses");
  }
  OK(code);
  CHECK(query_lmr(region.lmr).va_type == DAT_VA_TYPE_ZB);
  client.memory.fill(0, 64, 1);
  OK(post_receive(server.ep, {100, 64, region.lmr_context}, 1));
  OK(post_write(client.ep, client.memory.local(0, 64), {0, 64, region.rmr_context}, 2));
  OK(post_send(client.ep, client.memory.local(0, 64), 3));
  expect_done(server.receives, 1);
  CHECK((region.holds(0, 64, 1) && region.holds(100, 64, 1)));
  FAILS(post_receive(server.ep, region.local(0, 64), 1), DAT_INVALID_PARAMETER);
}

TEST_CASE_METHOD(ConnectedPair, "local read needs no right, and heap and stack memory register",
                 "[lmr]") {
  std::uint8_t on_stack[64];
  std::vector<std::uint8_t> on_heap(3 * kPage);
  const Memory from = client.enroll({.bytes = on_stack, .size = sizeof on_stack}, client.pz,
                                    DAT_MEM_PRIV_NONE_FLAG);
  const Memory to =
      server.enroll({.bytes = on_heap.data(), .size = on_heap.size()}, server.pz, kAllRights);
  from.fill(0, from.size, 1);
  OK(post_write(client.ep, from.local(0, from.size), to.remote(2 * kPage - 32, from.size), 1));
  expect_done(client.requests, 1);
  await_placement_on_iwarp(client, client.ep, to);
  OK(dat_lmr_free(from.lmr));
  OK(dat_lmr_free(to.lmr));
  CHECK(to.holds(2 * kPage - 32, from.size, 1));
}

// As the registration caches of MPI libraries do.
TEST_CASE_METHOD(Side, "an LMR may outlive its memory", "[lmr][consumers]") {
  const bool by_closing = GENERATE(false, true);
  CAPTURE(by_closing);
  constexpr std::size_t kSize = 16 * kPage;
  // Not from allocate(), which would later unmap whatever has taken the place of its first half.
  void* const pages =
      mmap(nullptr, 2 * kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const Memory halved =
      enroll({.bytes = static_cast<std::uint8_t*>(pages), .size = 2 * kSize}, pz, kAllRights);
  const Memory replaced = enroll(allocate(kSize), pz, kAllRights);
  const Memory moved = enroll(allocate(kSize), pz, kAllRights);
  const Memory read_only = enroll(allocate(kSize), pz, kAllRights);
  const Memory new_place = allocate(kSize);
  map_afresh(replaced);
  replaced.fill(0, kSize, 1);
  moved.fill(0, kSize, 2);
  EXPECT(mremap(moved.bytes, kSize, kSize, MREMAP_MAYMOVE | MREMAP_FIXED, new_place.bytes) ==
         new_place.bytes);
  map_afresh(moved);
  read_only.fill(0, kSize, 3);
  EXPECT(mprotect(read_only.bytes, kSize, PROT_READ) == 0);
  halved.fill(kSize, kSize, 4);
  EXPECT(munmap(halved.bytes, kSize) == 0);

  if (by_closing) {
    OK(close());
  } else {
    for (const Memory& stale : {halved, replaced, moved, read_only}) OK(dat_lmr_free(stale.lmr));
  }
  CHECK(replaced.holds(0, kSize, 1));
  CHECK(new_place.holds(0, kSize, 2));
  CHECK(read_only.holds(0, kSize, 3));
  CHECK(halved.holds(kSize, kSize, 4));
  munmap(halved.bytes + kSize, kSize);
}

TEST_CASE_METHOD(Side, "an LMR may outlive the stack frame that held its memory",
                 "[lmr][consumers]") {
  const bool by_closing = GENERATE(false, true);
  CAPTURE(by_closing);
  const DAT_LMR_HANDLE lmr = enroll_own_frame(*this);
  OK(by_closing ? close() : dat_lmr_free(lmr));
}

TEST_CASE_METHOD(ConnectedPair, "memory mapped in place of an LMR's is reached by its own LMR",
                 "[lmr][consumers]") {
  const Memory stale = server.make_memory(8 * kPage);
  check_reachable(*this, stale);
  map_afresh(stale);
  const Memory fresh = server.enroll(stale, server.pz, kAllRights);
  check_reachable(*this, fresh);
  OK(dat_lmr_free(stale.lmr));
  fresh.wipe();
  check_reachable(*this, fresh);
}

TEST_CASE_METHOD(Side, "the sync calls check their segments", "[lmr]") {
  for (const auto sync : {dat_lmr_sync_rdma_read, dat_lmr_sync_rdma_write}) {
    const DAT_LMR_TRIPLET segments[] = {memory.local(0, 8), memory.local(kPage, kPage),
                                        memory.local(memory.size - 7, 8)};
    OK(sync(ia, segments, 2));
    OK(sync(ia, nullptr, 0));
    FAILS(sync(ia, segments, 3), DAT_INVALID_PARAMETER);
    FAILS(sync(ia, nullptr, 1), DAT_INVALID_PARAMETER);
  }
}

}  // namespace conformance
