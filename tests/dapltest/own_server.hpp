#pragma once

#include <sys/types.h>

#include <cstdint>

#include "tests/dapltest/command.hpp"

namespace dapltest {

// The server that a suite starts for itself, in a child process. Make it before opening an IA.
class OwnServer {
 public:
  // Returns once it listens: on the command's port, or else on the first free one from the default.
  explicit OwnServer(const Command& command);
  OwnServer(const OwnServer&) = delete;
  // Kills it, unless wait() has returned.
  ~OwnServer();

  std::uint16_t port() const { return port_; }
  // After asking it to quit. Returns whether it ended well.
  bool wait();

 private:
  pid_t child_;
  std::uint16_t port_ = 0;
};

}  // namespace dapltest
