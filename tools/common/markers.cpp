#include "tools/common/markers.hpp"

#include <unistd.h>

namespace client {

std::string pid() { return std::to_string(getpid()); }

void say_local_address(const support::SocketAddress& address, DAT_CONN_QUAL qualifier) {
  say("{} Local Address {} - {} port {}", pid(),
      address.family() == AF_INET ? "AF_INET" : "AF_INET6", address.host(), qualifier);
}

void say_passed(const char* program, std::string_view verdict) {
  if (Handle::any_free_failed()) fail("a DAT object could not be freed");
  say("{} -- {}: PASSED", verdict, program);
}

}  // namespace client
