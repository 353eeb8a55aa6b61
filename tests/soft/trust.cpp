// A peer that does more with the shared memory than the library would.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <filesystem>

#include "dapl/providers/soft/shm/layout.hpp"
#include "tests/catch.hpp"
#include "tests/setting.hpp"
#include "tests/soft/party.hpp"

namespace soft_test {
namespace {

namespace shm = dapl::soft::shm;

std::vector<std::filesystem::path> descriptors_of(std::string_view name) {
  std::vector<std::filesystem::path> found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    if (std::filesystem::read_symlink(entry).string().find(name) != std::string::npos) {
      found.push_back(entry);
    }
  }
  return found;
}

template <typename Layout>
Layout& find_shared() {
  // Neighbours in the file may have become one mapping, with the session's part first.
  for (const std::span<std::byte> mapping : mappings_of("dapl-session")) {
    if (mapping.size() == sizeof(Layout)) return *reinterpret_cast<Layout*>(mapping.data());
    if (mapping.size() != sizeof(shm::SessionMemory) + sizeof(shm::ConnectionMemory)) continue;
    const bool first = std::is_same_v<Layout, shm::SessionMemory>;
    return *reinterpret_cast<Layout*>(mapping.data() + (first ? 0 : sizeof(shm::SessionMemory)));
  }
  client::fail("no such shared memory");
}

void wait_as_server(const Line& line) {
  const Party party(line, Role::Server);
  line.meet();
}

TEST_CASE("no holder of a key table can change it", "[once][new-kernel]") {
  Child child(wait_as_server);
  const Party party(child.line(), Role::Client);
  const auto views = mappings_of("dapl-keys", "r--s");
  REQUIRE(views.size() == 1);
  CHECK(madvise(views[0].data(), views[0].size(), MADV_REMOVE) != 0);
  CHECK(mprotect(views[0].data(), views[0].size(), PROT_READ | PROT_WRITE) != 0);

  // What this process has here is what it sends to its peers.
  const support::Descriptor reopened(open(descriptors_of("dapl-keys").at(0).c_str(), O_RDWR));
  REQUIRE(reopened);
  constexpr off_t kUnused = kMiB;
  CHECK(mmap(nullptr, 1, PROT_WRITE, MAP_SHARED, reopened.get(), 0) == MAP_FAILED);
  CHECK(pwrite(reopened.get(), "", 1, kUnused) < 0);
  CHECK(fallocate(reopened.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, kUnused, 1) != 0);
  CHECK(ftruncate(reopened.get(), kUnused) != 0);
  child.line().meet();
  CHECK(child.succeeds());
}

TEST_CASE("a peer maps only the used part of the key table, and follows its growth", "[one-copy]") {
  Child child([](const Line& line) {
    const Party party(line, Role::Server);
    line.meet();
    std::deque<client::Region> regions;
    for (std::size_t i = 0; i < 1000; ++i)
      regions.emplace_back(party.adapter, party.buffer.bytes(i, 1));
    for (const client::Region& region : regions) line.tell(region.remote());
    line.meet();
  });
  const Party party(child.line(), Role::Client);
  party.endpoint.write(party.buffer.segment(0, 1), party.remote.segment(0, 1));
  party.requests.complete("a write", kLimit);
  child.line().meet();
  std::vector<client::RemoteBuffer> targets(1000);
  for (auto& target : targets) target = child.line().hear<client::RemoteBuffer>();
  child.stop();
  for (const auto& target : targets) {
    party.endpoint.read(party.buffer.segment(0, 1), target.segment(0, 1));
    party.requests.complete("a read from a stopped peer", kLimit);
  }
  CHECK(mappings_of("dapl-keys", "r--s").at(0).size() < kMiB);
}

TEST_CASE("a peer gets neither keys nor pages until it is accepted", "[shared-pages]") {
  Child child([](const Line& line) {
    Party party;
    const client::Listener listener = listen_anywhere(party.adapter);
    line.tell(listener.qualifier());
    party.endpoint.accept(listener.next(kLimit));
    line.meet();
  });
  // It leaves one request unanswered, which keeps the session.
  Child doorman([](const Line& line) {
    const Party party;
    const client::Listener listener = listen_anywhere(party.adapter);
    line.tell(listener.qualifier());
    listener.next(kLimit);
    listener.next(kLimit).reject();
    line.meet();
  });
  Party party;
  support::SocketAddress address = party.adapter.address();
  const auto closed = doorman.line().hear<DAT_CONN_QUAL>();
  client::Endpoint unanswered(party.adapter, party.receives, party.requests);
  client::check(dat_ep_connect(unanswered.get(), address.get(), closed, DAT_TIMEOUT_INFINITE, 0,
                               nullptr, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
                "dat_ep_connect");
  client::Endpoint rejected(party.adapter, party.receives, party.requests);
  CHECK_THROWS_AS(rejected.connect(address, closed), client::ConnectError);
  CHECK(mappings_of("dapl-keys", "r--s").empty());
  CHECK(descriptors_of("dapl-pages").size() == 1);  // its own

  party.endpoint.connect(address, child.line().hear<DAT_CONN_QUAL>());
  CHECK(mappings_of("dapl-keys", "r--s").size() == 1);
  CHECK(descriptors_of("dapl-pages").size() == 2);
}

TEST_CASE("pages are shared only if peers may both read and write them", "[shared-pages]") {
  const client::Adapter adapter("soft");
  const auto moves_pages = [&](DAT_MEM_PRIV_FLAGS rights) {
    const client::Pages pages(kMiB);
    const client::Region region(adapter, {pages.start(), kMiB}, rights);
    return std::ranges::any_of(mappings_of("dapl-pages", "rw-s"), [&](const auto& mapping) {
      return mapping.data() == pages.start();
    });
  };
  CHECK_FALSE(moves_pages(DAT_MEM_PRIV_REMOTE_READ_FLAG));
  CHECK_FALSE(moves_pages(DAT_MEM_PRIV_REMOTE_WRITE_FLAG));
  CHECK(moves_pages(DAT_MEM_PRIV_ALL_FLAG));
}

TEST_CASE("a sender runs no errand that would give away other memory") {
  static constexpr std::byte kSecret{0x5e};
  Child child([](const Line& line) {
    const Party party(line, Role::Server);
    const client::Buffer local(party.adapter, 64, DAT_MEM_PRIV_LOCAL_READ_FLAG);
    std::ranges::fill(local.bytes(0, 64), kSecret);
    party.endpoint.receive(party.buffer.segment(0, 8));
    party.endpoint.send(party.buffer.segment(0, 8));  // it finds no receive, and so stays posted
    line.tell(local.segment(0, 64));
    line.meet();
  });
  const Party party(child.line(), Role::Client);
  const auto secret = child.line().hear<DAT_LMR_TRIPLET>();
  auto& connection = find_shared<shm::ConnectionMemory>();
  const std::byte& loot = connection.streams[shm::kServer].detour[0];
  shm::Errand& errand = connection.sides[shm::kClient].errand;
  errand.size = secret.segment_length;
  errand.source_key = secret.lmr_context;
  errand.source = secret.virtual_address;
  // The file stays, although the connection may end at any moment now.
  const support::Descriptor file(open(descriptors_of("dapl-session").at(0).c_str(), O_RDONLY));
  const auto place = static_cast<off_t>(shm::connection_offset(0)) +
                     (&loot - reinterpret_cast<const std::byte*>(&connection));
  errand.state = shm::ErrandState::Offered;
  party.endpoint.send(party.buffer.segment(0, 8));

  std::byte seen{};
  CHECK(eventually([&] {
    DAT_EP_STATE state{};
    dat_ep_get_status(party.endpoint.get(), &state, nullptr, nullptr);
    return pread(file.get(), &seen, 1, place) == 1 &&
           (seen == kSecret || state == DAT_EP_STATE_DISCONNECTED);
  }));
  CHECK(seen != kSecret);
  child.line().meet();
}

TEST_CASE("a peer that cannot copy cannot hold up dat_lmr_free by claiming to") {
  Child child([](const Line& line) {
    const Setting no_copies("DAPL_SOFT_CMA", "0");
    const Party party(line, Role::Client);
    shm::Copier& copier = find_shared<shm::ConnectionMemory>().sides[shm::kClient].copier;
    copier.thread = gettid();
    copier.target = line.hear<client::RemoteBuffer>().key;
    find_shared<shm::SessionMemory>().sides[shm::kClient].copying[0] = 1;
    line.tell('.');
    for (;;) pause();
  });
  const Party party(child.line(), Role::Server);
  std::optional<client::Buffer> buffer(std::in_place, party.adapter, kMiB);
  child.line().tell(buffer->remote());
  child.line().hear<char>();
  CHECK_NOTHROW(buffer.reset());
}

}  // namespace
}  // namespace soft_test
