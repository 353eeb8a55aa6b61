// The data sockets of a device, as one source of work. Idle ones cost a poll nothing.
#pragma once

#include <cstdint>

#include "dapl/providers/soft/progress.hpp"

namespace dapl::soft {

class SocketHandler {
 public:
  // Does a burst of work, and returns whether there was any. `events` holds EPOLL* bits, which are
  // level-triggered, or 0 after defer(). EPOLLIN and EPOLLOUT may be guesses: the socket that had
  // work last is tried without asking the kernel first. It may destroy its own SocketWatch, but no
  // other.
  virtual bool on_ready(std::uint32_t events) = 0;

 protected:
  ~SocketHandler() = default;
};

class SocketSet;

// Like support::Watch, but the handler runs on whichever thread makes progress.
// Destroy it before closing `fd`.
class SocketWatch : public support::ListHook {
 public:
  SocketWatch(SocketSet& set, int fd, std::uint32_t events, SocketHandler& handler);
  ~SocketWatch();
  SocketWatch(const SocketWatch&) = delete;
  SocketWatch& operator=(const SocketWatch&) = delete;

  // Free if nothing changes. EPOLLERR and EPOLLHUP are always reported.
  void modify(std::uint32_t events);
  // Asks for one on_ready(0): at the program's next poll that finds its queue empty, or from the
  // service thread. With Progress::leased() that makes no system call, but may take 4 ms. exit()
  // waits for it.
  void defer();

 private:
  friend SocketSet;
  SocketSet& set_;
  int fd_;
  std::uint32_t events_;
  SocketHandler& handler_;
};

class SocketSet final : public Source {
 public:
  SocketSet(support::EventLoop& loop, Progress& progress);

  bool poll() override;
  void arm() override;
  void disarm() override;

 private:
  friend SocketWatch;

  bool can_stand_aside(const SocketWatch& watch) const;
  bool guess();
  bool take_back();
  bool run_deferred();
  bool run_ready();
  int control(int operation, SocketWatch& watch);

  Progress& progress_;
  support::Descriptor epoll_;
  support::Watch service_watch_;
  bool armed_ = true;
  support::List<SocketWatch> deferred_;
  SocketWatch* latest_ = nullptr;  // the only one that had work when the kernel was last asked
  SocketWatch* aside_ = nullptr;   // not in the epoll set, until a poll() takes it back
  unsigned guesses_ = 0;
  unsigned hits_ = 0;
};

}  // namespace dapl::soft
