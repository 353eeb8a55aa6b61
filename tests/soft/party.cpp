#include "tests/soft/party.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <thread>

namespace soft_test {

void expect(bool holds, const char* what) {
  if (!holds) client::fail("not so: {}", what);
}

bool eventually(const std::function<bool()>& holds) {
  const auto deadline = client::Clock::now() + kLimit;
  while (!holds()) {
    if (client::Clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

void Line::write(const void* bytes, std::size_t size) const {
  support::checked(send(socket_.get(), bytes, size, MSG_NOSIGNAL), "telling the other process");
}

void Line::read(void* bytes, std::size_t size) const {
  pollfd ready{.fd = socket_.get(), .events = POLLIN, .revents = 0};
  expect(poll(&ready, 1, static_cast<int>(2 * kLimit.count() / 1000)) == 1 &&
             recv(socket_.get(), bytes, size, 0) == static_cast<ssize_t>(size),
         "the other process answers");
}

Child::Child(const std::function<void(const Line&)>& body) {
  std::array<int, 2> ends{};
  support::checked(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()), "socketpair");
  support::Descriptor parent_end(ends[0]);
  support::Descriptor child_end(ends[1]);
  id_ = support::checked(fork(), "fork");
  if (id_ != 0) {
    line_.emplace(std::move(parent_end));
    return;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  parent_end.reset();
  try {
    body(Line(std::move(child_end)));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "child: %s\n", error.what());
    _exit(1);
  }
  _exit(0);
}

Child::~Child() { kill(); }

void Child::stop() const {
  ::kill(id_, SIGSTOP);
  await_stop();
}

void Child::await_stop() const {
  int status = 0;
  expect(waitpid(id_, &status, WUNTRACED) == id_ && WIFSTOPPED(status), "the child stops");
}

void Child::resume() const { ::kill(id_, SIGCONT); }

void Child::kill() {
  if (id_ == 0) return;
  ::kill(id_, SIGKILL);
  waitpid(std::exchange(id_, 0), nullptr, 0);
}

bool Child::succeeds() {
  int status = 0;
  waitpid(std::exchange(id_, 0), &status, 0);
  return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

client::Listener listen_anywhere(const client::Adapter& adapter) {
  return client::Listener::from(adapter, static_cast<DAT_CONN_QUAL>(10000 + getpid() % 10000));
}

Party::Party(const Line& line, Role role) {
  if (role == Role::Server) {
    const client::Listener listener = listen_anywhere(adapter);
    line.tell(listener.qualifier());
    endpoint.accept(listener.next(kLimit));
  } else {
    endpoint.connect(adapter.address(), line.hear<DAT_CONN_QUAL>());
  }
  line.tell(buffer.remote());
  remote = line.hear<client::RemoteBuffer>();
}

DAT_DTO_COMPLETION_EVENT_DATA Party::next_request() const {
  return client::transfer(requests.next("a request's completion", kLimit));
}

DAT_DTO_COMPLETION_EVENT_DATA Party::next_receive() const {
  return client::transfer(receives.next("a receive's completion", kLimit));
}

DAT_EVENT_NUMBER Party::next_connection_event() const {
  DAT_EP_PARAM parameters{};
  client::check(dat_ep_query(endpoint.get(), DAT_EP_FIELD_ALL, &parameters), "dat_ep_query");
  DAT_EVENT event{};
  DAT_COUNT more = 0;
  client::check(dat_evd_wait(parameters.connect_evd_handle,
                             static_cast<DAT_TIMEOUT>(kLimit.count()), 1, &event, &more),
                "waiting for a connection event");
  return event.event_number;
}

std::vector<std::span<std::byte>> mappings_of(std::string_view name, std::string_view rights) {
  std::vector<std::span<std::byte>> found;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find(name) == std::string::npos || line.find(rights) == std::string::npos) continue;
    char* rest = line.data();
    const std::uintptr_t begin = std::strtoull(rest, &rest, 16);
    found.emplace_back(reinterpret_cast<std::byte*>(begin),
                       std::strtoull(rest + 1, nullptr, 16) - begin);
  }
  return found;
}

void await_byte(const std::byte* place, std::byte value) {
  const auto* byte = reinterpret_cast<const unsigned char*>(place);
  expect(client::spin_until(
             [&] { return std::byte{__atomic_load_n(byte, __ATOMIC_ACQUIRE)} == value; }, kLimit),
         "the last byte lands");
}

}  // namespace soft_test
