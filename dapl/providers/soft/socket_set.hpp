// The data sockets of a group, as one source of work. Idle ones cost a poll nothing.
// Everything here needs the group's lock.
#pragma once

#include <cstdint>
#include <memory>

#include "dapl/providers/soft/progress.hpp"

namespace dapl::soft {

class SocketHandler {
 public:
  // Does a burst of work, and returns whether there was any. `events` holds EPOLL* bits, which are
  // level-triggered, or 0 after defer(). EPOLLIN and EPOLLOUT may be guesses: the socket that had
  // work last is tried without asking the kernel first. If there was work, it may destroy its own
  // SocketWatch, but no other.
  virtual bool on_ready(std::uint32_t events) = 0;
  // See SocketWatch::set_alarm(). It touches no SocketWatch.
  virtual void on_alarm() {}

 protected:
  ~SocketHandler() = default;
};

class SocketSet;
struct SocketTag;
struct WaitingTag;
struct AlarmTag;

// Like support::Watch, but the handler runs on whichever thread makes progress.
// Destroy it before closing `fd`.
class SocketWatch : public TaggedHook<SocketTag>,
                    public TaggedHook<WaitingTag>,
                    public TaggedHook<AlarmTag> {
 public:
  SocketWatch(SocketSet& set, int fd, std::uint32_t events, SocketHandler& handler);
  ~SocketWatch();
  SocketWatch(const SocketWatch&) = delete;
  SocketWatch& operator=(const SocketWatch&) = delete;

  // Free if nothing changes. EPOLLERR and EPOLLHUP are always reported.
  void modify(std::uint32_t events);
  // Asks for one on_ready(0): at the program's next poll that finds its queue empty, or from the
  // service thread. With Progress::leased() that makes no system call, but may take 4 ms. exit()
  // waits for it. A call with events that were left over from a burst may come in its place.
  void defer();
  // The same, but it leaves the service thread asleep. Without a lease, the caller sees to it that
  // the work is done although no poll may come.
  void defer_to_poll();
  // exit() also waits while this is set, for work that a timer will do.
  void delay_exit(bool delays);

  // Asks for one on_alarm(), from the first poll after `time` that finds no work. It costs no
  // system call, and does not come if nobody polls. It replaces an earlier alarm.
  void set_alarm(support::Clock::time_point time);
  void cancel_alarm() { TaggedHook<AlarmTag>::unlink(); }
  bool has_alarm() const { return TaggedHook<AlarmTag>::is_linked(); }

 private:
  friend SocketSet;
  SocketSet* set_;
  int fd_;
  std::uint32_t events_;
  std::uint32_t reported_ = 0;  // by the kernel, and not yet to the handler
  SocketHandler& handler_;
  support::Clock::time_point alarm_{};
  bool delays_exit_ = false;
  bool awaits_poll_ = false;  // it may be in line without the service thread knowing
};

// It has an epoll descriptor only once there are two sockets: a program may have a group for each
// connection. The service thread watches that descriptor, or else the lone socket.
class SocketSet final : public Source {
 public:
  SocketSet(const support::Strand& group, Progress& progress);

  bool empty() const { return watches_.empty(); }
  // When a post on any of them last ended, of those that looked at the clock.
  support::Clock::time_point last_post() const { return last_post_; }
  void note_post(support::Clock::time_point end) { last_post_ = end; }
  // Both are for a merge, with both groups' locks.
  void move_to(const support::Strand& group, Progress& progress);
  // This has a socket. If it throws, each set keeps its own.
  void absorb(SocketSet& other);

  bool poll() override;
  void arm() override;
  void disarm() override;

 private:
  friend SocketWatch;

  void add(SocketWatch& watch);
  void remove(SocketWatch& watch);
  void open_epoll();
  int control(int operation, SocketWatch& watch);
  bool update_service_watch();

  bool poll_lone(SocketWatch& watch);
  bool poll_several();
  bool can_stand_aside(const SocketWatch& watch) const;
  bool guess();
  bool take_back();
  void put_in_line(SocketWatch& watch);
  void count_if_waiting();
  bool run_waiting();
  bool run_ready();
  void ring_alarms();

  std::atomic<support::Lock*> lock_;
  support::Strand strand_;
  Progress* progress_;
  TaggedList<SocketWatch, SocketTag> watches_;
  TaggedList<SocketWatch, WaitingTag> waiting_;  // deferred, or left over from a burst
  std::atomic<int>& waiting_count_;              // for exit()
  unsigned exit_delays_ = 0;
  bool counted_ = false;
  bool polling_ = false;  // a handler may be under way that exit() must wait for
  TaggedList<SocketWatch, AlarmTag> alarms_;
  support::Clock::time_point first_alarm_{};  // none is earlier
  support::Clock::time_point last_post_{};
  support::Descriptor epoll_;
  std::unique_ptr<support::Watch> service_watch_;
  std::uint32_t service_events_ = 0;  // 0 while that is suspended
  bool armed_ = true;
  SocketWatch* latest_ = nullptr;  // the only one that had work when the kernel was last asked
  SocketWatch* aside_ = nullptr;   // not in the epoll set, until a poll() takes it back
  unsigned guesses_ = 0;
  unsigned hits_ = 0;
};

}  // namespace dapl::soft
