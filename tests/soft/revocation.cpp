// dat_lmr_free while a peer is held at a chosen point of an access.
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <thread>

#include "tests/catch.hpp"
#include "tests/seccomp.hpp"
#include "tests/soft/pages.hpp"

namespace soft_test {
namespace {

using std::chrono::milliseconds;

// No other mapping has this size.
constexpr std::size_t kTargetSize = std::size_t{5} * 65536;

bool is_zero(const client::Pages& pages) {
  return std::all_of(pages.start(), pages.start() + kTargetSize,
                     [](std::byte byte) { return byte == std::byte{}; });
}

// In the kernel's copy

enum class Blindness { None, Chroot, NoDescriptors, Seccomp };

void go_blind(Blindness blindness) {
  const rlimit none{0, 0};
  switch (blindness) {
    case Blindness::None: return;
    case Blindness::Chroot: return expect(chroot("/usr") == 0, "chroot");
    case Blindness::NoDescriptors: return expect(setrlimit(RLIMIT_NOFILE, &none) == 0, "setrlimit");
    case Blindness::Seccomp:
      return expect(forbid_system_calls(Threads::All, {SYS_openat, SYS_fcntl}, ENOENT), "a filter");
  }
}

// The kernel has the target's pages, and waits for the source's. Then the write ends, or the
// writer.
void write_slowly(const Line& line, milliseconds delay, bool dies) {
  const Party party(line, Role::Client);
  const auto target = line.hear<client::RemoteBuffer>();
  const auto source = reinterpret_cast<std::uintptr_t>(party.buffer.data());
  const support::Descriptor faults(
      support::checked(static_cast<int>(syscall(SYS_userfaultfd, 0)), "userfaultfd"));
  uffdio_api api{.api = UFFD_API, .features = 0, .ioctls = 0};
  uffdio_register range{{source, kTargetSize}, UFFDIO_REGISTER_MODE_MISSING, 0};
  expect(madvise(party.buffer.data(), kTargetSize, MADV_DONTNEED) == 0 &&
             ioctl(faults.get(), UFFDIO_API, &api) == 0 &&
             ioctl(faults.get(), UFFDIO_REGISTER, &range) == 0,
         "the source is missing");
  std::memset(party.buffer.data() + kMiB, 0xaa, kTargetSize);
  std::thread pager([&] {
    uffd_msg fault{};
    expect(read(faults.get(), &fault, sizeof fault) == sizeof fault, "the copy has begun");
    line.meet();
    std::this_thread::sleep_for(delay);
    if (dies) _exit(0);
    uffdio_copy pages{source, source + kMiB, kTargetSize, 0, 0};
    ioctl(faults.get(), UFFDIO_COPY, &pages);
  });
  party.endpoint.write(party.buffer.segment(0, kTargetSize), target.segment(0, kTargetSize));
  pager.join();
  party.next_request();
  _exit(0);
}

bool nothing_lands(Blindness blindness, milliseconds delay, bool writer_dies) {
  return Child([=](const Line&) {
           Child writer([=](const Line& line) { write_slowly(line, delay, writer_dies); });
           const Party party(writer.line(), Role::Server);
           const client::Pages pages(kTargetSize);
           std::optional<client::Region> region(std::in_place, party.adapter,
                                                std::span(pages.start(), kTargetSize));
           writer.line().tell(region->remote());
           writer.line().hear<char>();
           go_blind(blindness);
           writer.line().tell('.');
           region.reset();
           std::memset(pages.start(), 0, kTargetSize);
           expect(writer.succeeds() && is_zero(pages), "nothing lands after the free");
           _exit(0);
         })
      .succeeds();
}

TEST_CASE("a free waits for a copy that is under way, whatever it can see of it", "[held-copy]") {
  using enum Blindness;
  const Blindness blindness = GENERATE(None, Chroot, NoDescriptors, Seccomp);
  CAPTURE(blindness);
  CHECK(nothing_lands(blindness, milliseconds(200), false));
}

TEST_CASE("a free that cannot see /proc ends when the copier dies", "[held-copy]") {
  CHECK(nothing_lands(Blindness::Chroot, milliseconds(200), true));
}

TEST_CASE("a free never gives up on a copy that is under way", "[held-copy][slow]") {
  CHECK(nothing_lands(Blindness::NoDescriptors, milliseconds(11'000), false));
}

TEST_CASE("a fork of the target loses nothing of a write that is under way", "[held-copy]") {
  CHECK(Child([](const Line&) {
          Child writer([](const Line& line) { write_slowly(line, milliseconds(200), false); });
          const Party party(writer.line(), Role::Server);
          // The write ends inside the last page.
          const std::span memory = map_pages(kTargetSize + kPage);
          const std::span target = memory.subspan(8, kTargetSize);
          const client::Region region(party.adapter, target);
          writer.line().tell(region.remote());
          writer.line().hear<char>();
          const Child bystander([](const Line&) { pause(); });
          memory.back() = std::byte{1};
          writer.line().tell('.');
          await_byte(&target.back(), std::byte{0xaa});
          expect(std::ranges::count(target, std::byte{0xaa}) == kTargetSize, "all of it lands");
        }).succeeds());
}

// Runs a traced child to the next start or end of a system call.
__ptrace_syscall_info step(pid_t child) {
  __ptrace_syscall_info call{};
  expect(ptrace(PTRACE_SYSCALL, child, nullptr, nullptr) == 0 &&
             waitpid(child, nullptr, 0) == child &&
             ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof call, &call) > 0,
         "the child makes a system call");
  return call;
}

TEST_CASE("a copy that is late does not reach the program that its target has become",
          "[held-copy]") {
  Child target([](const Line& line) {
    const Party party(line, Role::Server);
    line.hear<char>();
    execlp("sleep", "sleep", "60", nullptr);
  });
  const Child writer([&](const Line&) {
    const Party party(target.line(), Role::Client);
    const auto write = [&] {
      party.endpoint.write(party.buffer.segment(0, kMiB), party.remote.segment(0, kMiB));
      party.next_request();
    };
    write();
    expect(ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0 && raise(SIGSTOP) == 0, "a trace");
    write();
  });
  REQUIRE(waitpid(writer.id(), nullptr, 0) == writer.id());
  REQUIRE(ptrace(PTRACE_SETOPTIONS, writer.id(), nullptr, PTRACE_O_TRACESYSGOOD) == 0);
  for (__ptrace_syscall_info call{};
       call.op != PTRACE_SYSCALL_INFO_ENTRY || call.entry.nr != SYS_process_vm_writev;) {
    call = step(writer.id());
  }
  target.line().tell('.');
  REQUIRE(eventually([&] {
    std::string name;
    std::ifstream(client::text("/proc/{}/comm", target.id())) >> name;
    return name == "sleep";
  }));
  CHECK(step(writer.id()).exit.rval == -ESRCH);
}

// On shared pages

enum class Access { ShortWrite, GatheredWrite, Atomic, Read };

DAT_DTO_COMPLETION_STATUS access(const Party& party, const client::RemoteBuffer& target,
                                 Access kind) {
  const std::array halves{party.buffer.segment(0, 4), party.buffer.segment(4, 4)};
  const DAT_LMR_TRIPLET word = party.buffer.segment(0, 8);
  std::memset(party.buffer.data(), 0xaa, 8);
  switch (kind) {
    case Access::ShortWrite: party.endpoint.write(word, target.segment(0, 8)); break;
    case Access::GatheredWrite: party.endpoint.write({halves}, target.segment(0, 8)); break;
    case Access::Atomic: party.endpoint.fetch_add(word, target.segment(0, 8), 1); break;
    case Access::Read: party.endpoint.read(word, target.segment(0, 8)); break;
  }
  return party.next_request().status;
}

TEST_CASE("an access to shared pages that a free cuts off fails", "[shared-pages]") {
  using enum Access;
  const Access kind = GENERATE(ShortWrite, GatheredWrite, Atomic, Read);
  const bool disconnects_first = GENERATE(false, true);
  CAPTURE(kind, disconnects_first);
  Child child([=](const Line& line) {
    const Party party(line, Role::Server);
    const auto target = line.hear<client::RemoteBuffer>();
    expect(access(party, target, kind) == DAT_DTO_SUCCESS, "the first access works");
    stop_at_next_access(kTargetSize);
    line.tell(access(party, target, kind));
  });
  const Party party(child.line(), Role::Client);
  const client::Pages pages(kTargetSize);
  std::optional<client::Region> region(
      std::in_place, party.adapter, std::span(pages.start(), kTargetSize), client::kAtomicAccess);
  // It must not keep the pages shared.
  const client::Region overlap(party.adapter, {pages.start() + kTargetSize - 8, 8});
  child.line().tell(region->remote());
  child.await_stop();
  if (disconnects_first) {
    REQUIRE(dat_ep_disconnect(party.endpoint.get(), DAT_CLOSE_ABRUPT_FLAG) == DAT_SUCCESS);
  }
  region.reset();
  std::memset(pages.start(), 0, kTargetSize);
  child.resume();
  CHECK(child.line().hear<DAT_DTO_COMPLETION_STATUS>() ==
        (disconnects_first ? DAT_DTO_ERR_FLUSHED : DAT_DTO_ERR_REMOTE_ACCESS));
  CHECK(is_zero(pages));
}

}  // namespace
}  // namespace soft_test
