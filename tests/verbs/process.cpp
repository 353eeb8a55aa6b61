// The provider as a guest in a process: limits, children and descriptors.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <set>

#include "tests/verbs/rig.hpp"
#include "tools/common/pattern.hpp"

namespace {

std::set<int> inheritable_descriptors() {
  std::set<int> found;
  for (int fd = 0; fd < 256; ++fd) {
    if (fcntl(fd, F_GETFD) == 0) found.insert(fd);
  }
  return found;
}

TEST_CASE("A refused registration names the bytes, the limit and the remedy", "[ordinary-user]") {
  const client::Adapter adapter("roce");
  rlimit limit{};
  REQUIRE(getrlimit(RLIMIT_MEMLOCK, &limit) == 0);
  const rlimit lowered{.rlim_cur = 65536, .rlim_max = limit.rlim_max};
  REQUIRE(setrlimit(RLIMIT_MEMLOCK, &lowered) == 0);
  const rig::Messages messages;
  DAT_RETURN type = DAT_SUCCESS;
  try {
    const client::Buffer buffer(adapter, 1 << 20);
  } catch (const client::CallError& error) {
    type = error.type();
  }
  REQUIRE(setrlimit(RLIMIT_MEMLOCK, &limit) == 0);
  CHECK(type == DAT_INSUFFICIENT_RESOURCES);
  const std::string text = messages.text();
  INFO(text);
  for (const char* words : {"1048576 bytes", "locked-memory limit is 65536", "ulimit -l"}) {
    CHECK(text.find(words) != std::string::npos);
  }
  rig::check_works(adapter);
}

TEST_CASE("Read-only memory registers for reading, and not for writing") {
  const client::Adapter adapter("roce");
  constexpr std::size_t kSize = 4096;
  void* const page = mmap(nullptr, kSize, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(page != MAP_FAILED);
  const std::span bytes(static_cast<std::byte*>(page), kSize);
  CHECK_NOTHROW(client::Region(adapter, bytes, DAT_MEM_PRIV_LOCAL_READ_FLAG));
  const rig::Messages messages;
  CHECK_THROWS(client::Region(adapter, bytes, DAT_MEM_PRIV_ALL_FLAG));
  CHECK(messages.text().find("writable") != std::string::npos);
  munmap(page, kSize);
}

TEST_CASE("No descriptor survives exec, and children leave the parent's memory registered") {
  const std::set<int> before = inheritable_descriptors();
  for (const char* ia : {"roce", "siw"}) {
    INFO(ia);
    const client::Adapter adapter(ia);
    const client::Listener listener(adapter, 7003);
    const rig::End active(adapter);
    const rig::End passive(adapter);
    rig::join(adapter, active, passive);
    CHECK(inheritable_descriptors() == before);

    constexpr std::size_t kSize = 8192;
    const client::Buffer source(adapter, kSize);
    const client::Buffer sink(adapter, kSize);
    rig::shell("true");
    std::array<int, 2> gate{};
    REQUIRE(pipe2(gate.data(), O_CLOEXEC) == 0);
    const support::Descriptor entrance(gate[0]);
    support::Descriptor latch(gate[1]);
    const pid_t child = fork();
    if (child == 0) {
      latch.reset();
      char nothing = 0;
      _exit(static_cast<int>(read(entrance.get(), &nothing, 1)));
    }
    // While the child lives, a write would copy any page that the two still shared.
    const client::Pattern pattern{2};
    pattern.fill(source.bytes(0, kSize));
    client::Pattern{3}.fill(sink.bytes(0, kSize));
    DAT_LMR_TRIPLET in = sink.segment(0, kSize);
    DAT_LMR_TRIPLET out = source.segment(0, kSize);
    client::check(dat_ep_post_recv(passive.endpoint.get(), 1, &in, {}, DAT_COMPLETION_DEFAULT_FLAG),
                  "receive");
    client::check(dat_ep_post_send(active.endpoint.get(), 1, &out, {}, DAT_COMPLETION_DEFAULT_FLAG),
                  "send");
    active.transfers.complete("the send", rig::kWait);
    passive.transfers.complete("the receive", rig::kWait);
    CHECK_NOTHROW(pattern.verify(sink.bytes(0, kSize), "the message"));
    latch.reset();
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child);
    CHECK(status == 0);
    rig::pass_message(adapter, active, passive);
  }
}

}  // namespace
