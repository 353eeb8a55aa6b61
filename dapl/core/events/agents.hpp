// Calls the proxy agents of an IA's CNOs. They are the program's code and may take any time, so
// they have a thread of their own, from the first one on. Nothing here needs a lock.
#pragma once

#include <dat2/udat.h>

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

namespace dapl {

class Agents {
 public:
  struct Call {
    DAT_CNO_HANDLE cno;
    DAT_OS_WAIT_PROXY_AGENT agent;
    DAT_EVD_HANDLE evd;
  };
  // Empty, or one call with the memory to queue it.
  using Prepared = std::list<Call>;

  ~Agents();

  // Empty for the null agent.
  Prepared prepare(DAT_CNO_HANDLE cno, DAT_OS_WAIT_PROXY_AGENT agent);
  // Empties `prepared`, and does not allocate.
  void call(Prepared& prepared, DAT_EVD_HANDLE evd);
  // Those that have not begun. The program may free their instance data next.
  void cancel(DAT_CNO_HANDLE cno);

  bool is_calling_thread();
  void refuse_calls();
  // After that, with no lock held: waits for a call that has begun.
  void join();

 private:
  void run();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Call> due_;
  bool refusing_ = false;
  std::thread thread_;
};

}  // namespace dapl
