#include "tests/datagram/crowd.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

namespace datagram_tests {
namespace {

// A large crowd needs longer than the usual patience, on few CPUs.
DAT_EVENT await_event(DAT_EVD_HANDLE evd) {
  DAT_EVENT event{};
  DAT_COUNT more = 0;
  OK(dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &more));
  return event;
}

}  // namespace

void limit_descriptors(rlim_t count) {
  const rlimit limit{count, count};
  EXPECT(setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

Crowd::Crowd(std::size_t size, bool calls, std::uint64_t burst) : members_(size) {
  EXPECT(pipe(up_.data()) == 0 && pipe(down_.data()) == 0);
  for (pid_t& member : members_) {
    member = fork();
    EXPECT(member >= 0);
    if (member != 0) continue;
    try {
      run_member(calls, burst);
    } catch (const std::exception& failure) {
      std::fprintf(stderr, "in a member of the crowd: %s\n", failure.what());
      _exit(1);
    }
    _exit(0);
  }
}

std::vector<Destination> Crowd::introduce(const Destination& centre) const {
  std::vector<Destination> points(members_.size());
  for (Destination& each : points) EXPECT(read(up_[0], &each, sizeof each) == sizeof each);
  for (std::size_t count = 0; count < members_.size(); ++count) {
    EXPECT(write(down_[1], &centre, sizeof centre) == sizeof centre);
  }
  return points;
}

void Crowd::stop() const {
  for (const pid_t member : members_) {
    EXPECT(kill(member, SIGSTOP) == 0 && waitpid(member, nullptr, WUNTRACED) == member);
  }
}

void Crowd::resume() const {
  for (const pid_t member : members_) EXPECT(kill(member, SIGCONT) == 0);
}

void Crowd::expect_success() const {
  for (const pid_t member : members_) {
    int status = 0;
    EXPECT(waitpid(member, &status, 0) == member && status == 0);
  }
}

void Crowd::run_member(bool calls, std::uint64_t burst) const {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (const char* network = std::getenv("CROWD_NETWORK")) {
    const int fd = open(network, O_RDONLY);
    EXPECT(setns(fd, CLONE_NEWNET) == 0 && close(fd) == 0);
  }
  Station station(kQueueDepth, sizeof(std::uint64_t));
  station.post_receives(kQueueDepth);
  Destination point = calls ? Destination{} : station.listen(station.arrivals).destination;
  EXPECT(write(up_[1], &point, sizeof point) == sizeof point);
  EXPECT(read(down_[0], &point, sizeof point) == sizeof point);
  OK(calls ? start_connect(station.ep, point, {}, DAT_TIMEOUT_INFINITE)
           : accept(await_event(station.arrivals).event_data.cr_arrival_event_data.cr_handle,
                    station.ep));
  const DAT_IB_ADDR_HANDLE to_centre = extension_of(await_event(station.connections)).remote_ah;
  for (;;) {
    const Completion got = await_event(station.receives).event_data.dto_completion_event_data;
    const std::uint64_t number = station.inbox.word(got.user_cookie.as_64 + kRouteHeader);
    if (number == kFarewell) return;
    for (std::uint64_t part = 0; part < burst; ++part) station.post(to_centre, number + part);
  }
}

}  // namespace datagram_tests
