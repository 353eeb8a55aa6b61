// Sockets whose connections are over, kept until the peer has their last bytes. Closing one with
// input unread, or still arriving, would reset it and drop what it had not yet sent.
#pragma once

#include <list>
#include <mutex>

#include "dapl/providers/soft/iwarp/socket.hpp"
#include "dapl/providers/soft/iwarp/writer.hpp"
#include "support/event_loop.hpp"

namespace dapl::soft::iwarp {

// How many may outlast the timeout for peers that do not read. Each holds a descriptor.
inline constexpr std::size_t kOverdueLimit = 64;

class Closer {
 public:
  Closer(support::EventLoop& loop, const SocketOptions& options);
  // Waits a moment for those that are left.
  ~Closer();

  // With any lock. All else runs with the IA's.
  void close(support::Descriptor socket, std::unique_ptr<Tunnel> tunnel, Writer writer);

 private:
  class Closing;
  struct Arrival {
    support::Descriptor socket;
    std::unique_ptr<Tunnel> tunnel;  // the writer's
    Writer writer;
    bool shut;
  };

  void admit_arrivals();

  support::EventLoop& loop_;
  SocketOptions options_;
  std::size_t overdue_ = 0;
  std::list<Closing> closing_;
  std::mutex arrivals_mutex_;
  std::list<Arrival> arrivals_;
  support::Task admit_;
};

}  // namespace dapl::soft::iwarp
