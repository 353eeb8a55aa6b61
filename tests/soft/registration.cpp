// What dat_lmr_create refuses, and what it costs.
#include <fstream>
#include <random>

#include "tests/catch.hpp"
#include "tests/soft/pages.hpp"

namespace soft_test {
namespace {

// Each leaves the provider another way to learn about a mapping.
enum class Host { Current, OldKernel, OldKernelAndManyMappings, NoProc };

void make_many_mappings() {
  constexpr std::size_t kMappings = 20000;
  // Below the program's other mappings, so that the list has them first.
  const std::span pages = map_pages(kMappings * kPage, MAP_PRIVATE, reinterpret_cast<void*>(kMiB));
  for (std::size_t i = 0; i < kMappings; i += 2) mprotect(&pages[i * kPage], kPage, PROT_NONE);
}

void on_each_host(const std::function<void(const client::Adapter&)>& body) {
  const Host host =
      GENERATE(Host::Current, Host::OldKernel, Host::OldKernelAndManyMappings, Host::NoProc);
  CAPTURE(host);
  Child child([&](const Line&) {
    const client::Adapter adapter("soft");
    if (host != Host::Current) act_as_old_kernel();
    if (host == Host::OldKernelAndManyMappings) make_many_mappings();
    if (host == Host::NoProc) {
      expect(forbid_system_calls(Threads::All, {SYS_openat}, ENOENT), "the filter is installed");
    }
    body(adapter);
  });
  CHECK(child.succeeds());
}

bool registers(const client::Adapter& adapter, std::span<std::byte> bytes,
               DAT_MEM_PRIV_FLAGS rights) {
  try {
    const client::Region region(adapter, bytes, rights);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

TEST_CASE("memory registers only with the rights that all of its pages have") {
  on_each_host([](const client::Adapter& adapter) {
    std::mt19937 random(1);
    for (int trial = 0; trial < 12; ++trial) {
      const std::size_t count = 1 + random() % 40;
      const std::span memory = map_pages(count * kPage);
      const std::size_t chosen = trial % 3 == 0 ? 0 : trial % 3 == 1 ? count - 1 : random() % count;
      std::byte* const page = &memory[chosen * kPage];
      // It has one byte of its last page.
      const std::span bytes = memory.first(memory.size() - kPage + 1);
      madvise(&memory[random() % count * kPage], kPage, MADV_DONTDUMP);  // splits the mapping

      mprotect(page, kPage, PROT_READ);
      expect(registers(adapter, bytes, DAT_MEM_PRIV_REMOTE_READ_FLAG), "it registers for reads");
      expect(!registers(adapter, bytes, DAT_MEM_PRIV_REMOTE_WRITE_FLAG), "no remote writes");
      expect(!registers(adapter, bytes, DAT_MEM_PRIV_LOCAL_WRITE_FLAG), "no local writes");
      mprotect(page, kPage, PROT_NONE);
      expect(!registers(adapter, bytes, DAT_MEM_PRIV_REMOTE_READ_FLAG), "no reads either");
      mprotect(page, kPage, PROT_READ | PROT_WRITE);
      expect(registers(adapter, bytes, DAT_MEM_PRIV_ALL_FLAG), "writable memory registers");
      munmap(page, kPage);
      expect(!registers(adapter, bytes, DAT_MEM_PRIV_REMOTE_READ_FLAG), "a hole is refused");
    }
  });
}

TEST_CASE("a mapping registers only up to the end of its file", "[once]") {
  on_each_host([](const client::Adapter& adapter) {
    const support::Descriptor file(memfd_create("short", 0));
    support::checked(ftruncate(file.get(), static_cast<off_t>(4 * kPage)), "ftruncate");
    auto* const memory = static_cast<std::byte*>(
        mmap(nullptr, 5 * kPage, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0));
    expect(registers(adapter, {memory, 4 * kPage}, DAT_MEM_PRIV_ALL_FLAG), "the file registers");
    expect(!registers(adapter, {memory, 5 * kPage}, DAT_MEM_PRIV_ALL_FLAG), "no more does");
  });
}

TEST_CASE("sparse memory stays sparse while it is registered, and afterwards") {
  const int sharing = GENERATE(MAP_PRIVATE, MAP_SHARED);
  CAPTURE(sharing);
  on_each_host([sharing](const client::Adapter& adapter) {
    constexpr std::size_t kRegions = 4;
    constexpr std::size_t kSize = 64 * kMiB;
    const std::span memory = map_pages(kRegions * kSize, sharing);
    std::vector<std::optional<client::Region>> regions(kRegions);
    for (std::size_t i = 0; i < kRegions; ++i) {
      memory[i * kSize + kSize / 2] = std::byte{7};
      regions[i].emplace(adapter, memory.subspan(i * kSize, kSize));
    }
    expect(resident_pages(memory) <= 3 * kRegions, "registering faults next to nothing in");
    regions.clear();
    expect(resident_pages(memory) <= 3 * kRegions, "nor does freeing");
    for (std::size_t i = 0; i < kRegions; ++i) {
      expect(memory[i * kSize + kSize / 2] == std::byte{7}, "what was stored is still there");
    }
  });
}

std::size_t bytes_read() {
  std::string label;
  std::size_t bytes = 0;
  std::ifstream("/proc/self/io") >> label >> bytes;
  return bytes;
}

TEST_CASE("a registration does not read the whole of a long list of mappings", "[once]") {
  REQUIRE(bytes_read() != 0);
  Child child([](const Line&) {
    const client::Adapter adapter("soft");
    act_as_old_kernel();
    make_many_mappings();
    const std::size_t before = bytes_read();
    const client::Region region(adapter, map_pages(4 * kPage));
    expect(bytes_read() - before < 64 * 1024, "it reads little of a list of 1 MB");
  });
  CHECK(child.succeeds());
}

}  // namespace
}  // namespace soft_test
