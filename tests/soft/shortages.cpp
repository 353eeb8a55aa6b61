// Where shared memory cannot be had, on either side, the program sees no failure.
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <array>
#include <deque>
#include <fstream>
#include <thread>

#include "dapl/providers/soft/shm/local_socket.hpp"
#include "tests/catch.hpp"
#include "tests/seccomp.hpp"
#include "tests/soft/party.hpp"

namespace soft_test {
namespace {

enum class Shortage {
  None,
  NoMemfd,
  NoUnixSockets,
  FileSize,
  DescriptorsInFlight,
  Descriptors,
  AddressSpace,
  NoMappings,
};

void limit(decltype(RLIMIT_AS) resource, rlim_t value) {
  rlimit both{};
  getrlimit(resource, &both);
  both.rlim_cur = std::min(value, both.rlim_max);
  support::checked(setrlimit(resource, &both), "setrlimit");
}

rlim_t address_space() {
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * static_cast<rlim_t>(sysconf(_SC_PAGESIZE));
}

// Until the result is destroyed, this process can pass no descriptor.
support::Descriptor use_up_descriptors_in_flight() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const std::array<__user_cap_data_struct, 2> none{};
  support::checked(syscall(SYS_capset, &header, none.data()), "capset");
  limit(RLIMIT_NOFILE, 100);
  std::array<int, 2> ends{};
  support::checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), "socketpair");
  try {
    for (;;) dapl::soft::shm::send_descriptors(ends[0], std::array{STDERR_FILENO, STDERR_FILENO});
  } catch (const std::system_error& error) {
    expect(error.code().value() == ETOOMANYREFS, "the kernel's limit is reached");
  }
  return support::Descriptor(ends[1]);
}

void leave_descriptors(int spare) {
  limit(RLIMIT_NOFILE, 100);
  std::vector<int> taken;
  for (int fd = 0; (fd = dup(STDERR_FILENO)) >= 0;) taken.push_back(fd);
  for (int i = 0; i < spare; ++i) close(taken.at(static_cast<std::size_t>(i)));
}

void before_open(Shortage shortage) {
  static support::Descriptor in_flight;
  switch (shortage) {
    case Shortage::NoMemfd:
      return expect(forbid_system_calls(Threads::All, {SYS_memfd_create}, ENOSYS), "a filter");
    case Shortage::NoUnixSockets:
      return expect(forbid_system_call_with(SYS_socket, 0, AF_UNIX, EACCES), "a filter");
    case Shortage::FileSize: return limit(RLIMIT_FSIZE, kMiB);
    case Shortage::DescriptorsInFlight: in_flight = use_up_descriptors_in_flight(); return;
    default: return;
  }
}

void before_connection(Shortage shortage) {
  switch (shortage) {
    case Shortage::Descriptors: return leave_descriptors(1);
    case Shortage::AddressSpace: return limit(RLIMIT_AS, address_space() + kMiB);
    case Shortage::NoMappings:
      return expect(forbid_system_call_with(SYS_mmap, 3, MAP_SHARED, ENOMEM), "a filter");
    default: return;
  }
}

// The first wait on an EVD takes descriptors.
void wait_once(DAT_EVD_HANDLE evd) {
  DAT_EVENT event;
  DAT_COUNT more = 0;
  dat_evd_wait(evd, 2000, 1, &event, &more);
}

void converse(const Line& line, Role role, Shortage shortage) {
  before_open(shortage);
  Party party;
  DAT_EP_PARAM parameters{};
  client::check(dat_ep_query(party.endpoint.get(), DAT_EP_FIELD_ALL, &parameters), "dat_ep_query");
  for (DAT_EVD_HANDLE evd :
       {parameters.connect_evd_handle, parameters.recv_evd_handle, parameters.request_evd_handle}) {
    wait_once(evd);
  }
  party.endpoint.receive(party.buffer.segment(0, kMiB));
  if (role == Role::Server) {
    const client::Listener listener = listen_anywhere(party.adapter);
    try {
      listener.next(std::chrono::milliseconds(2));
    } catch (const std::exception&) {
      before_connection(shortage);
    }
    line.tell(listener.qualifier());
    const client::Request request = listener.next(kLimit);
    expect(request.private_data.starts_with("hello"), "the private data arrives");
    party.endpoint.accept(request);
  } else {
    before_connection(shortage);
    party.endpoint.connect(party.adapter.address(), line.hear<DAT_CONN_QUAL>(), "hello");
  }
  client::Pattern{1}.fill(party.buffer.bytes(kMiB, kMiB));
  party.endpoint.send(party.buffer.segment(kMiB, kMiB));
  party.requests.complete("a send", kLimit);
  party.receives.complete("a message", kLimit);
  client::Pattern{1}.verify(party.buffer.bytes(0, kMiB), "the message");
  line.meet();
}

TEST_CASE("a connection is made whatever shared memory lacks", "[shortage]") {
  using enum Shortage;
  const Shortage shortage = GENERATE(NoMemfd, NoUnixSockets, FileSize, DescriptorsInFlight,
                                     Descriptors, AddressSpace, NoMappings);
  const Role short_side = GENERATE(Role::Server, Role::Client);
  CAPTURE(shortage, short_side);
  Child child([=](const Line& line) { converse(line, short_side, shortage); });
  converse(child.line(), short_side == Role::Server ? Role::Client : Role::Server, None);
  CHECK(child.succeeds());
}

TEST_CASE("a client waits a moment for descriptors in flight to arrive", "[once]") {
  Child child([](const Line& line) {
    support::Descriptor in_flight = use_up_descriptors_in_flight();
    const Party party;
    support::SocketAddress address = party.adapter.address();
    const auto qualifier = line.hear<DAT_CONN_QUAL>();
    const auto start = client::Clock::now();
    client::check(
        dat_ep_connect(party.endpoint.get(), address.get(), qualifier, DAT_TIMEOUT_INFINITE, 0,
                       nullptr, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
        "dat_ep_connect");
    in_flight.reset();
    limit(RLIMIT_NOFILE, RLIM_INFINITY);  // this user's other processes may have some in flight
    const bool in_time = client::Clock::now() - start < std::chrono::milliseconds(50);
    expect(party.next_connection_event() == DAT_CONNECTION_EVENT_ESTABLISHED, "it connects");
    expect(uses_shared_memory() || !in_time, "through shared memory");
    line.meet();
  });
  Party party;
  const client::Listener listener = listen_anywhere(party.adapter);
  child.line().tell(listener.qualifier());
  party.endpoint.accept(listener.next(kLimit));
  child.line().meet();
  CHECK(child.succeeds());
}

TEST_CASE("a full backlog of the Unix socket fails no connection", "[once]") {
  Party server;
  Party caller;
  const DAT_CONN_QUAL qualifier = listen_anywhere(server.adapter).qualifier();
  const std::string name = dapl::soft::shm::socket_name(
      server.adapter.address().with_port(static_cast<std::uint16_t>(qualifier)));
  const support::Descriptor deaf = dapl::soft::shm::listen_locally(name);
  REQUIRE(listen(deaf.get(), 0) == 0);
  const support::Descriptor waiting = dapl::soft::shm::connect_locally(name);
  REQUIRE_THROWS(dapl::soft::shm::connect_locally(name));

  const client::Listener listener(server.adapter, qualifier);
  const std::jthread acceptor([&] { server.endpoint.accept(listener.next(kLimit)); });
  CHECK_NOTHROW(caller.endpoint.connect(server.adapter.address(), qualifier));
}

// Shared memory alone would need more than either limit, and TCP alone needs less.
TEST_CASE("shared memory leaves TCP enough of a limit to take over", "[once][shortage]") {
  constexpr int kServicePoints = 60;
  const auto resource = GENERATE(RLIMIT_NOFILE, RLIMIT_AS);
  CAPTURE(resource);
  Child child([=](const Line& line) {
    const Party party;
    DAT_EP_PARAM like{};
    client::check(dat_ep_query(party.endpoint.get(), DAT_EP_FIELD_ALL, &like), "dat_ep_query");
    like.ep_attr.max_recv_dtos = like.ep_attr.max_request_dtos = 1;
    limit(resource, resource == RLIMIT_NOFILE ? 170 : address_space() + 60 * kMiB);
    support::SocketAddress address = party.adapter.address();
    for (int i = 0; i < kServicePoints; ++i) {
      DAT_EP_HANDLE ep = nullptr;
      client::check(
          dat_ep_create(like.ia_handle, like.pz_handle, like.recv_evd_handle,
                        like.request_evd_handle, like.connect_evd_handle, &like.ep_attr, &ep),
          "dat_ep_create");
      client::check(
          dat_ep_connect(ep, address.get(), line.hear<DAT_CONN_QUAL>(), DAT_TIMEOUT_INFINITE, 0,
                         nullptr, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
          "dat_ep_connect");
      expect(party.next_connection_event() == DAT_CONNECTION_EVENT_ESTABLISHED, "it connects");
    }
    line.meet();
    _exit(0);
  });
  const Party party;
  std::deque<client::Listener> listeners;
  std::deque<client::Endpoint> endpoints;
  for (int i = 0; i < kServicePoints; ++i) {
    listeners.push_back(listen_anywhere(party.adapter));
    child.line().tell(listeners.back().qualifier());
    endpoints.emplace_back(party.adapter, party.receives, party.requests)
        .accept(listeners.back().next(std::chrono::seconds(10)));
  }
  child.line().meet();
  CHECK(child.succeeds());
}

}  // namespace
}  // namespace soft_test
