// Frees and disconnects while the peer stands still.
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

#include "support/descriptor.hpp"
#include "tests/threads/frozen_peer.hpp"

namespace threads {
namespace {

constexpr std::size_t kLength = 64 * kPage;

// The peer's end of a connection to `side.ep`. It returns what the peer may write to.
DAT_RMR_TRIPLET call_parent(const Side& side, const Channel& parent) {
  side.connect_to(parent.hear<Destination>());
  parent.tell(side.memory.remote(0, kPage));
  return parent.hear<DAT_RMR_TRIPLET>();
}

// Returns the peer's memory.
DAT_RMR_TRIPLET answer_child(const Scene& scene, const Channel& child, const Memory& target) {
  child.tell(scene.listener.destination);
  scene.side.accept_next();
  child.tell(target.remote(0, kLength));
  return child.hear<DAT_RMR_TRIPLET>();
}

void write_until_refused(const Channel& parent) {
  Side side;
  const Memory source = side.make_memory(kLength);
  source.fill(0, kLength, 1);
  const DAT_RMR_TRIPLET target = call_parent(side, parent);
  do {
    OK(post_write(side.ep, source.local(0, kLength), target, 1));
  } while (expect_completion(side.requests, 1).status == DAT_DTO_SUCCESS);
}

// The kernel has the target's pages, and waits for the source's until the parent signals.
void write_and_hang(const Channel& parent) {
  Side side;
  const Memory source = side.make_memory(kLength, kLocalRights);
  const Memory contents = side.allocate(kLength);
  contents.fill(0, kLength, 1);
  const DAT_RMR_TRIPLET target = call_parent(side, parent);

  const auto start = reinterpret_cast<std::uintptr_t>(source.bytes);
  const support::Descriptor faults(static_cast<int>(syscall(SYS_userfaultfd, 0)));
  uffdio_api api{.api = UFFD_API, .features = 0, .ioctls = 0};
  uffdio_register range{{start, kLength}, UFFDIO_REGISTER_MODE_MISSING, 0};
  EXPECT(madvise(source.bytes, kLength, MADV_DONTNEED) == 0 &&
         ioctl(faults.get(), UFFDIO_API, &api) == 0 &&
         ioctl(faults.get(), UFFDIO_REGISTER, &range) == 0);
  Thread pager([&] {
    uffd_msg fault{};
    EXPECT(read(faults.get(), &fault, sizeof fault) == sizeof fault);
    parent.signal();
    parent.await();
    uffdio_copy pages{start, reinterpret_cast<std::uintptr_t>(contents.bytes), kLength, 0, 0};
    EXPECT(ioctl(faults.get(), UFFDIO_COPY, &pages) == 0);
  });
  OK(post_write(side.ep, source.local(0, kLength), target, 1));
  pager.join();
  expect_completion(side.requests, 1);
}

// Runs `revoke` while a peer hangs inside its copy to `target`.
void revoke_under_held_copy(const std::function<void(const Side&, const Memory& target)>& revoke) {
  if (!support::Descriptor(static_cast<int>(syscall(SYS_userfaultfd, 0)))) {
    return skip("only root may hold up the kernel's copy with userfaultfd");
  }
  Child peer(write_and_hang);
  Scene scene;
  const Memory target = scene.side.make_memory(kLength);
  answer_child(scene, peer, target);
  peer.await();

  Thread revoker([&] {
    revoke(scene.side, target);
    target.wipe();
  });
  Thread witness([&] {
    revoker.wait_until_asleep();
    scene.await_round_trips(50);
    // Nor does the wait keep others from registering or connecting.
    OK(dat_lmr_free(scene.side.make_memory(kPage).lmr));
    const Side client;
    DAT_EVD_HANDLE connections = scene.side.make_evd(DAT_EVD_CONNECTION_FLAG);
    DAT_EP_HANDLE ep = nullptr;
    OK(dat_ep_create(scene.side.ia, scene.side.pz, scene.side.receives, scene.side.requests,
                     connections, nullptr, &ep));
    OK(start_connect(client.ep, scene.listener.destination));
    OK(accept(expect_request(scene.side.arrivals), ep));
    expect_event(connections, DAT_CONNECTION_EVENT_ESTABLISHED);
  });
  CHECK_NOTHROW(eventually([&] { return witness.finished(); }));
  CHECK(!revoker.finished());
  peer.signal();
  witness.join();
  revoker.join();
  CHECK(peer.succeeded());
  CHECK(target.untouched());
}

}  // namespace

StalledPeer::StalledPeer()
    : peer([](const Channel& parent) {
        const Side side;
        const DAT_RMR_TRIPLET target = call_parent(side, parent);
        // On iWARP the side that connected goes first.
        OK(post_write(side.ep, side.memory.local(0, 8), target, 1));
        expect_done(side.requests, 1);
        parent.signal();
        parent.await();
      }) {
  Side& side = scene.side;
  const DAT_RMR_TRIPLET remote = answer_child(scene, peer, side.make_memory(kLength));
  peer.await();
  peer.stop();
  const DAT_LMR_TRIPLET local = side.memory.local(0, kPage);
  OK(post_receive(side.ep, side.memory.local(kPage, kPage), 0));
  // No receive awaits the send. An iWARP device would end the connection for that.
  OK(side.is_iwarp_device() ? post_write(side.ep, local, remote, 1) : post_send(side.ep, local, 1));
  OK(post_write(side.ep, local, remote, 2));
  OK(post_read(side.ep, side.memory.local(2 * kPage, kPage), remote, 3));
}

TEST_CASE("dat_lmr_free under the writes of a stopped peer holds up nobody", "[frozen-peer]") {
  CHECK(holds_in_some_try([] {
    Child peer(write_until_refused);
    Scene scene;
    const Memory target = scene.side.make_memory(kLength);
    answer_child(scene, peer, target);
    eventually([&] { return target.landed(kLength - 1); });
    peer.stop();
    const bool lively = scene.stays_lively("dat_lmr_free", [&] { OK(dat_lmr_free(target.lmr)); });
    target.wipe();
    peer.resume();
    expect_ending(scene.side.connections);
    EXPECT(target.untouched());
    return lively;
  }));
}

TEST_CASE("ending a connection to a stopped peer, with requests outstanding, holds up nobody",
          "[frozen-peer]") {
  const std::string way = GENERATE("abruptly", "gracefully at first", "by a free");
  CAPTURE(way);
  CHECK(holds_in_some_try([&] {
    StalledPeer stalled;
    Scene& scene = stalled.scene;
    DAT_EP_HANDLE ep = scene.side.ep;
    return scene.stays_lively("the disconnect", [&] {
      if (way == "gracefully at first") {
        OK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
        scene.await_round_trips(10);
      }
      if (way != "by a free") {
        OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
        expect_ending(scene.side.connections);
      }
      OK(dat_ep_free(ep));
      scene.expect_completions(StalledPeer::kPosts);
    });
  }));
}

TEST_CASE("dat_lmr_free waits for a peer that hangs in its copy, and nobody else does",
          "[.held-copy]") {
  revoke_under_held_copy([](const Side&, const Memory& target) { OK(dat_lmr_free(target.lmr)); });
}

TEST_CASE("a disconnect waits for a peer that hangs in its copy, and nobody else does",
          "[.held-copy]") {
  revoke_under_held_copy([](const Side& side, const Memory&) {
    OK(dat_ep_disconnect(side.ep, DAT_CLOSE_ABRUPT_FLAG));
    expect_event(side.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  });
}

TEST_CASE("dat_ep_free waits for a peer that hangs in its copy, and nobody else does",
          "[.held-copy]") {
  revoke_under_held_copy([](const Side& side, const Memory&) { OK(dat_ep_free(side.ep)); });
}

}  // namespace threads
