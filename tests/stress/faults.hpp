// Makes one allocation, system call or verbs call of the libraries under test fail. The hooks
// interpose on those functions from this program, so the libraries carry none.
#pragma once

namespace stress {

class Fault {
 public:
  // Lets `skipped` calls pass, on any thread, and fails the next. The libraries must be loaded.
  explicit Fault(long skipped);
  Fault(const Fault&) = delete;
  Fault& operator=(const Fault&) = delete;
  ~Fault();

  // The function that was made to fail, or null so far.
  static const char* victim();
};

}  // namespace stress
