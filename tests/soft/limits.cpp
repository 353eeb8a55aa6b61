// An old kernel, and a process with tight limits.
#include <sys/mman.h>
#include <sys/resource.h>

#include <array>
#include <bit>
#include <deque>

#include "tests/catch.hpp"
#include "tests/seccomp.hpp"
#include "tests/soft/party.hpp"

namespace soft_test {
namespace {

// As before Linux 5.14.
void forget_populating_advice() {
  constexpr unsigned kAdvice =
      offsetof(seccomp_data, args[2]) + (std::endian::native == std::endian::big ? 4 : 0);
  std::array<sock_filter, 7> code{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, kAdvice),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MADV_POPULATE_READ, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MADV_POPULATE_WRITE, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
  }};
  expect(filter_system_calls(Threads::All, code), "the filter is installed");
  expect(madvise(nullptr, 0, MADV_POPULATE_WRITE) != 0, "the filter works");
}

TEST_CASE("memory registers only with the rights that its mapping has") {
  const bool old_kernel = GENERATE(false, true);
  CAPTURE(old_kernel);
  Child child([old_kernel](const Line&) {
    if (old_kernel) forget_populating_advice();
    const client::Adapter adapter("soft");
    auto* const memory = static_cast<std::byte*>(
        mmap(nullptr, 2 * kMiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    // It ends one byte into the second half.
    const auto registers = [&](DAT_MEM_PRIV_FLAGS rights) {
      try {
        const client::Region region(adapter, {memory + 1, kMiB}, rights);
        return true;
      } catch (const std::exception&) {
        return false;
      }
    };
    expect(registers(DAT_MEM_PRIV_ALL_FLAG), "writable memory registers");
    mprotect(memory + kMiB, kMiB, PROT_READ);
    expect(registers(DAT_MEM_PRIV_REMOTE_READ_FLAG), "read-only memory registers for reads");
    expect(!registers(DAT_MEM_PRIV_REMOTE_WRITE_FLAG), "it is refused for remote writes");
    expect(!registers(DAT_MEM_PRIV_LOCAL_WRITE_FLAG), "it is refused for local writes");
    mprotect(memory + kMiB, kMiB, PROT_NONE);
    expect(!registers(DAT_MEM_PRIV_REMOTE_READ_FLAG), "inaccessible memory is refused");
    munmap(memory + kMiB, kMiB);
    expect(!registers(DAT_MEM_PRIV_REMOTE_READ_FLAG), "unmapped memory is refused");
  });
  CHECK(child.succeeds());
}

TEST_CASE("a limit on the size of files does not limit connections", "[once]") {
  constexpr int kCalls = 60;  // a file of 32 MiB has places for under half of them
  Child child([](const Line& line) {
    const rlimit small{32 * kMiB, 32 * kMiB};
    support::checked(setrlimit(RLIMIT_FSIZE, &small), "setrlimit");
    const Party party;
    std::deque<client::Endpoint> endpoints;
    const auto qualifier = line.hear<DAT_CONN_QUAL>();
    for (int i = 0; i < kCalls; ++i) {
      endpoints.emplace_back(party.adapter, party.receives, party.requests)
          .connect(party.adapter.address(), qualifier);
    }
    line.meet();
  });
  const Party party;
  std::deque<client::Endpoint> endpoints;
  const client::Listener listener = listen_anywhere(party.adapter);
  child.line().tell(listener.qualifier());
  for (int i = 0; i < kCalls; ++i) {
    endpoints.emplace_back(party.adapter, party.receives, party.requests)
        .accept(listener.next(kLimit));
  }
  child.line().meet();
  CHECK(child.succeeds());
}

}  // namespace
}  // namespace soft_test
