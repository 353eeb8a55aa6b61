// An LMR that outlives the use of its memory, as in a registration cache. These hold on every path,
// and only shared pages make them hard.
#include <malloc.h>
#include <pthread.h>
#include <sys/stat.h>

#include <atomic>
#include <deque>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "tests/catch.hpp"
#include "tests/soft/pages.hpp"

namespace soft_test {
namespace {

using Cached = std::optional<client::Region>;

// In a child, since a failure may be a crash.
void on_each_kernel(const std::function<void(const client::Adapter&)>& body) {
  const bool old_kernel = GENERATE(false, true);
  CAPTURE(old_kernel);
  Child child([&](const Line&) {
    if (old_kernel) act_as_old_kernel();
    body(client::Adapter("soft"));
  });
  CHECK(child.succeeds());
}

bool is_filled(std::span<const std::byte> bytes, std::byte value) {
  return bytes[0] == value && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

TEST_CASE("a free loses no store of another thread") {
  on_each_kernel([](const client::Adapter& adapter) {
    for (int trial = 0; trial < 8; ++trial) {
      const std::span memory = map_pages(4 * kMiB);
      const auto counter = [&](std::size_t at) -> auto& {
        return *reinterpret_cast<volatile std::uint64_t*>(&memory[at]);
      };
      Cached region(std::in_place, adapter, memory);
      std::atomic<bool> stop = false;
      std::atomic<std::uint64_t> rounds = 0;
      std::thread writer([&] {
        for (; !stop; ++rounds) {
          for (std::size_t at = 0; at < memory.size(); at += kPage) counter(at) = counter(at) + 1;
        }
      });
      // In some trials it is still touching pages for the first time.
      while (rounds < static_cast<unsigned>(trial % 2)) std::this_thread::yield();
      region.reset();
      stop = true;
      writer.join();
      for (std::size_t at = 0; at < memory.size(); at += kPage) {
        expect(counter(at) == rounds, "every store is there");
      }
      munmap(memory.data(), memory.size());
    }
  });
}

pthread_t start_on(std::span<std::byte> stack, std::function<void()>& body) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack.data(), stack.size());
  const auto run = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_t thread{};
  expect(pthread_create(&thread, &attributes, run, &body) == 0, "the thread starts");
  pthread_attr_destroy(&attributes);
  return thread;
}

bool main_thread_sleeps() {
  std::string status;
  std::getline(std::ifstream("/proc/self/stat"), status);
  return status[status.rfind(')') + 2] == 'S';
}

TEST_CASE("a thread frees the LMR that covers its stack, while another waits to join it") {
  on_each_kernel([](const client::Adapter& adapter) {
    const std::span stack = map_pages(kMiB);
    Cached region(std::in_place, adapter, stack);
    std::function<void()> body = [&] {
      eventually(main_thread_sleeps);
      region.reset();
    };
    alarm(10);
    pthread_join(start_on(stack, body), nullptr);
  });
}

TEST_CASE("a signal handler frees the LMR that covers its stack") {
  on_each_kernel([](const client::Adapter& adapter) {
    static Cached region;
    const std::span memory = map_pages(kMiB);
    region.emplace(adapter, memory);
    const stack_t stack{.ss_sp = memory.data(), .ss_flags = 0, .ss_size = memory.size()};
    struct sigaction action {};
    action.sa_handler = [](int) { region.reset(); };
    action.sa_flags = SA_ONSTACK;
    expect(sigaltstack(&stack, nullptr) == 0 && sigaction(SIGUSR1, &action, nullptr) == 0 &&
               raise(SIGUSR1) == 0 && !region,
           "the handler ran");
  });
}

TEST_CASE("a thread registers the pages that it runs on") {
  on_each_kernel([](const client::Adapter& adapter) {
    const std::span stack = map_pages(kMiB);
    bool registered = false;
    std::function<void()> body = [&] { registered = client::Region(adapter, stack).size() != 0; };
    pthread_join(start_on(stack, body), nullptr);
    expect(registered, "it registers");
  });
}

TEST_CASE("malloc, calloc and realloc stay right under a registration cache") {
  on_each_kernel([](const client::Adapter& adapter) {
    mallopt(M_MMAP_THRESHOLD, 200'000);
    std::mt19937 random(1);
    std::array<std::span<std::byte>, 8> blocks;
    std::array<Cached, 16> cache;
    for (int step = 0; step < 600; ++step) {
      const std::size_t number = random() % blocks.size();
      const auto mark = static_cast<std::byte>(number + 1);
      std::span<std::byte>& block = blocks[number];
      const std::size_t size = 1 + random() % 300'000;
      if (block.empty()) {
        block = {static_cast<std::byte*>(std::calloc(1, size)), size};
        expect(is_filled(block, {}), "calloc gives zeros");
      } else if (random() % 2 == 0) {
        const std::size_t kept = std::min(size, block.size());
        block = {static_cast<std::byte*>(std::realloc(block.data(), size)), size};
        expect(is_filled(block.first(kept), mark), "a block keeps its bytes");
      } else {
        expect(is_filled(block, mark), "a block keeps its bytes");
        std::free(std::exchange(block, {}).data());
        malloc_trim(0);
        continue;
      }
      std::memset(block.data(), static_cast<int>(mark), size);
      // Caches round to pages, and so take in malloc's records and other objects.
      const auto start = reinterpret_cast<std::uintptr_t>(block.data());
      const std::uintptr_t first = start & -kPage;
      const std::uintptr_t end = (start + size + kPage - 1) & -kPage;
      cache[random() % cache.size()].emplace(
          adapter, std::span(reinterpret_cast<std::byte*>(first), end - first));
    }
  });
}

TEST_CASE("a mapping that grows reaches no other region's memory") {
  on_each_kernel([](const client::Adapter& adapter) {
    const std::span small = map_pages(4 * kPage);
    const std::span other = map_pages(4 * kPage);
    Cached region(std::in_place, adapter, small);
    const client::Region next(adapter, other);
    client::Pattern{1}.fill(other);
    void* const moved = mremap(small.data(), small.size(), kMiB, MREMAP_MAYMOVE);
    expect(moved != MAP_FAILED, "it grows");
    const std::span grown(static_cast<std::byte*>(moved), kMiB);
    expect(is_filled(grown, {}), "the new part is zero");
    client::Pattern{2}.fill(grown);
    region.reset();
    client::Pattern{1}.verify(other, "the other region");
    client::Pattern{2}.verify(grown, "the mapping that grew");
    expect(!is_shared(&grown.back()), "all of it is private");
  });
}

TEST_CASE("a forked child has its own copy of registered memory") {
  on_each_kernel([](const client::Adapter& adapter) {
    const std::span memory = map_pages(kMiB);
    client::Pattern{1}.fill(memory);
    Cached region(std::in_place, adapter, memory);
    Child child([&](const Line& line) {
      client::Pattern{2}.fill(memory.first(kMiB / 2));
      line.meet();
      line.meet();
      client::Pattern{2}.verify(memory.first(kMiB / 2), "the child's stores");
      expect(!is_filled(memory.last(kPage), {}), "the parent's stores do not show");
    });
    child.line().meet();
    client::Pattern{1}.verify(memory, "the parent's memory");
    std::memset(memory.data(), 0, kMiB);
    region.reset();
    child.line().meet();
    expect(child.succeeds(), "the child's memory is its own");
  });
}

// Of the file that holds shared pages, or 0.
std::size_t bytes_in_page_file() {
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    struct stat status {};
    if (read_symlink(entry).string().starts_with("/memfd:dapl-pages") &&
        stat(entry.path().c_str(), &status) == 0) {
      return static_cast<std::size_t>(status.st_blocks) * 512;
    }
  }
  return 0;
}

TEST_CASE("memory whose LMR was freed can be zeroed and given back") {
  on_each_kernel([](const client::Adapter& adapter) {
    std::deque<client::Region> others;
    for (int round = 0; round < 3; ++round) {
      const std::span memory = map_pages(kMiB);
      std::memset(memory.data(), 1, kMiB / 2);
      static_cast<void>(client::Region(adapter, memory));
      expect(bytes_in_page_file() == 0, "the free leaves nothing behind, of earlier rounds either");
      madvise(memory.data(), kMiB, MADV_DONTNEED);
      expect(is_filled(memory, {}), "discarded pages read as zeros");
      munmap(memory.data(), kMiB);
      others.emplace_back(adapter, map_pages(kPage));
    }
  });
}

}  // namespace
}  // namespace soft_test
