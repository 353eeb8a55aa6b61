// A program that has closed stdin, stdout and stderr, and still reads and prints.
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <optional>

#include "tests/setting.hpp"
#include "tests/stress/stress.hpp"

namespace stress {
namespace {

constexpr int kStandard[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};

// Runs `step` with the three closed, and expects that the program can reach nothing through them.
void with_standard_closed(const std::function<void()>& step, Where where = Where()) {
  struct KeptStderr {
    int fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);
    ~KeptStderr() {
      dup2(fd, STDERR_FILENO);
      close(fd);
    }
  } const kept;
  for (const int fd : kStandard) close(fd);
  step();
  for (const int fd : kStandard) {
    char byte = 0;
    expect(write(fd, &byte, 0) < 0 && errno == EBADF, "a write to fail as if closed", where);
    expect(read(fd, &byte, 0) < 0 && errno == EBADF, "a read to fail as if closed", where);
  }
}

void print_and_log(const Side& side) {
  for (const int fd : kStandard) EXPECT(write(fd, "a message\n", 10) < 0);
  EXPECT(is(dat_pz_free(side.pz), DAT_INVALID_STATE));
}

}  // namespace

TEST_CASE("standard descriptors that were closed before the open stay out of use",
          "[each-provider]") {
  const Setting causes("DAPL_DBG_TYPE", "7");
  Child child([](const Channel&) {
    std::optional<ConnectedPair> pair;
    with_standard_closed([&] {
      pair.emplace();
      print_and_log(pair->client);
      pair->exchange();
    });
  });
  CHECK(child.succeeded());
}

TEST_CASE("standard descriptors that are closed after the open stay out of use",
          "[each-provider]") {
  const Setting causes("DAPL_DBG_TYPE", "7");
  Child child([](const Channel&) {
    Pair pair;
    Side& side = pair.client;
    with_standard_closed([&] { side.requests = side.make_evd(DAT_EVD_DTO_FLAG); });
    with_standard_closed([&] { side.make_cno(); });
    with_standard_closed([&] { side.make_memory(4 * kPage); });
    with_standard_closed([&] { side.listen(side.arrivals); });
    with_standard_closed([&] { side.replace_ep(); });
    with_standard_closed([&] {
      pair.connect();
      print_and_log(side);
      pair.exchange();
    });
    pair.exchange();
  });
  CHECK(child.succeeded());
}

TEST_CASE("a daemon may redirect its standard descriptors after the open", "[each-provider]") {
  Child child([](const Channel&) {
    const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    std::optional<ConnectedPair> pair;
    with_standard_closed([&] { pair.emplace(); });
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO}) EXPECT(dup2(null, fd) == fd);
    pair->exchange();
    pair.reset();
    EXPECT(write(STDOUT_FILENO, "a message\n", 10) == 10);
  });
  CHECK(child.succeeded());
}

}  // namespace stress
