// Running out of something gives an error, and service resumes afterwards.
#include <linux/capability.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "tests/stress/stress.hpp"

namespace stress {
namespace {

class SoftLimit {
 public:
  SoftLimit(decltype(RLIMIT_AS) resource, rlim_t value) : resource_(resource) {
    EXPECT(getrlimit(resource, &previous_) == 0);
    const rlimit lowered{value, previous_.rlim_max};
    EXPECT(setrlimit(resource, &lowered) == 0);
  }
  ~SoftLimit() { setrlimit(resource_, &previous_); }

 private:
  decltype(RLIMIT_AS) resource_;
  rlimit previous_{};
};

// Takes every descriptor but `spare`.
class DescriptorHog {
 public:
  explicit DescriptorHog(int spare) {
    for (int fd = 0; (fd = dup(STDERR_FILENO)) >= 0;) taken_.push_back(fd);
    for (; spare > 0; --spare) release_one();
  }
  ~DescriptorHog() {
    while (!taken_.empty()) release_one();
  }

 private:
  void release_one() {
    close(taken_.back());
    taken_.pop_back();
  }

  SoftLimit limit_{RLIMIT_NOFILE, 256};
  std::vector<int> taken_;
};

// True, and reported, if the build cannot run without a free descriptor.
bool needs_descriptors() {
  const bool needs = std::string_view(SANITIZERS).find("undefined") != std::string_view::npos;
  if (needs) skip("UndefinedBehaviorSanitizer opens a pipe to check an object's type");
  return needs;
}

}  // namespace

TEST_CASE("an open without descriptors is refused and leaks none", "[exhaustion]") {
  if (needs_descriptors()) return;
  { const Adapter loads_the_provider; }
  const Usage before;
  DAT_RETURN code = DAT_ABORT;
  for (int spare = 0; code != DAT_SUCCESS; ++spare) {
    REQUIRE(spare < 32);
    const DescriptorHog hog(spare);
    DAT_EVD_HANDLE async = nullptr;
    DAT_IA_HANDLE ia = nullptr;
    code = dat_ia_open(ia_name(), 8, &async, &ia);
    if (!is(code, DAT_INSUFFICIENT_RESOURCES)) OK(code);
    if (code == DAT_SUCCESS) OK(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG));
  }
  expect_flat(before, 1 << 20);
}

TEST_CASE("a connection without descriptors fails, and the next one works", "[exhaustion]") {
  if (needs_descriptors()) return;
  bool connected = false;
  for (int spare = 0; !connected; ++spare) {
    CAPTURE(spare);
    REQUIRE(spare < 32);
    Pair pair;
    {
      const DescriptorHog hog(spare);
      connected = try_to_connect(pair);
    }
    expect_service(pair);
  }
}

TEST_CASE("creating objects without memory is refused, and traffic goes on",
          "[exhaustion][limits-memory]") {
  if (kSanitized) return skip("a sanitizer ends the program when it runs out of address space");
  Child child([](const Channel&) {
    ConnectedPair pair;
    pair.exchange();
    const Side& side = pair.client;
    const DAT_EP_ATTR attr = attributes(std::min(side.limits.max_dto_per_ep, 8192));
    std::vector<DAT_EP_HANDLE> made;
    made.reserve(side.limits.max_eps);
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const SoftLimit limit(RLIMIT_AS, pages * kPage + (16 << 20));
    DAT_RETURN code = DAT_SUCCESS;
    for (DAT_EP_HANDLE ep = nullptr;
         (code = dat_ep_create(side.ia, side.pz, side.receives, side.requests, side.connections,
                               &attr, &ep)) == DAT_SUCCESS;) {
      made.push_back(ep);
    }
    EXPECT(is(code, DAT_INSUFFICIENT_RESOURCES));
    pair.exchange();
    for (DAT_EP_HANDLE ep : made) OK(dat_ep_free(ep));
    pair.connect(pair.client.make_ep(), pair.server.make_ep());
  });
  CHECK(child.succeeded());
}

TEST_CASE("registering beyond the locked-memory limit says how to raise it", "[exhaustion]") {
  Child child([](const Channel&) {
    drop_capability(CAP_IPC_LOCK);
    const SoftLimit limit(RLIMIT_MEMLOCK, 1 << 20);
    ConnectedPair pair;
    Side& side = pair.client;
    const Memory pages = side.allocate(2 << 20);
    DAT_RETURN code = DAT_SUCCESS;
    const std::string message = output_of(STDERR_FILENO, [&] {
      DAT_LMR_HANDLE lmr = nullptr;
      code = dat_lmr_create(side.ia, DAT_MEM_TYPE_VIRTUAL, {.for_va = pages.bytes}, pages.size,
                            side.pz, kAllRights, DAT_VA_TYPE_VA, &lmr, nullptr, nullptr, nullptr,
                            nullptr);
    });
    if (side.is_software()) return OK(code);  // it locks nothing
    EXPECT(is(code, DAT_INSUFFICIENT_RESOURCES));
    EXPECT(message.find("ulimit -l") != std::string::npos);
    side.make_memory(kPage);
    pair.exchange();
  });
  CHECK(child.succeeded());
}

TEST_CASE_METHOD(Pair, "a flood of requests is refused beyond the backlog", "[exhaustion]") {
  server.arrivals = server.make_evd(DAT_EVD_CR_FLAG, 4);
  listener = server.listen(server.arrivals);
  const int flood = client.is_software() ? 200 : 30;
  client.connections = client.make_evd(DAT_EVD_CONNECTION_FLAG, flood);
  repeat(1, 1, [&](int) {
    std::vector<DAT_EP_HANDLE> endpoints(flood);
    for (DAT_EP_HANDLE& ep : endpoints)
      OK(start_connect(ep = client.make_ep(), listener.destination));
    for (int i = 4; i < flood; ++i) {
      expect_event(client.connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    }
    for (int i = 0; i < 4; ++i) {
      OK(reject(expect_request(server.arrivals)));
      expect_event(client.connections, DAT_CONNECTION_EVENT_PEER_REJECTED);
    }
    for (DAT_EP_HANDLE ep : endpoints) OK(dat_ep_free(ep));
  });
  connect(client.make_ep(), server.ep);
}

TEST_CASE_METHOD(ConnectedPair, "a program that never reaps is refused before anything is lost",
                 "[exhaustion]") {
  const auto write = [this](std::uint64_t cookie) {
    return post_write(client.ep, client.memory.local(0, 8), server.memory.remote(0, 8), cookie);
  };
  for (const bool disconnected : {false, true}) {
    if (disconnected) disconnect();
    std::uint64_t posts = 0;
    for (int refusals = 0; refusals < 20 && posts < 10'000;) {
      const DAT_RETURN code = write(posts);
      if (code == DAT_SUCCESS) {
        ++posts;
        continue;
      }
      EXPECT(is(code, DAT_INSUFFICIENT_RESOURCES));
      ++refusals;
      dawdle(2000);
    }
    for (std::uint64_t i = 0; i < posts; ++i) expect_completion(client.requests, i);
    expect_empty(client.async);
  }
}

}  // namespace stress
