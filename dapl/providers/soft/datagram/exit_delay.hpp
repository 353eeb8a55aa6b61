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

 private:
  bool delays_ = false;
};

}  // namespace dapl::soft::datagram
