// Questions to the kernel over netlink, and the parts of its answers.
#pragma once

#include <linux/netlink.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

namespace support::netlink {

using Bytes = std::span<const char>;
using Visitor = std::function<void(Bytes body)>;

// Zeros stand for what `bytes` lacks.
template <typename Value>
Value value_at(Bytes bytes) {
  Value value{};
  std::copy_n(bytes.begin(), std::min(bytes.size(), sizeof value), reinterpret_cast<char*>(&value));
  return value;
}

std::string text_at(Bytes bytes);
// What follows a header of that size.
Bytes after(Bytes bytes, std::size_t size);
// Empty if there is none of that type.
Bytes attribute(Bytes attributes, unsigned type);

// `request` is a whole message. Throws when memory or descriptors are short, and visits nothing if
// the kernel refuses.
void exchange(int protocol, Bytes request, const Visitor& visit);

// Gives `visit` each message of the answer: a table's rows with NLM_F_DUMP, and otherwise one.
template <typename Body>
void ask(int protocol, std::uint16_t type, int flags, const Body& body, const Visitor& visit) {
  const struct {
    nlmsghdr header;
    Body body;
  } request{{sizeof request, type, static_cast<std::uint16_t>(NLM_F_REQUEST | flags), 0, 0}, body};
  exchange(protocol, {reinterpret_cast<const char*>(&request), sizeof request}, visit);
}

}  // namespace support::netlink
