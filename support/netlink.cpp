#include "support/netlink.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <vector>

#include "support/descriptor.hpp"

namespace support::netlink {

std::string text_at(Bytes bytes) { return {bytes.begin(), std::ranges::find(bytes, '\0')}; }

Bytes after(Bytes bytes, std::size_t size) {
  return bytes.subspan(std::min<std::size_t>(NLMSG_ALIGN(size), bytes.size()));
}

Bytes attribute(Bytes attributes, unsigned type) {
  for (;;) {
    const auto header = value_at<nlattr>(attributes);
    if (header.nla_len < sizeof header || header.nla_len > attributes.size()) return {};
    if ((header.nla_type & ~unsigned{NLA_F_NESTED}) == type) {
      return after(attributes.first(header.nla_len), sizeof header);
    }
    attributes = after(attributes, header.nla_len);
  }
}

// Callers may hold a lock, so neither transfer is a cancellation point.
void exchange(int protocol, Bytes request, const Visitor& visit) {
  const Descriptor kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, protocol));
  if (!kernel ||
      syscall(SYS_sendto, kernel.get(), request.data(), request.size(), 0, nullptr, 0) < 0) {
    return throw_if_shortage("asking about the network");
  }
  // The most that the kernel puts in one datagram of a dump.
  std::vector<char> buffer(32768);
  do {
    const long size = TEMP_FAILURE_RETRY(
        syscall(SYS_recvfrom, kernel.get(), buffer.data(), buffer.size(), 0, nullptr, nullptr));
    if (size < 0) return throw_if_shortage("asking about the network");
    Bytes rest(buffer.data(), static_cast<std::size_t>(size));
    do {
      const auto header = value_at<nlmsghdr>(rest);
      if (header.nlmsg_type < NLMSG_MIN_TYPE || header.nlmsg_len < sizeof header ||
          header.nlmsg_len > rest.size()) {
        return;
      }
      visit(after(rest.first(header.nlmsg_len), sizeof header));
      rest = after(rest, header.nlmsg_len);
    } while (!rest.empty());
  } while ((value_at<nlmsghdr>(request).nlmsg_flags & NLM_F_DUMP) != 0);
}

}  // namespace support::netlink
