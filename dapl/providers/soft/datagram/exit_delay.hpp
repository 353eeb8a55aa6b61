// Has exit() wait for datagrams whose sends have completed. On a device they would have left.
#pragma once

namespace dapl::soft::datagram {

class ExitDelay {
 public:
  ExitDelay();
  ~ExitDelay() { set(false); }
  ExitDelay(const ExitDelay&) = delete;
  ExitDelay& operator=(const ExitDelay&) = delete;

  void set(bool delays);

  // Meanwhile a hub takes no new datagrams, or a thread that goes on sending would prolong it.
  static bool is_waiting();
  // A hub has had its lock. A signal's handler may call exit() on a thread that holds that.
  static void note_tick();

 private:
  bool delays_ = false;
};

}  // namespace dapl::soft::datagram
