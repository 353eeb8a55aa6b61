// Keeps an IA's datagram endpoints in one group with the transport's hub, where it has one.
#pragma once

#include <memory>

#include "dapl/core/objects/group.hpp"
#include "dapl/core/objects/ia.hpp"

namespace dapl {

// It lasts from the IA's first datagram endpoint to its close. No handle leads to its cell.
class DatagramGroup final : private Cell, public Member, private transport::QueueObserver {
 public:
  // Null if the device has no hub.
  static DatagramGroup* of(Ia& ia);

  explicit DatagramGroup(Ia& ia);
  ~DatagramGroup();

  using Member::lock;

  // For the close. It releases the IA's lock while it waits, which is for a bounded time.
  void await_departures();

 private:
  void on_failed(std::string_view /*cause*/) override {}
  const support::Strand& strand() const override { return Member::strand(); }

  std::unique_ptr<transport::DatagramHub> hub_;
};

}  // namespace dapl
