// The paths that soft takes where the kernel lacks what it would use.
#include <linux/capability.h>

#include <cstring>
#include <filesystem>

#include "dapl/providers/soft/key_table.hpp"
#include "tests/catch.hpp"
#include "tests/old_kernel.hpp"
#include "tests/soft/pages.hpp"

namespace soft_test {
namespace {

using Side = std::function<void(const Line&)>;

// Null stands for this kernel. The client's process is the server's parent, which Yama lets it
// reach.
bool succeeds_on(const OldKernel* kernel, const Side& server,
                 const std::function<void(Child&)>& client) {
  return Child([&](const Line&) {
           expect(kernel == nullptr || pose_as(*kernel), "the filter is in force");
           Child peer(server);
           client(peer);
         })
      .succeeds();
}

void serve_passively(const Line& line) {
  const Party party(line, Role::Server);
  client::Pattern{2}.fill(party.buffer.bytes(0, kMiB));
  line.meet();
  line.meet();
}

void check_read(const Party& party, std::uint64_t pattern) {
  party.endpoint.read(party.buffer.segment(kMiB, kMiB), party.remote.segment(0, kMiB));
  party.requests.complete("a read", kLimit);
  client::Pattern{pattern}.verify(party.buffer.bytes(kMiB, kMiB), "what was read");
}

void check_write(const Party& party) {
  client::Pattern{1}.fill(party.buffer.bytes(0, kMiB));
  party.endpoint.write(party.buffer.segment(0, kMiB), party.remote.segment(0, kMiB));
  party.requests.complete("a write", kLimit);
  check_read(party, 1);
}

TEST_CASE("shared memory is used wherever the kernel can seal its size", "[old-kernels][once]") {
  const OldKernel kernel = GENERATE(kLinux310, kRhel7, kRhel8);
  CAPTURE(kernel.name);
  CHECK(succeeds_on(&kernel, serve_passively, [&](Child& peer) {
    const Party party(peer.line(), Role::Client);
    peer.line().meet();
    check_write(party);
    expect(uses_shared_memory() == (kernel.name != kLinux310.name), "it took the right link");
  }));
}

TEST_CASE("an old kernel's one-copy path reads, and never writes", "[old-kernels][once]") {
  const OldKernel kernel = GENERATE(kRhel7, kRhel8);
  CAPTURE(kernel.name);
  CHECK(succeeds_on(&kernel, serve_passively, [](Child& peer) {
    // A write that was tried would seem to have met unmapped memory, and fail.
    expect(forbid_system_calls(Threads::All, {SYS_process_vm_writev}, EFAULT), "a filter");
    const Party party(peer.line(), Role::Client);
    peer.line().meet();
    peer.stop();
    check_read(party, 2);
    peer.resume();
    check_write(party);
  }));
}

TEST_CASE("an old kernel shares pages", "[old-kernels][shared-pages]") {
  const OldKernel kernel = GENERATE(kRhel7, kRhel8);
  CAPTURE(kernel.name);
  CHECK(succeeds_on(&kernel, serve_passively, [](Child& peer) {
    const Party party(peer.line(), Role::Client);
    peer.line().meet();
    peer.stop();
    check_write(party);
  }));
}

std::filesystem::path find_descriptor(pid_t process, std::string_view name) {
  for (const auto& entry :
       std::filesystem::directory_iterator(client::text("/proc/{}/fd", process))) {
    std::error_code closed;
    if (std::filesystem::read_symlink(entry, closed).string().find(name) != std::string::npos) {
      return entry;
    }
  }
  client::fail("no descriptor of {}", name);
}

TEST_CASE("the owner of a mirror of keys believes nothing that is written there",
          "[old-kernels][once]") {
  using dapl::soft::PublishedKeys;
  const Side server = [](const Line& line) {
    const Party party(line, Role::Server);
    const client::Buffer guarded(party.adapter, 64, DAT_MEM_PRIV_REMOTE_READ_FLAG);
    line.tell(guarded.remote());
    line.meet();
    expect(guarded.data()[0] == std::byte{}, "the region is unchanged");
  };
  CHECK(succeeds_on(&kRhel8, server, [](Child& peer) {
    const Party party(peer.line(), Role::Client);
    const auto guarded = peer.line().hear<client::RemoteBuffer>();
    const support::Descriptor file(open(find_descriptor(peer.id(), "dapl-keys").c_str(), O_RDWR));
    void* const mirror =
        mmap(nullptr, sizeof(PublishedKeys), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    expect(mirror != MAP_FAILED, "the mirror is mapped");
    auto& keys = *static_cast<PublishedKeys*>(mirror);
    PublishedKeys::Entry& entry = keys.entries[guarded.key & keys.mask];
    expect(entry.key.load(std::memory_order_relaxed) == guarded.key, "it has the key");
    entry.grant.access |= dapl::transport::kRemoteWrite;
    party.buffer.data()[0] = std::byte{1};
    party.endpoint.write(party.buffer.segment(0, 1), guarded.segment(0, 1));
    expect(party.next_request().status == DAT_DTO_ERR_REMOTE_ACCESS, "the write is refused");

    // Where the owner's robust mutex would have its pointers.
    std::memset(static_cast<void*>(keys.entries.data()), 0x55, kPage);
    peer.line().meet();
    expect(peer.succeeds(), "the owner closes its IA");
  }));
}

TEST_CASE("a peer that /proc keeps out gets no mirror of keys, and cannot move the signpost",
          "[old-kernels][once]") {
  const Side server = [](const Line& line) {
    expect(prctl(PR_SET_DUMPABLE, 0) == 0, "the owner closes its /proc");
    serve_passively(line);
  };
  CHECK(succeeds_on(&kRhel8, server, [](Child& peer) {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    const std::array<__user_cap_data_struct, 2> none{};
    support::checked(syscall(SYS_capset, &header, none.data()), "capset");
    const Party party(peer.line(), Role::Client);
    peer.line().meet();
    check_write(party);
    expect(uses_shared_memory() && mappings_of("dapl-keys", "r--s").empty(), "it has only rings");

    // What this process has here is what it sends to its peers.
    const support::Descriptor sent(
        open(find_descriptor(getpid(), "dapl-signpost").c_str(), O_RDWR));
    expect(sent && pwrite(sent.get(), "", 1, 0) < 0, "a signpost is sealed");
  }));
}

TEST_CASE("a peer's death shows although a child holds its sockets", "[old-kernels][once]") {
  const OldKernel* const kernel = GENERATE(as<const OldKernel*>{}, nullptr, &kRhel7);
  const Role dying = GENERATE(Role::Server, Role::Client);
  CAPTURE(kernel != nullptr, dying);
  const Side peer_side = [dying](const Line& line) {
    const Party party(line, dying);
    // It runs no fork handler, and lasts until the test closes the line.
    if (_Fork() == 0) {
      try {
        line.hear<char>();
      } catch (const std::exception&) {
        _exit(0);
      }
    }
    line.tell('.');
    for (;;) pause();
  };
  CHECK(succeeds_on(kernel, peer_side, [dying](Child& peer) {
    const Party party(peer.line(), dying == Role::Server ? Role::Client : Role::Server);
    peer.line().hear<char>();
    kill(peer.id(), SIGKILL);  // it is not reaped, so its id stays in use
    expect(party.next_connection_event() == DAT_CONNECTION_EVENT_BROKEN, "the connection breaks");
  }));
}

TEST_CASE("a stopped peer is not taken for dead without a pidfd", "[old-kernels][once]") {
  CHECK(succeeds_on(&kRhel7, serve_passively, [](Child& peer) {
    const Party party(peer.line(), Role::Client);
    peer.line().meet();
    peer.stop();
    usleep(1'300'000);  // past a roll call
    peer.resume();
    check_write(party);
  }));
}

}  // namespace
}  // namespace soft_test
