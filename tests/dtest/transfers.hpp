// dtest's data connection and the transfers on it. Both sides make the same calls.
#pragma once

#include <cstdint>

#include "tests/dtest/plan.hpp"
#include "tools/common/meeting.hpp"

namespace dtest {

class Transfers {
 public:
  Transfers(client::Meeting& meeting, const Plan& plan, client::Wait wait, bool verbose);

  void connect(client::Timeout accept_delay);
  void run();
  void disconnect();

 private:
  enum class Stream { Write, Read };

  void stream(Stream kind);
  void post_round(Stream kind, std::uint64_t first, std::size_t slots);
  void message_ping_pong();
  void write_ping_pong(std::size_t size);
  void await_write(std::size_t size, std::uint64_t round);

  // A message each way. When it returns, the peer's earlier writes have been placed.
  void synchronise();
  void send_message();
  void receive_message();
  void post_receive(std::uint64_t number);

  client::Meeting& meeting_;
  Plan plan_;
  bool verbose_;
  // These tell one direction's data from the other's.
  std::uint64_t me_;
  std::uint64_t peer_;
  // A stream moves this many buffers in a round, then they are checked.
  std::size_t slots_;
  int depth_;
  client::Buffer source_;
  client::Buffer sink_;
  client::Buffer messages_;
  client::EventQueue receives_;
  client::EventQueue requests_;
  client::Endpoint endpoint_;
  client::RemoteBuffer peer_source_;
  client::RemoteBuffer peer_sink_;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
};

}  // namespace dtest
