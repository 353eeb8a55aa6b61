// Users without privileges.
#include <sys/resource.h>
#include <sys/socket.h>

#include <vector>

#include "support/descriptor.hpp"
#include "tests/verbs/managers/cases.hpp"

namespace manager_cases {
namespace {

constexpr uid_t kOneUser = 65534, kAnotherUser = 65533;

// With a distribution's default limits.
void become(uid_t user) {
  const rlimit descriptors{1024, 1024}, locked_memory{8 << 20, 8 << 20};
  EXPECT(setrlimit(RLIMIT_NOFILE, &descriptors) == 0);
  EXPECT(setrlimit(RLIMIT_MEMLOCK, &locked_memory) == 0);
  EXPECT(setgid(user) == 0 && setuid(user) == 0);
}

// The build folder may lie where only its owner can go.
struct LoadedProvider {
  LoadedProvider() { const Adapter opened_once; }
};

bool can_listen(in_addr_t address, unsigned port) {
  sockaddr_in name{};
  name.sin_family = AF_INET;
  name.sin_addr.s_addr = address;
  name.sin_port = htons(static_cast<std::uint16_t>(port));
  const support::Descriptor door(socket(AF_INET, SOCK_STREAM, 0));
  const int on = 1;
  for (const int option : {SO_REUSEADDR, SO_REUSEPORT}) {
    EXPECT(setsockopt(door.get(), SOL_SOCKET, option, &on, sizeof on) == 0);
  }
  return bind(door.get(), reinterpret_cast<sockaddr*>(&name), sizeof name) == 0 &&
         listen(door.get(), 1) == 0;
}

TEST_CASE_METHOD(LoadedProvider, "an ordinary user makes a rank's 96 connections at once",
                 EVERY_IA) {
  constexpr int kPeers = 96;
  Child user([](const Channel&) {
    become(kOneUser);
    Pair pair;
    Side &client = pair.client, &server = pair.server;
    client.connections = client.make_evd(DAT_EVD_CONNECTION_FLAG, kPeers);
    server.connections = server.make_evd(DAT_EVD_CONNECTION_FLAG, kPeers);
    server.arrivals = server.make_evd(DAT_EVD_CR_FLAG, kPeers);
    const Destination where = server.listen(server.arrivals).destination;
    std::vector<DAT_EP_HANDLE> active, passive;
    for (int i = 0; i < kPeers; ++i) {
      active.push_back(client.make_ep(attributes(2)));
      passive.push_back(server.make_ep(attributes(2)));
    }
    for (int i = 0; i < kPeers; ++i) OK(start_connect(active[i], where, std::to_string(100 + i)));
    for (int i = 0; i < kPeers; ++i) {
      DAT_CR_HANDLE cr = expect_request(server.arrivals);
      DAT_CR_PARAM request{};
      OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &request));
      const std::string number(static_cast<const char*>(request.private_data), 3);
      OK(accept(cr, passive.at(std::stoul(number) - 100)));
    }
    for (int i = 0; i < kPeers; ++i) {
      expect_event(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
      expect_event(server.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    }
    for (int i = 0; i < kPeers; ++i) deliver(client, active[i], server, passive[i]);
  });
  CHECK(user.succeeded());
}

TEST_CASE_METHOD(LoadedProvider, "another user gets none of a listener's requests", EVERY_IA) {
  Child owner([](const Channel& parent) {
    become(kOneUser);
    Pair pair;
    parent.tell(pair.listener.destination);
    parent.await();
    pair.connect();
    pair.exchange();
  });
  const auto where = owner.hear<Destination>();
  Child other([=](const Channel& parent) {
    become(kAnotherUser);
    const Side side;
    DAT_PSP_HANDLE psp = nullptr;
    const DAT_RETURN code =
        dat_psp_create(side.ia, where.qualifier, side.arrivals, DAT_PSP_CONSUMER_FLAG, &psp);
    // A qualifier of ucm belongs to one IA.
    EXPECT(is(code, side.is_provider("UCM") ? DAT_SUCCESS : DAT_CONN_QUAL_IN_USE));
    if (side.is_provider("SCM") || side.is_iwarp_device()) {
      const auto port =
          static_cast<unsigned>(where.qualifier) + (side.is_iwarp_device() ? 0 : 1000);
      const in_addr_t own =
          reinterpret_cast<sockaddr_in*>(side.limits.ia_address_ptr)->sin_addr.s_addr;
      EXPECT(!can_listen(own, port) && !can_listen(INADDR_ANY, port));
      EXPECT(can_listen(own, 0));
    }
    parent.signal();
    parent.await();
    expect_empty(side.arrivals);
  });
  other.await();
  owner.signal();
  CHECK(owner.succeeded());
  other.signal();
  CHECK(other.succeeded());
}

}  // namespace
}  // namespace manager_cases
