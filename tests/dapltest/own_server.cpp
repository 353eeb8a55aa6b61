#include "tests/dapltest/own_server.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "tests/dapltest/server.hpp"
#include "tools/common/program.hpp"

namespace dapltest {
namespace {

void serve_parent(const Command& command, const support::Descriptor& ready) {
  support::checked(prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");
  // The parent reports each test's results and failures.
  if (command.debug == 0 && !std::freopen("/dev/null", "w", stdout))
    support::throw_errno("freopen");
  const client::Adapter adapter(command.adapter_name, client::Reach::ThisHost);
  client::Listener listener = command.port ? client::Listener(adapter, *command.port)
                                           : client::Listener::from(adapter, kDefaultPort);
  const auto port = static_cast<std::uint16_t>(listener.qualifier());
  Server server(adapter, std::move(listener), command.debug);
  support::checked(write(ready.get(), &port, sizeof port), "write");
  server.serve();
}

}  // namespace

OwnServer::OwnServer(const Command& command) {
  int ends[2];
  support::checked(pipe2(ends, O_CLOEXEC), "pipe2");
  const support::Descriptor reading(ends[0]);
  support::Descriptor writing(ends[1]);
  child_ = support::checked(fork(), "fork");
  if (child_ == 0) {
    _exit(client::run_program("dapltest server", [&] { serve_parent(command, writing); }));
  }
  writing.reset();
  if (read(reading.get(), &port_, sizeof port_) != sizeof port_) {
    wait();
    client::fail("the suite's server did not start");
  }
}

OwnServer::~OwnServer() {
  if (child_ == 0) return;
  kill(child_, SIGKILL);
  wait();
}

bool OwnServer::wait() {
  int status = 0;
  return waitpid(std::exchange(child_, 0), &status, 0) > 0 && status == 0;
}

}  // namespace dapltest
