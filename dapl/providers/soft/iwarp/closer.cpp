#include "dapl/providers/soft/iwarp/closer.hpp"

#include <sys/epoll.h>

#include <thread>

#include "dapl/providers/soft/iwarp/socket.hpp"
#include "dapl/providers/soft/iwarp/watchdog.hpp"
#include "support/log.hpp"

namespace dapl::soft::iwarp {
namespace {

constexpr std::chrono::seconds kLongestLinger{2};
constexpr std::chrono::microseconds kLingerStep{200};

// Ends the output once the writer has no more to give. Returns whether it did.
bool finish_output(int socket, Writer& writer) {
  writer.unblock();
  if (!writer.flush() && writer.error() == 0) return false;
  // Unlike close(), this works while a forked child holds the socket.
  shutdown(socket, SHUT_WR);
  return true;
}

void log_abrupt_close(const std::exception& error) {
  support::log_trace("closing a TCP connection abruptly: {}", error.what());
}

}  // namespace

class Closer::Closing {
 public:
  Closing(Closer& owner, Arrival arrival)
      : owner_(owner),
        socket_(std::move(arrival.socket)),
        tunnel_(std::move(arrival.tunnel)),
        writer_(std::move(arrival.writer)),
        shut_(arrival.shut),
        watch_(owner.loop_, socket_.get(), shut_ ? EPOLLIN : EPOLLIN | EPOLLOUT,
               [this](std::uint32_t) { serve(); }),
        deadline_(owner.loop_, [this] { on_deadline(); }),
        watchdog_(owner.loop_, socket_.get(), owner.options_,
                  [this] { owner_.closing_.erase(place_); }) {}

  ~Closing() { owner_.overdue_ -= overdue_ ? 1 : 0; }

  void start(std::list<Closing>::iterator place) {
    place_ = place;
    deadline_.start(owner_.options_.timeout);
    watchdog_.start();
  }

  // Returns whether the peer has closed too, or is gone.
  bool advance() {
    if (!shut_ && finish_output(socket_.get(), writer_)) {
      shut_ = true;
      watch_.modify(EPOLLIN);
    }
    return discard_input(socket_.get()).ended;
  }

  bool delivered() const { return shut_ && unacknowledged_bytes(socket_.get()) == 0; }

 private:
  void serve() {
    if (advance()) owner_.closing_.erase(place_);
  }

  // A peer that is stopped must find the last bytes when it goes on.
  void on_deadline() {
    if (delivered() || (!overdue_ && owner_.overdue_ == kOverdueLimit)) {
      owner_.closing_.erase(place_);
      return;
    }
    if (!std::exchange(overdue_, true)) ++owner_.overdue_;
    start(place_);
  }

  Closer& owner_;
  std::list<Closing>::iterator place_;
  support::Descriptor socket_;
  std::unique_ptr<Tunnel> tunnel_;
  Writer writer_;
  bool shut_;
  bool overdue_ = false;
  support::Watch watch_;
  support::Timer deadline_;
  Watchdog watchdog_;
};

Closer::Closer(support::EventLoop& loop, const SocketOptions& options)
    : loop_(loop), options_(options), admit_(loop, [this] { admit_arrivals(); }) {}

Closer::~Closer() {
  admit_arrivals();
  const auto deadline = support::Clock::now() + kLongestLinger;
  for (;;) {
    closing_.remove_if([](Closing& each) { return each.advance() || each.delivered(); });
    if (closing_.empty() || support::Clock::now() > deadline) break;
    std::this_thread::sleep_for(kLingerStep);
  }
}

void Closer::close(support::Descriptor socket, std::unique_ptr<Tunnel> tunnel, Writer writer) {
  // Only the wait needs memory, so the peer is told also when there is none.
  const bool shut = finish_output(socket.get(), writer);
  if (discard_input(socket.get()).ended) return;
  try {
    const std::lock_guard held(arrivals_mutex_);
    arrivals_.push_back({std::move(socket), std::move(tunnel), std::move(writer), shut});
    admit_.schedule();
  } catch (const std::exception& error) {
    log_abrupt_close(error);
  }
}

void Closer::admit_arrivals() {
  std::list<Arrival> arrived;
  {
    const std::lock_guard held(arrivals_mutex_);
    arrived.swap(arrivals_);
  }
  for (Arrival& each : arrived) {
    try {
      closing_.emplace_front(*this, std::move(each));
      closing_.front().start(closing_.begin());
    } catch (const std::exception& error) {
      log_abrupt_close(error);
    }
  }
}

}  // namespace dapl::soft::iwarp
